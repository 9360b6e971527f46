cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.records._cells cimport BLANK, INTEGER, NUMERAL, TEXT, Cell, Field, Row

cdef extern from "streamnb/records/numerals.h" nogil:
    int write_integer(char* out, int64_t number)
    int write_double(char* out, double number)

cdef extern from "streamnb/records/uncleared.h":
    cdef cppclass Uncleared[T]:
        pass

cdef enum:
    SHORT_KEY = 40  # bytes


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
    cdef vector[Cell, Uncleared[Cell]] cells  # the features
    cdef Py_ssize_t own      # how many of them came with the record
    cdef Row awaited         # features that belong after those, but have no values yet; or None
    cdef Row x
    cdef vector[Cell] named  # a cell for each of Reading.named, blank if the record lacks it
    cdef Py_ssize_t entities  # how many of the first of those are entities' fields
    cdef string id           # empty if there is none
    cdef str label
    cdef double w, t, label_t, due  # NaN where the record does not say
    cdef bint bare        # it has no entity, and nothing that could be a feature
    cdef bint unresolved  # it had a label, but with a time that means "never", so `label` is None
    cdef list kept
    cdef Row row(self)


@cython.final
cdef class Reading:
    cdef object settings, times, wanted
    cdef readonly list named
    cdef readonly dict blanks
    cdef readonly int64_t rows  # that it has split
    cdef frozenset missing, missing_labels, ignored, declared
    cdef Py_ssize_t entities
    cdef bint verbatim             # labels keep their spelling
    cdef public bint verbatim_keys  # so do ids, entities and keys
    cdef double unit     # the seconds in 1 of a time that is a number: 0 if its size tells, NaN if a format does
    cdef double horizon  # a time past this means "never"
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


cdef inline int blank_named(Event event, Py_ssize_t size) except -1:
    cdef Py_ssize_t i
    event.named.resize(size)
    for i in range(size):
        event.named[i].kind = BLANK
    return 0


cdef inline Py_ssize_t spell_short(char* out, const Cell* cell) noexcept nogil:
    """What `append_text` gives for most values, and its size. -1 if it is not one of those."""
    if cell.kind == INTEGER:
        return write_integer(out, <int64_t>cell.number)
    if not (NUMERAL <= cell.kind <= TEXT and cell.size <= SHORT_KEY):
        return -1
    memcpy(out, cell.text, cell.size)
    return cell.size


cdef int append_text(string& out, const Cell* cell) except -1
cdef int hold_value(Cell* cell, value, list kept) except -1
