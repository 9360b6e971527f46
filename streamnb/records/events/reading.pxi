# Takes the label, id, weight and times out of a record, which leaves its features. Common values
# are read here, and all others by fields.py and times.py.

cdef enum:  # the bits of a field's role
    KNOWN = 1
    FEATURE = 2
    SUBSTANCE = 4  # a value here makes a record more than a bare label
    LABEL = 8
    ID = 16
    WEIGHT = 32
    TIME = 64
    LABEL_TIME = 128
    COPIED = 256  # it is named only to be copied, so even a blank is wanted
    NAMED = 512  # times its place in Reading.named, counted from 1

cdef enum:
    REMEMBERED_LABELS = 4096
    FIRST_LABELS = 4

cdef Py_ssize_t NAME_BYTES = limits.LONGEST_NAME
cdef double WEIGHT_LIMIT = limits.LARGEST_WEIGHT


cdef int append_text(string& out, const Cell* cell) except -1:
    """Append a value as an id is spelled. A missing one adds nothing."""
    cdef char[32] digits
    if cell.kind == INTEGER:
        out.append(digits, write_integer(digits, <int64_t>cell.number))
    elif (cell.kind == TEXT or cell.kind == NUMERAL) and cell.size <= NAME_BYTES:
        out.append(cell.text, cell.size)
    elif cell.kind != BLANK:
        text = fields.text_field((<Field>cell.field).name, value_of(cell))
        out.append(<string>(text or "").encode())
    return 0


cdef int ungroup(Cell* cell) except -1:
    """1,234.50 is a number to history too. It keeps its text, in case it is a category."""
    if cell.size < 32 and memchr(cell.text, c',', cell.size) != NULL:
        if plain := ungrouped(text_of(cell.text, cell.size)):
            cell.kind, cell.number = NUMERAL, float(plain)
    return 0


@cython.final
cdef class Event:
    """One record, split up. It points into its batch."""

    def __cinit__(self):
        self.x, self.kept = Row.__new__(Row), []

    cdef Row row(self):
        self.x.cells, self.x.size = self.cells.data(), self.cells.size()
        self.x.named, self.x.waiting = self.named.data(), False
        return self.x


@cython.final
cdef class Reading:
    """`named` are the fields that the engine wants by name, and `keys` those that are no features.

    `ignored` are features that the model leaves out. `classes` are those that it has.
    """

    def __init__(self, settings, times, named=(), keys=(), ignored=(), classes=()):
        self.settings, self.times, self.named = settings, times, list(named)
        self.wanted = fields.selection(settings.select, settings.ignore, keys)
        self.missing, self.ignored = frozenset(settings.missing), frozenset(ignored)
        self.missing_labels = frozenset(fields.missing_labels(settings.missing)) - set(classes)
        # A model that has told 1.0 from 1, or True from true, goes on doing so.
        self.verbatim = any([untyped(label) != label for label in classes])
        self.blanks, self.labels, self.first_labels = {}, {}, []
        memset(self.blank_starts, 0, sizeof(self.blank_starts))
        for text in filter(None, self.missing):
            self.blank_starts[<uint8_t>text.encode()[0]] = True

    cdef inline int32_t role(self, Field field) except -1:
        cdef int32_t role = self.roles[field.index] if <size_t>field.index < self.roles.size() else 0
        return role if role else self.role_of(field)

    cdef Py_ssize_t place_of(self, Field field) except -2:
        """In `named`, or -1."""
        return self.role(field) // NAMED - 1

    cdef int32_t role_of(self, Field field) except -1:
        name, settings = field.name, self.settings
        special = {
            settings.label: LABEL, settings.id: ID, settings.weight: WEIGHT, settings.time: TIME,
            settings.label_time: LABEL_TIME,
        }
        cdef int32_t role = KNOWN | special.get(name, 0)
        if role == KNOWN and self.wanted(name):
            role |= FEATURE | (0 if name in self.ignored else SUBSTANCE)
        if name in self.named:
            role |= NAMED * (self.named.index(name) + 1)
            role |= 0 if name in settings.key_fields else COPIED
        if field.index >= <Py_ssize_t>self.roles.size():
            self.roles.resize(field.index + 1)
        if field.index >= 0:
            self.roles[field.index] = role
        return role

    def has_met(self, str name):
        """False only if no record so far has had this field."""
        cdef Py_ssize_t index = field_named(name).index
        return index < 0 or (<size_t>index < self.roles.size() and self.roles[index] != 0)

    cdef bint is_blank(self, const Cell* cell) except -1:
        if cell.kind != TEXT and cell.kind != NUMERAL:
            return cell.kind == BLANK
        if not cell.size or not self.blank_starts[<uint8_t>cell.text[0]]:
            return not cell.size
        text = text_of(cell.text, cell.size)
        if text in self.missing and len(self.blanks) < 100:
            self.blanks.setdefault((<Field>cell.field).name, text)
        return text in self.missing

    cdef int split(self, Events events, Py_ssize_t row, Event event) except -1:
        cdef Span span = events.spans[row]
        if span.size < 0:
            raise EventError(events.unreadable[row].reason)
        cdef const Cell* cell
        cdef Py_ssize_t i
        cdef int32_t role
        self.rows += 1
        event.cells.clear()
        event.id.clear()
        event.named.resize(len(self.named))
        for i in range(<Py_ssize_t>event.named.size()):
            event.named[i].kind = BLANK
        event.label, event.bare = None, True
        event.w = event.t = event.label_t = NAN
        for i in range(span.size):
            cell = &events.cells[span.start + i]
            role = self.role(<Field>cell.field)
            if role >= NAMED and (role & COPIED or not self.is_blank(cell)):
                event.named[role // NAMED - 1] = cell[0]
            if role & FEATURE:
                if not self.is_blank(cell):
                    event.cells.push_back(cell[0])
                    event.bare &= not role & SUBSTANCE
                    if cell.kind == TEXT and cell.text[0] <= c'9':
                        ungroup(&event.cells.back())
            elif role & LABEL:
                event.label = self.label_in(cell)
            elif role & ID:
                append_text(event.id, cell)
            elif role & (WEIGHT | TIME | LABEL_TIME) and not self.is_blank(cell):
                if role & TIME:
                    event.t = self.time_in(cell)
                elif role & LABEL_TIME:
                    event.label_t = self.time_in(cell)
                elif has_number(cell) and 0 <= cell.number <= WEIGHT_LIMIT:
                    event.w = cell.number
                else:
                    event.w = fields.weight((<Field>cell.field).name, value_of(cell))
        return 0

    cdef int glimpse(self, Events events, Py_ssize_t row, Event event) except -1:
        """Only a record's id and named cells, and of those only plain ones. It refuses nothing."""
        cdef const Cell* cell
        cdef Py_ssize_t i
        cdef int32_t role
        event.id.clear()
        event.named.assign(len(self.named), Cell(NULL, NULL, 0, 0, BLANK))
        for i in range(events.spans[row].size):
            cell = &events.cells[events.spans[row].start + i]
            role = self.role(<Field>cell.field)
            if cell.kind == INTEGER or (NUMERAL <= cell.kind <= TEXT and cell.size <= NAME_BYTES):
                if role >= NAMED:
                    event.named[role // NAMED - 1] = cell[0]
                if role & ID:
                    append_text(event.id, cell)
        return 0

    cdef str label_in(self, const Cell* cell):
        cdef char[32] digits
        cdef size_t i
        if cell.kind == INTEGER:
            return text_of(digits, write_integer(digits, <int64_t>cell.number))
        for i in range(self.first_texts.size() if cell.kind == TEXT else 0):
            if self.first_texts[i].size() == cell.size:
                if not memcmp(self.first_texts[i].data(), cell.text, cell.size):
                    return <str>self.first_labels[i]
        value = value_of(cell)
        if type(value) is not str:
            return fields.text_field((<Field>cell.field).name, value)
        label = self.labels.get(value)
        if label is None:
            label = fields.text_field((<Field>cell.field).name, value)
            if label is None or label in self.missing_labels:
                return None
            if len(self.labels) >= REMEMBERED_LABELS:
                self.labels.clear()
            label = self.labels[value] = self.label(label)
            if cell.kind == TEXT and self.first_texts.size() < FIRST_LABELS:
                self.first_texts.push_back(string(cell.text, cell.size))
                self.first_labels.append(label)
        return <str>label

    cpdef str label(self, str text):
        """The class that this text stands for."""
        return text if self.verbatim else untyped(text)

    cdef double time_in(self, const Cell* cell) except? -1:
        cdef double t = NAN
        if self.times.plain:
            if has_number(cell) and -1e11 < cell.number < 1e20:
                t = cell.number
                while t >= 1e11:
                    t /= 1000
            elif cell.kind == TEXT:
                t = iso_seconds(cell.text, cell.size)
        return self.times.seconds((<Field>cell.field).name, value_of(cell)) if isnan(t) else t
