"""Batches of records in typed arrays, and each record split into its features and special fields.

All of a batch's cells lie in one array, each record's in its own order. A dense column for each field
would lose that order, which rounding depends on, and would grow with the square of a batch whose
records have different fields. Common values are read here, and all others by fields.py and times.py.
"""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport NAN, fabs, isnan
from libc.string cimport memchr, memset

from streamnb.records._cells cimport (
    BLANK, BOOLEAN, INTEGER, NUMERAL, OBJECT, PROMPT, REAL, TEXT, are_equal, field_named, has_number, text_of,
    value_of,
)
from streamnb.records._numerals cimport EXACT_INTEGERS, hold_text
from streamnb.records._spelling cimport respell_key
from streamnb.records._times cimport YEAR_1980, common_time

import time
from contextlib import suppress

from ..errors import EventError
from . import fields, limits
from .decoding import Unreadable
from .spelling import ungrouped, untyped

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL

cdef enum:  # the bits of a field's role
    KNOWN = 1
    FEATURE = 2
    SUBSTANCE = 4  # a value here makes a record more than a bare label
    LABEL = 8
    ID = 16
    WEIGHT = 32
    TIME = 64
    LABEL_TIME = 128
    DUE = 256
    COPIED = 512  # it is named only to be copied, so it is wanted as it is, even if blank
    VERBATIM = 1024  # it is a Kafka key, which has no other spelling
    COUNTED = 2048  # it has held a list, which gave way to its length
    NAMED = 4096  # times its place in Reading.named, counted from 1

cdef enum:
    REMEMBERED_LABELS = 4096
    FIRST_LABELS = 4

cdef Py_ssize_t NAME_BYTES = limits.LONGEST_NAME
cdef double WEIGHT_LIMIT = limits.LARGEST_WEIGHT
cdef double CENTURY = 100 * 365.2425 * 86400
cdef object LONG_INTEGER = 10 ** 19


cdef int hold_value(Cell* cell, value, list kept) except -1:
    """An integer that a double would round is held as its digits, which keeps an id exact."""
    cdef Py_ssize_t size
    cdef const char* text
    if type(value) is float:
        cell.number = PyFloat_AS_DOUBLE(value)
        cell.kind = BLANK if isnan(cell.number) else REAL
    elif type(value) is str:
        kept.append(value)
        text = PyUnicode_AsUTF8AndSize(value, &size)
        hold_text(cell, text, size)
    elif value is None:
        cell.kind = BLANK
    elif type(value) is bool:
        cell.kind, cell.number = BOOLEAN, value is True
    elif type(value) is int and -LONG_INTEGER < value < LONG_INTEGER:
        cell.kind, cell.number = INTEGER, value
        if fabs(cell.number) >= EXACT_INTEGERS:
            hold_value(cell, str(value), kept)
            cell.kind = NUMERAL
    else:
        kept.append(value)
        cell.kind, cell.text = OBJECT, <const char*><PyObject*>value
    return 0


cdef inline bint is_plain(value) noexcept:
    return type(value) is float or type(value) is int or type(value) is str or type(value) is bool or value is None


def is_flat(record):
    """Whether it is a dict of plain values under names, which needs no decoding."""
    if type(record) is not dict:
        return False
    for name, value in (<dict>record).items():
        if type(name) is not str or not is_plain(value):
            return False
    return True


@cython.final
cdef class Events:
    """To Python, a sequence in which each item is a record, an Unreadable, or None to skip."""

    def __init__(self, records=()):
        self.unreadable, self.kept, self.kinds = {}, [], {}
        for record in records:
            self.append(record)

    def __len__(self):
        return self.spans.size()

    def __getitem__(self, Py_ssize_t row):
        row += self.spans.size() if row < 0 else 0
        if not 0 <= row < <Py_ssize_t>self.spans.size():
            raise IndexError(row)
        if self.spans[row].size < 0:
            return self.unreadable.get(row)
        cdef Row cells = Row.__new__(Row)
        cells.cells, cells.size = self.cells.data() + self.spans[row].start, self.spans[row].size
        return dict(cells.items())

    @property
    def places(self):
        """The line that each record starts on, where a scanner or `append` has said."""
        return memoryview((<char*>self.lines.data())[:8 * self.lines.size()]).cast("q")

    @property
    def bytes(self):
        """Roughly what it keeps in memory, with the messages that it was read from."""
        cdef size_t i, total = 400 * self.spans.size() + 64 * self.cells.size()
        for i in range(self.cells.size()):
            if self.cells[i].kind >= TEXT:
                total += self.cells[i].size if self.cells[i].kind == TEXT else 1000
        return total

    def append(self, record, place=None):
        self.spans.push_back(Span(0, -1))
        if place is not None:
            self.lines.push_back(place)
        self.put(self.spans.size() - 1, record)

    def put(self, Py_ssize_t row, record):
        self.spans.at(row).size = -1
        self.unreadable.pop(row, None)
        if isinstance(record, dict):
            try:
                self.spans[row] = self.add_cells(<dict>record)
            except UnicodeEncodeError:
                self.unreadable[row] = Unreadable("not valid Unicode: it has half of a pair")
        elif record is not None:
            self.unreadable[row] = record

    def add_field(self, str name, list values):
        """End each record with its value. Gives the rows that lack a record or a value, or that
        have the field already: these are as they were."""
        cdef vector[Cell] cells
        cdef Cell cell
        cdef Py_ssize_t row, i
        cdef Span* span
        cdef bint fits
        if len(values) != len(self):
            raise IndexError(len(values))
        field, left = field_named(name), []
        self.kept.append(field)
        cell.field = <PyObject*>field
        cells.reserve(self.cells.size() + len(values))
        for row, value in enumerate(values):
            span, fits = &self.spans[row], value is not None
            for i in range(span.size):
                cells.push_back(self.cells[span.start + i])
                fits &= cells.back().field != cell.field
            span.start = cells.size() - max(0, span.size)
            if fits and span.size >= 0:
                hold_value(&cell, value, self.kept)
                cells.push_back(cell)
                span.size += 1
            else:
                left.append(row)
        self.cells.swap(cells)
        return left

    cdef Span add_cells(self, dict record) except *:
        cdef Span span = Span(self.cells.size(), len(record))
        cdef Cell cell
        cdef Field field
        for name, value in record.items():
            field = field_named(name if type(name) is str else fields.as_text(name))
            if field.index < 0:
                self.kept.append(field)
            cell.field = <PyObject*>field
            hold_value(&cell, value, self.kept)
            self.cells.push_back(cell)
        return span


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
        self.due = NAN

    cdef Row row(self):
        self.x.cells, self.x.size = self.cells.data(), self.cells.size()
        self.x.named, self.x.entities, self.x.use = self.named.data(), self.entities, PROMPT
        return self.x


@cython.final
cdef class Reading:
    """`named` are the fields that the engine wants by name, and `keys` those that are no features.

    `ignored` are features that the model leaves out. `classes` are those that it has. `declared` are
    the features that the user has named, which may be the id, time or weight as well.
    """

    def __init__(self, settings, times, named=(), keys=(), ignored=(), classes=(), declared=()):
        self.settings, self.times, self.named = settings, times, list(named)
        self.wanted = fields.selection(settings.select, settings.ignore, keys)
        self.missing, self.ignored = frozenset(settings.missing), frozenset(ignored)
        self.missing_labels = frozenset(fields.missing_labels(settings.missing)) - set(classes)
        # A model that has told 1.0 from 1, or True from true, goes on doing so.
        self.verbatim = any([untyped(label) != label for label in classes])
        self.declared = frozenset(declared) - self.ignored
        self.entities = len(settings.entity_fields)
        self.unit, self.horizon = times.scale, time.time() + CENTURY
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
            settings.label_due: DUE, settings.label: LABEL, settings.id: ID,
            settings.weight: WEIGHT, settings.time: TIME, settings.label_time: LABEL_TIME,
        }
        cdef int32_t role = KNOWN | special.get(name, 0)
        if role == KNOWN:
            role |= SUBSTANCE if name in settings.entity_fields else 0
            if self.wanted(name):
                role |= FEATURE | (0 if name in self.ignored else SUBSTANCE)
        elif role & (ID | TIME | WEIGHT) and name in self.declared and self.wanted(name):
            role |= FEATURE | (SUBSTANCE if role & WEIGHT else 0)
        role |= VERBATIM if name == fields.KEY else 0
        if name in self.named:
            role |= NAMED * (self.named.index(name) + 1)
            role |= 0 if name in settings.spelled_fields else COPIED
        if field.index >= <Py_ssize_t>self.roles.size():
            self.roles.resize(field.index + 1)
        if field.index >= 0:
            self.roles[field.index] = role
        return role

    def has_met(self, str name):
        """False only if no record so far has had this field."""
        cdef Py_ssize_t index = field_named(name).index
        return index < 0 or (<size_t>index < self.roles.size() and self.roles[index] != 0)

    def has_counted(self, str name):
        """Whether a list in this field has given way to its length."""
        cdef Py_ssize_t index = field_named(name).index
        return <size_t>index < self.roles.size() and self.roles[index] & COUNTED != 0

    def times_of(self, Events events not None, bint labels):
        """Each record's time, or NaN where it has none or is refused. A label goes by its label time."""
        cdef Event event = Event()
        cdef vector[double] times = vector[double](len(events), NAN)
        cdef Py_ssize_t row
        for row in range(len(events)):
            if events.spans[row].size >= 0:
                with suppress(EventError):
                    self.split(events, row, event)
                    times[row] = event.label_t if labels and not isnan(event.label_t) else event.t
        return memoryview((<char*>times.data())[:8 * times.size()]).cast("d")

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
        cdef const Cell* label_time = NULL
        cdef const Cell* due = NULL
        cdef Cell key
        cdef bint listed = False
        cdef Py_ssize_t i
        cdef int32_t role
        self.rows += 1
        event.cells.clear()
        event.id.clear()
        event.awaited = None
        blank_named(event, len(self.named))
        event.label, event.bare, event.unresolved, event.entities = None, True, False, self.entities
        event.w = event.t = event.label_t = event.due = NAN
        for i in range(span.size):
            cell = &events.cells[span.start + i]
            role = self.role(<Field>cell.field)
            if role & COPIED:
                event.named[role // NAMED - 1] = cell[0]
            elif role >= NAMED:
                hold_key(self, &key, cell, role)
                if not self.is_blank(&key):
                    event.named[role // NAMED - 1] = key
                    event.bare &= not role & SUBSTANCE
            if role & FEATURE and not self.is_blank(cell):
                event.cells.push_back(cell[0])
                event.bare &= not role & SUBSTANCE
                if cell.kind == TEXT and cell.text[0] <= c'9':
                    ungroup(&event.cells.back())
                listed |= cell.kind == OBJECT
            if not role & (LABEL | ID | WEIGHT | TIME | LABEL_TIME | DUE):
                continue
            if role & LABEL:
                event.label = self.label_in(cell)
            elif role & ID:
                hold_key(self, &key, cell, role)
                append_text(event.id, &key)
            elif not self.is_blank(cell):
                if role & TIME:
                    event.t = self.time_in(cell)
                elif role & LABEL_TIME:
                    label_time = cell
                elif role & DUE:
                    due = cell
                elif has_number(cell) and 0 <= cell.number <= WEIGHT_LIMIT:
                    event.w = cell.number
                else:
                    event.w = fields.weight((<Field>cell.field).name, value_of(cell))
        if listed:
            count_lists(self, event, events)
        if label_time != NULL:
            event.label_t = outcome_time(self, label_time, event.t)
        if due != NULL:
            event.due = outcome_time(self, due, event.t)
        if event.label_t > self.horizon or (event.due > self.horizon and isnan(event.label_t)):
            event.unresolved, event.label, event.label_t = event.label is not None, None, NAN
        if event.due > self.horizon:
            event.due = NAN
        event.own = event.cells.size()
        return 0

    cdef int glimpse(self, Events events, Py_ssize_t row, Event event) except -1:
        """Only a record's id and named cells, and of those only plain ones. It refuses nothing."""
        cdef const Cell* cell
        cdef Cell key
        cdef Py_ssize_t i
        cdef int32_t role
        event.id.clear()
        blank_named(event, len(self.named))
        for i in range(events.spans[row].size):
            cell = &events.cells[events.spans[row].start + i]
            role = self.role(<Field>cell.field)
            if role < NAMED and not role & ID:
                continue
            if cell.kind == INTEGER or (NUMERAL <= cell.kind <= TEXT and cell.size <= NAME_BYTES):
                hold_key(self, &key, cell, role)
                if role >= NAMED:
                    event.named[role // NAMED - 1] = key
                if role & ID:
                    append_text(event.id, &key)
        return 0

    cdef str label_in(self, const Cell* cell):
        cdef char[32] digits
        cdef size_t i
        if cell.kind == INTEGER:
            return text_of(digits, write_integer(digits, <int64_t>cell.number))
        if cell.kind == TEXT:
            for i in range(self.first_texts.size()):
                if self.first_texts[i].size() == cell.size:
                    if are_equal(self.first_texts[i].data(), cell.text, cell.size):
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
        cdef double t = common_time(cell, self.unit)
        if isnan(t):
            t = self.times.seconds((<Field>cell.field).name, value_of(cell))
            self.unit = self.times.scale
        if t > self.horizon:
            raise fields.bad_field((<Field>cell.field).name, value_of(cell), "it is over a year ahead")
        return t


cdef inline double outcome_time(Reading reading, const Cell* cell, double t) except? -1:
    """A label's time or a due time, for a record of time `t`."""
    cdef double when = common_time(cell, reading.unit)
    if isnan(when) or (has_number(cell) and 0 < when < YEAR_1980 and not t < YEAR_1980):
        when = reading.times.outcome((<Field>cell.field).name, value_of(cell), t)
        reading.unit = reading.times.scale
    return when


cdef inline int hold_key(Reading reading, Cell* key, const Cell* cell, int32_t role) except -1:
    """An id, entity or key, spelled the same whatever its format."""
    key[0] = cell[0]
    if NUMERAL <= key.kind <= TEXT and key.size and not (reading.verbatim_keys or role & VERBATIM):
        respell_key(key)
    return 0


cdef int count_lists(Reading reading, Event event, Events events) except -1:
    """Put the feature NAME.count in the place of each list that no feature can take."""
    cdef Py_ssize_t i
    cdef Cell* cell
    cdef Field field
    lists, places = {}, {}
    for i in range(<Py_ssize_t>event.cells.size()):
        if event.cells[i].kind == OBJECT and type(value := value_of(&event.cells[i])) is list:
            name = (<Field>event.cells[i].field).name
            if name not in reading.declared and name not in reading.ignored:
                lists[name], places[name] = value, i
    for name in fields.counted_lists(lists):
        cell = &event.cells[places[name]]
        if (<Field>cell.field).index >= 0:
            reading.roles[(<Field>cell.field).index] |= COUNTED
        field = field_named(f"{name}.count")
        if field.index < 0:
            events.kept.append(field)
        cell.field, cell.kind, cell.number = <PyObject*>field, INTEGER, len(lists[name])
    return 0
