cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.records._cells cimport Cell, Field, Row

cdef extern from "streamnb/records/numerals.h" nogil:
    bint read_double(const char* start, const char* end, double* number)
    int write_integer(char* out, int64_t number)
    int write_double(char* out, double number)


cdef struct Span:
    uint32_t start
    int32_t size  # -1 where there is no record


@cython.final
cdef class Events:
    cdef vector[Cell] cells
    cdef vector[Span] spans
    cdef vector[int64_t] lines
    cdef dict unreadable  # by row
    cdef list kept        # what the cells point into
    cdef public dict kinds  # of the fields whose type in the input says more than their values
    cdef Span add_cells(self, dict record) except *


@cython.final
cdef class Event:
    cdef vector[Cell] cells  # the features
    cdef Row x
    cdef vector[Cell] named  # a cell for each of Reading.named, blank if the record lacks it
    cdef string id           # empty if there is none
    cdef str label
    cdef double w, t, label_t  # NaN where the record does not say
    cdef bint bare             # it has nothing that could be a feature
    cdef list kept
    cdef Row row(self)


@cython.final
cdef class Reading:
    cdef object settings, times, wanted
    cdef readonly list named
    cdef readonly dict blanks
    cdef readonly int64_t rows  # that it has split
    cdef frozenset missing, missing_labels, ignored
    cdef bint verbatim
    cdef uint8_t blank_starts[256]
    cdef vector[int32_t] roles
    cdef dict labels
    cdef vector[string] first_texts  # the first few labels, which are found without a look-up
    cdef list first_labels
    cdef inline int32_t role(self, Field field) except -1
    cdef Py_ssize_t place_of(self, Field field) except -2
    cdef int32_t role_of(self, Field field) except -1
    cdef bint is_blank(self, const Cell* cell) except -1
    cdef int split(self, Events events, Py_ssize_t row, Event event) except -1
    cdef int glimpse(self, Events events, Py_ssize_t row, Event event) except -1
    cdef str label_in(self, const Cell* cell)
    cdef double time_in(self, const Cell* cell) except? -1
    cpdef str label(self, str text)


cdef inline Cell* new_cell(vector[Cell]& cells) except NULL nogil:
    """To be filled where it lies. Copying a cell that has just been written stalls the processor."""
    cells.emplace_back()
    return &cells.back()


cdef int append_text(string& out, const Cell* cell) except -1
cdef int hold_value(Cell* cell, value, list kept) except -1
