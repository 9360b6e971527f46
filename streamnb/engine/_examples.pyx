"""--examples: gathers each record whose label is settled, with its features, as columns."""

cimport cython
from libc.math cimport NAN, fabs, isnan
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from streamnb.model.slots._verdict cimport Outcome
from streamnb.monitor._observers cimport ANY_RECORDS, Observer
from streamnb.records._cells cimport NUMERAL, REAL, Cell, Field, value_of
from streamnb.records._events cimport Event

import numpy as np

cdef double EXACT = 2.0 ** 53


@cython.final
cdef class ExampleColumn:
    """It holds doubles for as long as it can."""

    cdef vector[double] numbers
    cdef list values  # or None
    cdef bint reads_numerals

    cdef inline int put_number(self, Py_ssize_t row, double number) except -1:
        if <Py_ssize_t>self.numbers.size() != row:
            self.numbers.resize(row, NAN)
        self.numbers.push_back(number)
        return 0

    cdef int put(self, Py_ssize_t row, const Cell* cell) except -1:
        cdef bint is_real = cell.kind == REAL or (
            cell.kind == NUMERAL and self.reads_numerals and fabs(cell.number) < EXACT
        )
        if self.values is None:
            if is_real:
                return self.put_number(row, cell.number)
            self.values = [None if isnan(number) else number for number in self.numbers]
        while len(self.values) < row:
            self.values.append(None)
        if len(self.values) > row:  # the record has two cells of this name
            self.values.pop()
        self.values.append(cell.number if is_real else value_of(cell))
        return 0

    cdef filled(self, Py_ssize_t rows):
        if self.values is not None:
            return self.values + [None] * (rows - len(self.values))
        self.numbers.resize(rows, NAN)
        return np.frombuffer((<char*>self.numbers.data())[:rows * sizeof(double)])


@cython.final
cdef class ExampleColumns(Observer):
    cdef public bint wanted  # by a sink
    cdef object settings, is_number
    cdef list ids, labels
    cdef ExampleColumn times, label_times, weights
    cdef dict columns  # by name
    cdef list last     # the previous record's fields and columns by turns, which the next is likely to share

    def __init__(self):
        self.clear()

    def use(self, settings, is_number):
        self.settings, self.is_number = settings, is_number

    cdef int clear(self) except -1:
        self.ids, self.labels, self.columns, self.last = [], [], {}, []
        self.times, self.label_times, self.weights = ExampleColumn(), ExampleColumn(), ExampleColumn()
        return 0

    def __len__(self):
        return len(self.labels)

    cdef int64_t patience(self) noexcept:
        return ANY_RECORDS

    cdef bint reads_history(self) noexcept:
        return self.wanted

    cdef int labelled(self, Outcome outcome) except -1:
        if not self.wanted:
            return 0
        cdef Event event = outcome.event
        cdef Py_ssize_t i, row = len(self.labels)
        self.ids.append(outcome.id.decode() if outcome.id.size() else None)
        self.labels.append(outcome.label)
        self.times.put_number(row, outcome.scored_at if isnan(event.t) else event.t)
        self.label_times.put_number(row, outcome.known_at)
        self.weights.put_number(row, outcome.w)
        for i in range(<Py_ssize_t>event.cells.size()):
            field = <Field>event.cells[i].field
            if 2 * i >= len(self.last) or self.last[2 * i] is not field:
                self.last[2 * i:2 * i + 2] = field, self.column(field.name)
            (<ExampleColumn>self.last[2 * i + 1]).put(row, &event.cells[i])
        return 0

    cdef ExampleColumn column(self, str name):
        cdef ExampleColumn column = self.columns.get(name)
        if column is None:
            column = self.columns[name] = ExampleColumn()
            column.reads_numerals = self.is_number(name)
        return column

    def take(self):
        """The columns of those that have gathered, as `write_columns` takes them."""
        settings, rows = self.settings, len(self.labels)
        # A label's timer may have been put back by under a millisecond.
        known = np.floor(self.label_times.filled(rows) * 1e3 + 5e-4) * 1e3
        columns = {
            settings.id: self.ids, settings.time: as_times(self.times.filled(rows) * 1e6), settings.label: self.labels,
            "label_time": as_times(known), settings.weight: self.weights.filled(rows),
        }
        columns.pop(None, None)
        for name, column in self.columns.items():
            if name not in columns:
                columns[name] = (<ExampleColumn>column).filled(rows)
        self.clear()
        return columns


cdef as_times(microseconds):
    return np.where(np.isfinite(microseconds), np.rint(microseconds), np.nan).astype("datetime64[us]")
