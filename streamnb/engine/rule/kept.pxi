# What is stored for an id or a held label. docs/internals/state.md gives the layout.

cdef enum:
    SHORT = 16  # added to a cell's kind, if its number is written in 4 bytes


@cython.final
cdef class Codec:
    cdef Names names
    cdef Reading reading
    cdef Py_ssize_t keys  # how many of an event's named cells are stored
    cdef Py_ssize_t owner  # which of them is the key of --per, or -1
    cdef Buffer out
    cdef string text

    def __init__(self, Names names, Reading reading, Py_ssize_t keys, Py_ssize_t owner=-1):
        self.names, self.reading, self.keys, self.out = names, reading, keys, Buffer()
        self.owner = owner

    cdef Buffer begin(self, int stage, str label):
        self.out.begin()
        self.out.put_count(stage)
        self.out.put_text(label)
        return self.out

    cdef int put_origin(self, str lane, int64_t place) except -1:
        self.names.put(self.out, lane)
        return self.out.put_count(place + 1)

    cdef int put_owner(self, Event event) except -1:
        """In place of a learned record: an empty name, then its key, so that `erase` finds its id."""
        self.text.assign(2, 0)
        append_text(self.text, &event.named[self.owner])
        return self.out.put(self.text.data(), self.text.size())

    cdef int put_record(self, Event event, Verdict verdict, Memo memo) except -1:
        cdef Buffer out = self.out
        cdef Py_ssize_t i, keys = 0
        self.put_origin(verdict.lane, verdict.place)
        out.put_double(event.w)
        out.put_double(event.t)
        out.put_double(verdict.time)
        out.put_count(verdict.choice + 1)
        out.put_count(len(verdict.labels))
        for i in range(len(verdict.labels)):
            self.names.put(out, verdict.labels[i])
            out.put_double(verdict.probabilities[i])
        out.put_bytes(memo.data, memo.size)
        for i in range(self.keys):
            keys += event.named[i].kind != BLANK
        out.put_count(keys)
        for i in range(self.keys):
            if event.named[i].kind != BLANK:
                self.put_cell(&event.named[i])
        out.put_count(event.cells.size())
        for i in range(<Py_ssize_t>event.cells.size()):
            self.put_cell(&event.cells[i])
        return 0

    cdef inline int put_cell(self, const Cell* cell) except -1:
        cdef Buffer out = self.out
        cdef float short = <float>cell.number if cell.kind <= REAL else 0
        self.names.put_field(out, <Field>cell.field)
        if cell.kind <= REAL and short == cell.number:
            out.put_count(cell.kind + SHORT)
            return out.put(&short, 4)
        out.put_count(cell.kind)
        if cell.kind <= NUMERAL:
            out.put_double(cell.number)
        if cell.kind == OBJECT:
            body = msgspec.json.encode(value_of(cell), enc_hook=str)
            return out.put_bytes(body, len(body))
        return out.put_bytes(cell.text, cell.size) if cell.kind >= NUMERAL else 0

    cdef inline int get_cell(self, Buffer source, Cell* cell, Event event) except -1:
        cdef float short
        cell.field = self.names.get(source, event)
        cell.kind = source.count()
        if cell.kind >= SHORT:
            memcpy(&short, source.skip(4), 4)
            cell.kind, cell.number = cell.kind - SHORT, short
            return 0
        if cell.kind <= NUMERAL:
            cell.number = source.number()
        if cell.kind >= NUMERAL:
            cell.size = source.count()
            cell.text = source.skip(cell.size)
        if cell.kind == OBJECT:
            hold_value(cell, msgspec.json.decode(cell.text[:cell.size]), event.kept)
        return 0


@cython.final
cdef class Kept:
    """An entry that has been read back. It is valid until the next is loaded."""

    cdef Codec codec
    cdef Buffer source
    cdef int stage
    cdef double since
    cdef str label
    cdef Memo rest  # all that follows the label; empty for a learned id that cannot be relabelled
    cdef Memo owner  # the key of such an id
    # After `unpack`.
    cdef Event event
    cdef Verdict verdict
    cdef vector[double] probabilities
    cdef Memo memo

    def __init__(self, Codec codec):
        self.codec, self.source, self.event, self.verdict = codec, Buffer(), Event(), Verdict()
        self.verdict.labels = []

    cdef int load(self, const char* value, size_t size, double since) except -1:
        self.source.fill(value, size)
        self.since, self.stage = since, self.source.count()
        self.label = self.source.text()
        self.rest = Memo(self.source.at, self.source.end - self.source.at)
        self.owner.size = 0
        if self.rest.size >= 2 and self.rest.data[0] == self.rest.data[1] == 0 and self.stage == LEARNED:
            self.owner = Memo(self.rest.data + 2, self.rest.size - 2)
            self.rest.size = 0
        return 0

    cdef int unpack_origin(self) except -1:
        if self.event.kept:
            self.event.kept.clear()
        self.source.at = <char*>self.rest.data
        self.verdict.lane = (<Field>self.codec.names.get(self.source, self.event)).name
        self.verdict.place = self.source.count() - 1
        return 0

    cdef int unpack(self) except -1:
        cdef Buffer source = self.source
        cdef Event event = self.event
        cdef Verdict verdict = self.verdict
        cdef Cell cell
        cdef Py_ssize_t i, place
        self.unpack_origin()
        event.w = source.number()
        event.t = source.number()
        verdict.time = source.number()
        verdict.choice = source.count() - 1
        self.probabilities.resize(source.count())
        if len(verdict.labels) != <Py_ssize_t>self.probabilities.size():
            verdict.labels = [None] * <Py_ssize_t>self.probabilities.size()
        for i in range(len(verdict.labels)):
            verdict.labels[i] = (<Field>self.codec.names.get(source, event)).name
            self.probabilities[i] = source.number()
        verdict.probabilities = self.probabilities.data()
        self.memo.size = source.count()
        self.memo.data = source.skip(self.memo.size)
        cell.kind = BLANK
        event.named.assign(len(self.codec.reading.named), cell)
        for i in range(<Py_ssize_t>source.count()):
            self.codec.get_cell(source, &cell, event)
            place = self.codec.reading.place_of(<Field>cell.field)
            if place >= 0:
                event.named[place] = cell
        event.cells.resize(source.count())
        for i in range(<Py_ssize_t>event.cells.size()):
            self.codec.get_cell(source, &event.cells[i], event)
        return 0


cdef str source_of(str lane, int64_t place):
    return lane if place < 0 else f"{lane}:{place}"
