# An order is a record as the dense model takes it: a value for each member of the head, with no names.
# Orders lie end to end, so that another core reads a batch of them in one sweep.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint32_t

from streamnb.model._statistics cimport Statistics
from streamnb.model.heads._corrections cimport Snapshot
from streamnb.model.heads._entities cimport EntityHasher
from streamnb.records._cells cimport Cell, Field, Row

cdef enum:
    MOST_MEMBERS = 512


cdef struct Answer:
    double probabilities[2]
    int64_t events
    int memo_size
    Snapshot memo


cdef struct Column:  # of the values that come later
    int member
    int truths[2]  # the cells of a boolean, or else -1


cdef struct Order:  # followed by its values, its exact numbers, its entities' hashes and its memo
    Answer* answer  # NULL unless it is to be scored
    const float* later  # values that are there only by the time that it is carried out, or NULL
    const Column* columns
    double w
    int c  # the class to learn it as, or -1
    int width, laters, exacts, entities, memo_size
    int length  # with all that follows


cdef struct Exact:  # a number that a float rounds
    double number
    Py_ssize_t member


cdef inline float* values_of(const Order* order) noexcept nogil:
    """By member: a number, or a category's cell, or NaN for a gap."""
    return <float*>(order + 1)


cdef inline Exact* exacts_of(const Order* order) noexcept nogil:
    return <Exact*>(values_of(order) + order.width)


cdef inline uint32_t* hashes_of(const Order* order) noexcept nogil:
    return <uint32_t*>(exacts_of(order) + order.exacts)


cdef inline char* memo_of(const Order* order) noexcept nogil:
    return <char*>(hashes_of(order) + order.entities)


cdef inline Py_ssize_t width_for(Py_ssize_t members) noexcept nogil:
    return (members + 7) // 8 * 8


cdef struct Route:
    PyObject* field
    int member
    uint8_t kind


# It reads only what learning an order leaves alone, so it may work while another thread does that.
@cython.final
cdef class OrderWriter:
    cdef Statistics model
    cdef EntityHasher hasher
    cdef list members
    cdef short[::1] routes  # by a field's index: 1 more than its member, negated for a category; or 0
    cdef Route latest[MOST_MEMBERS + 1]  # by a cell's place, the number that was last there
    cdef Row awaited  # that `columns` are of
    cdef int[:, ::1] columns  # a Column in each row
    cdef unsigned char[::1] is_later  # by member
    cdef Py_ssize_t longest  # order, in bytes
    cdef bint is_known      # the model has met each category of the record that was written last

    # False if the record needs the general model. It may raise what reading it there would.
    cdef bint write(self, Row x, Order* order) except -1
    # After `write`: the record has these features too, and the order will find their values there.
    cdef bint add_later(self, Row x, Row awaited, const float* values, Order* order) except -1
    cdef bint map_columns(self, Row awaited) except -1
    # After the general model has changed: forget the columns, if a boolean has lost one of its cells.
    cdef void check_columns(self) noexcept
    cdef int route(self, Field field) except? 0
    cdef double cell_of(self, Py_ssize_t member, const Cell* cell) except? -2
