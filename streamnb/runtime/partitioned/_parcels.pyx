"""The base of a pass over one partition: it reads parcels in their turn, and gathers what it sends."""

cimport cython
from cpython.object cimport PyObject
from cython.operator cimport dereference
from libc.math cimport NAN, floor, isnan
from libc.string cimport memcpy
from libcpp.algorithm cimport sort, upper_bound
from libcpp.utility cimport pair

from streamnb.records._cells cimport BLANK, NUMERAL, OBJECT, REAL, Field, field_named, value_of
from streamnb.records._events cimport hold_value
from streamnb.state._names cimport get_text, put_text

import msgspec

from ...records.spelling import is_missing
from .dataset import Chunk

cdef extern from "<string_view>" namespace "std" nogil:
    cdef cppclass string_view:
        string_view()
        string_view(const char*, size_t)
        const char* data()
        size_t size()

ctypedef const char* Pointer

cdef enum:
    CHUNK_BYTES = 8192
    MOST_HELD_BYTES = 1 << 25
    SHORT = 16  # added to a cell's kind, if its number is written in 4 bytes


cdef inline void append_sortable(string& out, uint64_t number, int size) noexcept:
    cdef int i
    for i in range(size - 1, -1, -1):
        out.push_back(<char>(number >> 8 * i))


cdef inline void append_time(string& out, double time) noexcept:
    cdef uint64_t bits
    memcpy(&bits, &time, 8)
    append_sortable(out, ~bits if time < 0 else bits | 1ULL << 63, 8)


cdef inline uint64_t sortable_in(const char* data) noexcept:
    cdef uint64_t number = 0
    cdef int i
    for i in range(8):
        number = number << 8 | <unsigned char>data[i]
    return number


cdef inline int put_figure(ByteWriter* out, double number) except -1:
    """Most are counts, or whole seconds."""
    cdef bint is_whole = 0 <= number < 2.0 ** 48 and number == floor(number)
    out.put_count(<uint64_t>number + 1 if is_whole else 0)
    if not is_whole:
        out.put_double(number)
    return 0


cdef inline double get_figure(ByteReader* source) noexcept:
    cdef uint64_t count = source.count()
    return <double>(count - 1) if count else source.number()


@cython.final
cdef class Parcel:
    def __init__(self):
        self.event = Event()

    cdef int set_turn(self, double time, int phase, double since, const string& id, int64_t place) except -1:
        """An id's length comes first, so that whole numbers sort by their size."""
        self.turn.clear()
        append_time(self.turn, time)
        self.turn.push_back(phase)
        if not isnan(since):
            append_time(self.turn, since)
        append_sortable(self.turn, id.size(), 2)
        self.turn.append(id)
        append_sortable(self.turn, place, 8)
        self.turn.push_back(1)
        return 0


cdef class Pass:
    def __init__(self, plan, pipeline, **stand_ins):
        cdef Field field
        if stand_ins:
            pipeline.substitute(**stand_ins)
        pipeline.clock.wall, self.is_stream, self.first, self.last = plan.wall, plan.is_stream, plan.first, plan.last
        self.plan, self.pipeline, self.rule, self.parcel = plan, pipeline, pipeline.rule, Parcel()
        self.buckets, self.bounds = plan.buckets, plan.bounds
        self.fields, self.letters, self.full, self.other_kinds = list(map(field_named, plan.names)), [], [], {}
        self.kinds.resize(len(self.fields) + 1)
        for number, field in enumerate(self.fields, 1):
            if field.index >= 0:
                self.numbers.resize(max(self.numbers.size(), <size_t>field.index + 1))
                self.numbers[field.index] = number

    cdef int step(self) except -1:
        raise NotImplementedError

    cdef int end_slice(self) except -1:
        return 0

    def finish(self):
        """After the last slice. Gives what the driver is to be told."""

    def feed(self, list bodies, uint64_t bucket):
        """Take all of this bucket's chunks of one slice."""
        cdef vector[pair[uint64_t, pair[string_view, Pointer]]] parcels  # most differ in their time, which is first
        cdef ByteReader source
        cdef string_view turn
        cdef size_t i, size
        cdef bytes body
        for body in bodies:
            source.at, source.end = <const char*>body, <const char*>body + len(body)
            while source.at < source.end:
                size = source.count()
                turn = string_view(source.skip(size), size)
                parcels.emplace_back(sortable_in(turn.data()), pair[string_view, Pointer](turn, source.at))
                source.skip(source.count())
        sort(parcels.begin(), parcels.end())
        self.bucket = bucket
        for i in range(parcels.size()):
            turn, source.at = parcels[i].second.first, parcels[i].second.second
            self.parcel.turn.assign(turn.data(), turn.size())
            source.end = source.at + 10  # the longest count
            size = source.count()
            source.end = source.at + size
            self.read(source)
            if self.is_stream and self.parcel.kind in (LABEL_ROW, SIDE_ROW) and self.parcel.event.t > self.last:
                self.put(EARLY, bucket, self.parcel)
            else:
                self.step()
        self.end_slice()
        self.pipeline.stores.tidy()

    def sent(self, bint final):
        """The chunks that are ready."""
        if final or self.held_bytes > MOST_HELD_BYTES:
            self.full += [chunk_of(item.first, item.second) for item in self.chunks if item.second.size()]
            self.chunks.clear()
            self.held_bytes = 0
        full, self.full = self.full, []
        return full

    def refused(self):
        """The dead letters since the last call."""
        letters, self.letters = self.letters, []
        return letters

    def features_sent(self):
        """By name, the bits of `kinds`."""
        kinds = {field.name: self.kinds[number] for number, field in enumerate(self.fields, 1) if self.kinds[number]}
        return kinds | self.other_kinds

    cdef uint64_t slice_of(self, Parcel parcel) noexcept:
        cdef size_t n = self.last_slice
        if (n and parcel.turn < self.bounds[n - 1]) or (n < self.bounds.size() and self.bounds[n] <= parcel.turn):
            self.last_slice = upper_bound(self.bounds.begin(), self.bounds.end(), parcel.turn) - self.bounds.begin()
        return self.last_slice

    cdef int put_in_time(self, int channel, Parcel parcel, size_t first=0) except -1:
        return self.put(channel, self.slice_of(parcel) * self.buckets // (self.bounds.size() + 1), parcel, first)

    cdef int put(self, int channel, uint64_t code, Parcel parcel, size_t first=0) except -1:
        cdef uint64_t key = <uint64_t>channel << 56 | code % self.buckets << 32 | self.slice_of(parcel)
        cdef string* chunk = &self.chunks[key]
        self.write(parcel, first)
        cdef size_t size = self.out.size()
        self.out.put_bytes(parcel.turn.data(), parcel.turn.size())
        self.out.put_count(size)
        chunk.append(self.out.data() + size, self.out.size() - size)
        chunk.append(self.out.data(), size)
        self.held_bytes += self.out.size()
        if chunk.size() >= CHUNK_BYTES:
            self.full.append(chunk_of(key, dereference(chunk)))
            self.held_bytes -= chunk.size()
            self.chunks.erase(key)
        return 0

    cdef int refuse(self, error) except -1:
        cdef Event event = self.parcel.event
        settings, fields = self.plan.settings, dict(event.row().items())
        for cell in event.named:
            if cell.kind != BLANK:
                fields[(<Field>cell.field).name] = value_of(&cell)
        known = {
            settings.id: event.id.decode() or None, settings.time: event.t, settings.label: event.label,
            settings.weight: event.w, settings.label_time: event.label_t, settings.label_due: event.due,
        }
        known = {name: value for name, value in known.items() if name and not is_missing(value)}
        self.letters.append(self.plan.letter(self.parcel.lane, self.parcel.place, error, known | fields))
        return 0

    cdef int write(self, Parcel parcel, size_t first) except -1:
        cdef ByteWriter* out = &self.out
        cdef Event event = parcel.event
        cdef double[4] numbers = [event.t, event.w, event.label_t, event.due]
        cdef size_t i, present = 0
        out.clear()
        out.put_count(parcel.kind)
        if parcel.kind != PART:
            out.put_count(parcel.flags)
            out.put_count(parcel.visited)
            put_text(out, parcel.label)
            put_text(out, parcel.old)
            out.put_count(parcel.figures.size())
            for i in range(parcel.figures.size()):
                put_figure(out, parcel.figures[i])
        if parcel.kind <= NEWS:
            out.put_count(event.named.size())
            for i in range(event.named.size()):
                self.write_cell(&event.named[i], False)
        if parcel.kind < NEWS:
            out.put_count(parcel.lane)
            out.put_count(parcel.place)
            out.put_count(event.own)
            out.put_count(event.entities)
            out.put_bytes(event.id.data(), event.id.size())
            put_text(out, event.label)
            for i in range(4):
                present |= (not isnan(numbers[i])) << i
            out.put_count(present)
            for i in range(4):
                if present >> i & 1:
                    put_figure(out, numbers[i])
        if parcel.kind < NEWS or parcel.kind == PART:
            for i in range(first, event.cells.size()):
                self.write_cell(&event.cells[i], parcel.kind == RECORD or parcel.kind == PART)
        return 0

    cdef int write_cell(self, const Cell* cell, bint is_feature) except -1:
        cdef ByteWriter* out = &self.out
        cdef float short_number = cell.number
        cdef bint is_short = cell.kind <= REAL and short_number == cell.number
        out.put_count(cell.kind + SHORT * (is_short and cell.kind != BLANK))
        if cell.kind == BLANK:
            return 0
        cdef size_t index = (<Field>cell.field).index
        cdef uint32_t number = self.numbers[index] if index < self.numbers.size() else 0
        out.put_count(number)
        cdef int bit = 1 << cell.kind + 8 * (not is_feature)
        self.kinds[number] |= bit
        if not number:
            name = (<Field>cell.field).name
            put_text(out, name)
            self.other_kinds[name] = self.other_kinds.get(name, 0) | bit
        if is_short:
            out.put(&short_number, 4)
        elif cell.kind <= NUMERAL:
            out.put_double(cell.number)
        if cell.kind == OBJECT:
            put_text(out, msgspec.json.encode(value_of(cell), enc_hook=str).decode())
        elif cell.kind >= NUMERAL:
            out.put_bytes(cell.text, cell.size)
        return 0

    cdef int read(self, ByteReader source) except -1:
        cdef Parcel parcel = self.parcel
        cdef Event event = parcel.event
        cdef double[4] numbers
        cdef size_t i, size
        parcel.kind = source.count()
        event.cells.clear()
        del event.kept[:]
        if parcel.kind != PART:
            parcel.flags = source.count()
            parcel.visited = source.count()
            parcel.label = get_text(&source)
            parcel.old = get_text(&source)
            parcel.figures.resize(source.count())
            for i in range(parcel.figures.size()):
                parcel.figures[i] = get_figure(&source)
        if parcel.kind <= NEWS:
            event.named.resize(source.count())
            for i in range(event.named.size()):
                self.read_cell(&source, &event.named[i])
        if parcel.kind < NEWS:
            parcel.lane = source.count()
            parcel.place = source.count()
            event.own = source.count()
            event.entities = source.count()
            size = source.count()
            event.id.assign(source.skip(size), size)
            event.label, event.bare = get_text(&source), parcel.flags & BARE
            size = source.count()
            for i in range(4):
                numbers[i] = get_figure(&source) if size >> i & 1 else NAN
            event.t, event.w, event.label_t, event.due = numbers[0], numbers[1], numbers[2], numbers[3]
        while source.at < source.end:
            event.cells.emplace_back()
            self.read_cell(&source, &event.cells.back())
        return 0

    cdef int read_cell(self, ByteReader* source, Cell* cell) except -1:
        cdef float short_number
        cdef int kind = source.count()
        cell[0] = Cell(NULL, NULL, 0, 0, kind % SHORT)
        if kind == BLANK:
            return 0
        cdef Py_ssize_t number = source.count()
        if number:
            cell.field = <PyObject*>self.fields[number - 1]
        else:
            field = field_named(get_text(source) or "")
            self.parcel.event.kept.append(field)
            cell.field = <PyObject*>field
        if kind >= SHORT:
            memcpy(&short_number, source.skip(4), 4)
            cell.number = short_number
        elif kind <= NUMERAL:
            cell.number = source.number()
        if kind == OBJECT:
            hold_value(cell, msgspec.json.decode(get_text(source)), self.parcel.event.kept)
        elif NUMERAL <= kind < SHORT:
            cell.size = source.count()
            cell.text = source.skip(cell.size)
        return 0


cdef chunk_of(uint64_t key, const string& body):
    return Chunk(key >> 56, key >> 32 & 0xFFFFFF, key & 0xFFFFFFFFULL, body.data()[:body.size()])
