cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from streamnb.model._statistics cimport Statistics
from streamnb.model.dense._orders cimport Answer, Order
from streamnb.model.heads._corrections cimport Corrections
from streamnb.model.heads._evidence cimport Pair
from streamnb.model.likelihoods._bins cimport CUT_PLACES

cdef bint suits(Statistics model) noexcept


cdef struct Member:  # where its counts are
    PyObject* feature
    Pair* rows
    Pair* totals
    bint is_number
    signed char cells[CUT_PLACES]  # by position, or -1


@cython.final
cdef class DenseModel:
    cdef Statistics model
    cdef Corrections head
    cdef Py_ssize_t size
    cdef int64_t changes, recuts  # the context's, as of the last `refresh`
    cdef object room
    cdef Member* members
    cdef float[:, :, ::1] edges  # by eight members, by position, and by member
    cdef int[::1] categories    # those members

    # After the general model has changed.
    cdef void refresh(self) noexcept nogil
    cdef void follow_cuts(self) noexcept nogil
    # `hold` comes first, and then `answer` or `learn` or both.
    cdef void hold(self, const Order* order) noexcept nogil
    cdef void answer(self, const Order* order, Answer* answer) noexcept nogil
    cdef int learn(self, const Order* order, bint is_scored) except -1 nogil

    cdef void gather(self, const Order* order, Py_ssize_t most) noexcept nogil
    cdef void judge(self, const Order* order) noexcept nogil
    cdef int review(self, const Order* order, bint is_scored) except -1 nogil
    cdef int count(self, const Order* order) except -1 nogil
    cdef int sample(self, const Order* order, Py_ssize_t i, double chance) except -1 nogil
