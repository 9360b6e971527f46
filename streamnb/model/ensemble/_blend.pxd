cimport cython
from libc.stdint cimport int64_t

from streamnb.model._kernel cimport ModelLock
from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport Classes
from streamnb.model.heads._calibration cimport Biases
from streamnb.model.heads._head cimport Head


@cython.final
cdef class Stacking:
    cdef ModelContext context
    cdef Classes classes
    cdef list members
    cdef Biases biases
    cdef double[::1] votes  # by member, then by class
    cdef double[::1] logs
    cdef int64_t events
    cdef int64_t voted  # `events`, when the votes were cast
    cdef bint wary  # of early votes. False in a blend stored in format 1 or 2, which goes on as it began
    cdef Py_ssize_t candidates  # the classes that there were then
    cdef Py_ssize_t locked  # how many members' locks are held
    cdef dict latest  # a copy of the event that the members hold, if it was only scored

    cdef int read(self, x, bint learning) except -1
    cdef void release(self) noexcept
    cdef int check(self, label, t) except -1
    cdef inline double* votes_of(self, Py_ssize_t i) noexcept
    cdef int fit_arrays(self) except -1
    cdef int poll(self, x) except -1
    cdef Head head(self)
    cdef bytes memo(self)
    cdef int recall(self, bytes memo) except -1
    cdef double* scores(self) noexcept
    cdef inline double* posterior(self) noexcept
    cdef int learn(self, x, label, double w, t) except -1
    cdef int review(self, Py_ssize_t c, double w, double step) except -1
    cdef int unlearn(self, x, label, double w, t) except -1
    cdef dict explain(self)
    cdef dict export(self)
    cdef int restore(self, dict state) except -1


@cython.final
cdef class VoteCache:
    cdef dict young, old  # {fingerprint: [(number, memo)]}
    cdef Py_ssize_t held  # by the young
    cdef int64_t numbered, answered  # the latest memo's number, and that of the last one taken
    cdef object asked  # the very object that the latest memo is of

    cdef int put(self, x, bytes memo) except -1
    cdef bytes take(self, x)


cdef class BlendKernel:
    cdef ModelLock lock
    cdef Stacking blending
    cdef VoteCache memos

    cdef inline void release(self) noexcept
    cdef int learn(self, x, y, w, t, bytes memo) except -1
    cdef double* predict(self, x) except? NULL
