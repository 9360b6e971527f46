"""Writes a waiting record as bytes, and reads it back."""

cimport cython
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport NAN, isnan
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from streamnb.records._cells cimport BLANK, NUMERAL, OBJECT, REAL, Field, value_of
from streamnb.records._events cimport blank_named, hold_value
from streamnb.state._names cimport get_field, get_text, put_field, put_text

import msgspec

STAGES = ("features", "labels", "learned", "held", "known")

cdef enum:
    SHORT = 16  # added to a cell's kind, if its number is written in 4 bytes


cdef inline int put_numbers(ByteWriter* out, const double* numbers, int size) except -1:
    """A bit for each that is not NaN, and then those."""
    cdef int i, present = 0
    for i in range(size):
        present |= (not isnan(numbers[i])) << i
    out.put_count(present)
    for i in range(size):
        if present >> i & 1:
            out.put_double(numbers[i])
    return 0


cdef inline void get_numbers(ByteReader* source, double* numbers, int size) noexcept:
    cdef int i, present = source.count()
    for i in range(size):
        numbers[i] = source.number() if present >> i & 1 else NAN


cdef inline Py_ssize_t put_short_cells(NameTable names, ByteWriter* out, const Cell* cells, Py_ssize_t size) except -1:
    """What `put_cell` does, for as long as each takes 6 bytes, as history's do. Gives how many."""
    cdef char* at = out.reserve(6 * size)
    cdef const uint32_t* numbers = names.by_index.data()
    cdef size_t index, known = names.by_index.size()
    cdef const Cell* cell = cells
    cdef const Cell* end = cells + size
    cdef uint32_t number, kind
    cdef float short
    while cell < end:
        index, short, kind = (<Field>cell.field).index, <float>cell.number, cell.kind
        if index >= known or kind > REAL or short != cell.number:
            break
        number = numbers[index]
        if <uint32_t>(number - 1) >= 127:
            break
        at[0], at[1] = number, kind + SHORT
        memcpy(at + 2, &short, 4)
        at, cell = at + 6, cell + 1
    out.advance(6 * (cell - cells))
    return cell - cells


cdef inline Py_ssize_t get_short_cells(NameTable names, ByteReader* source, Cell* cells, Py_ssize_t size) noexcept:
    cdef const signed char* at = <const signed char*>source.at
    cdef PyObject** fields = PySequence_Fast_ITEMS(names.fields)
    cdef Py_ssize_t i = 0
    cdef float short
    while i < size and at[0] > 0 and at[1] > SHORT + BLANK:
        memcpy(&short, at + 2, 4)
        cells[i].field, cells[i].number, cells[i].kind = fields[at[0] - 1], short, at[1] - SHORT
        at, i = at + 6, i + 1
    source.at = <const char*>at
    return i


cdef void fill_cells(char* at, const float* values, Py_ssize_t size) noexcept:
    cdef ByteReader names
    cdef Py_ssize_t i
    for i in range(size):
        if <signed char>at[0] > 0:
            at += 1
        else:
            names.at = at
            if not names.count():
                names.skip(names.count())
            at = <char*>names.at
        if isnan(values[i]):
            at[0] = SHORT + BLANK
        memcpy(at + 1, values + i, 4)
        at += 5


@cython.final
cdef class WaitingRecord:
    def __init__(self, NameTable names, Reading reading, Py_ssize_t keys):
        self.names, self.reading, self.keys, self.own_event = names, reading, keys, Event()

    cdef int begin(self, Event event, str lane, int64_t place, double now) except -1:
        self.stage, self.flags = FEATURES, ORIGIN | WHOLE
        if event is None:
            event, self.stage, self.flags = self.own_event, LABEL, ORIGIN
            blank_named(event, self.keys)
            event.w = event.t = event.due = NAN
        self.event, self.lane, self.place, self.scored_at = event, lane, place, now
        self.label = self.taught = self.awaited = self.decision = None
        self.known_at = self.guess_at = self.stake = NAN
        self.pupils, self.number, self.body.at, self.unpacked = 0, 0, <char*>NULL, True
        return 0

    cdef bint write(self, ByteWriter* out) except -1:
        cdef Event event = self.event
        cdef Py_ssize_t i, keys = 0, size = event.cells.size()
        cdef double[4] numbers = [self.scored_at, self.known_at, self.guess_at, NAN]
        out.clear()
        out.put_count(self.stage)
        out.put_count(self.flags)
        put_text(out, self.label)
        put_text(out, self.owner)
        if not self.flags & ORIGIN:
            return False
        put_text(out, self.awaited if self.stage == LABEL else self.taught)
        out.put_count(self.pupils)
        put_numbers(out, numbers, 3)
        if self.body.at != NULL:
            out.put(self.body.at, (self.body.end if self.flags & WHOLE else self.features) - self.body.at)
            return False
        self.names.put(out, self.lane)
        out.put_count(self.place + 1)
        out.put_count(self.number)
        put_text(out, self.decision)
        numbers[:] = [event.w, event.t, event.due, self.stake]
        put_numbers(out, numbers, 4)
        for i in range(self.keys):
            keys += event.named[i].kind != BLANK
        out.put_count(keys)
        for i in range(self.keys):
            if event.named[i].kind != BLANK:
                self.put_cell(out, &event.named[i])
        if not self.flags & WHOLE:
            return False
        out.put_count(event.own)
        if event.awaited is None:
            out.put_count(size)
            self.put_cells(out, event.cells.data(), size)
            return True
        if event.awaited is not self.awaited_row:
            self.awaited_cells.clear()
            self.put_cells(&self.awaited_cells, event.awaited.cells, event.awaited.size)
            self.awaited_row = event.awaited
        out.put_count(size + event.awaited.size)
        self.put_cells(out, event.cells.data(), event.own)
        self.awaited_at = out.size()
        out.put(self.awaited_cells.data(), self.awaited_cells.size())
        self.put_cells(out, event.cells.data() + event.own, size - event.own)
        return True

    cdef int put_cells(self, ByteWriter* out, const Cell* cells, Py_ssize_t size) except -1:
        cdef Py_ssize_t i = 0
        while (i := i + put_short_cells(self.names, out, cells + i, size - i)) < size:
            self.put_cell(out, cells + i)
            i += 1
        return 0

    cdef int load(self, const char* value, size_t size) except -1:
        cdef Event event = self.own_event
        cdef ByteReader source
        cdef Cell cell
        cdef Py_ssize_t _, place
        cdef double[4] numbers
        self.stored.assign(value, size)
        source.at, source.end = self.stored.data(), self.stored.data() + size
        self.stage = source.count()
        self.flags = source.count()
        self.label = get_text(&source)
        self.owner = get_text(&source)
        self.event, self.unpacked = event, False
        if not self.flags & ORIGIN:
            return 0
        self.taught = get_text(&source)
        if self.stage == LABEL:
            self.taught, self.awaited = None, self.taught
        self.pupils = source.count()
        get_numbers(&source, numbers, 3)
        self.scored_at, self.known_at, self.guess_at, self.body = numbers[0], numbers[1], numbers[2], source
        if event.kept:
            event.kept.clear()
        self.lane = (<Field>get_field(self.names, &source, event.kept)).name
        self.place = source.count() - 1
        self.number = source.count()
        self.decision = get_text(&source)
        get_numbers(&source, numbers, 4)
        event.w, event.t, event.due, self.stake = numbers[0], numbers[1], numbers[2], numbers[3]
        blank_named(event, len(self.reading.named))
        for _ in range(<Py_ssize_t>source.count()):
            self.get_cell(&source, &cell)
            place = self.reading.place_of(<Field>cell.field)
            if place >= 0:
                event.named[place] = cell
        event.cells.clear()
        event.own, event.entities, self.features = 0, self.reading.entities, source.at
        return 0

    cdef int unpack(self) except -1:
        cdef ByteReader source
        cdef Event event = self.event
        cdef Py_ssize_t i = 0
        if self.unpacked:
            return 0
        source.at, source.end = self.features, self.body.end
        event.own = source.count()
        cdef Py_ssize_t size = source.count()
        event.cells.resize(size)
        while (i := i + get_short_cells(self.names, &source, event.cells.data() + i, size - i)) < size:
            self.get_cell(&source, &event.cells[i])
            i, size = (i, size - 1) if event.cells[i].kind == BLANK else (i + 1, size)
        if size < <Py_ssize_t>event.cells.size():
            event.cells.resize(size)
        self.verdicts, self.unpacked = source, True
        return 0

    cdef inline int put_cell(self, ByteWriter* out, const Cell* cell) except -1:
        cdef float short = <float>cell.number if cell.kind <= REAL else 0
        put_field(self.names, out, <Field>cell.field)
        if cell.kind <= REAL and short == cell.number:
            out.put_count(cell.kind + SHORT)
            out.put(&short, 4)
            return 0
        out.put_count(cell.kind)
        if cell.kind <= NUMERAL:
            out.put_double(cell.number)
        if cell.kind == OBJECT:
            body = msgspec.json.encode(value_of(cell), enc_hook=str)
            out.put_bytes(body, len(body))
        elif cell.kind >= NUMERAL:
            out.put_bytes(cell.text, cell.size)
        return 0

    cdef inline int get_cell(self, ByteReader* source, Cell* cell) except -1:
        cdef float short
        cell.field = get_field(self.names, source, self.own_event.kept)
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
            hold_value(cell, msgspec.json.decode(cell.text[:cell.size]), self.own_event.kept)
        return 0
