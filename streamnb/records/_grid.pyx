"""Fills a batch from the columns of a table."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.object cimport PyObject
from libc.math cimport isnan
from libc.stdint cimport uint8_t

from streamnb.records._cells cimport BLANK, BOOLEAN, INTEGER, REAL, Cell, Field, field_named
from streamnb.records._events cimport Events, Span, hold_value


@cython.final
cdef class Grid:
    """Put each column once, then take `events`."""

    cdef readonly Events events
    cdef Py_ssize_t rows, width

    def __init__(self, list names, Py_ssize_t rows):
        cdef Py_ssize_t row, column
        cdef Field field
        cdef Events events = Events()
        self.events, self.rows, self.width = events, rows, len(names)
        events.cells.resize(rows * self.width)
        for column, name in enumerate(names):
            field = field_named(name)
            events.kept.append(field)
            for row in range(rows):
                self.cell(row, column).field = <PyObject*>field
        for row in range(rows):
            events.spans.push_back(Span(row * self.width, self.width))

    cdef inline Cell* cell(self, Py_ssize_t row, Py_ssize_t column) noexcept:
        return &self.events.cells[row * self.width + column]

    cdef int check(self, Py_ssize_t column, Py_ssize_t rows) except -1:
        if rows != self.rows or not 0 <= column < self.width:
            raise IndexError(f"column {column} of {rows} rows does not fit")
        return 0

    def put_numbers(self, Py_ssize_t column, bytes doubles not None, type kind):
        """NaN is no value. `kind` is bool, float, or int for those that a double holds exactly."""
        cdef uint8_t held = BOOLEAN if kind is bool else INTEGER if kind is int else REAL
        cdef Py_ssize_t row
        cdef const double* numbers = <const double*>PyBytes_AS_STRING(doubles)
        self.check(column, len(doubles) // sizeof(double))
        for row in range(self.rows):
            self.cell(row, column).number = numbers[row]
            self.cell(row, column).kind = BLANK if isnan(numbers[row]) else held

    def put_values(self, Py_ssize_t column, list values):
        cdef Py_ssize_t row
        self.check(column, len(values))
        for row in range(self.rows):
            hold_value(self.cell(row, column), values[row], self.events.kept)
