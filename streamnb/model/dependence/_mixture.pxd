cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamnb.model.dependence._dependence cimport Dependence


@cython.final
cdef class Mixture(Dependence):
    cdef double[:, ::1] table
    cdef Py_ssize_t[::1] starts  # each member's first row
    cdef Py_ssize_t count, turn  # of components
    cdef int64_t learned  # events
    cdef uint64_t ready  # a bit for each number whose derived rows are filled
    cdef bint misjudged  # the event that is about to be learned
    # For the event held: each component's log joint, and by class the best of them and the rest.
    cdef double[::1] fits, totals, peaks, sums, likelihoods, scratch
    cdef Py_ssize_t[::1] best

    cdef void match(self) noexcept
    cdef inline bint weigh(
        self, double* logs, double* products, Py_ssize_t member, Py_ssize_t first, Py_ssize_t size
    ) noexcept
    cdef void mix(self) noexcept
    cdef inline bint naive(self, Py_ssize_t member) noexcept
    cdef void discard(self, Py_ssize_t k) noexcept
    cdef Py_ssize_t home(self, Py_ssize_t c) noexcept
    cdef Py_ssize_t vacancy(self, Py_ssize_t c, Py_ssize_t otherwise) except -1
    cdef void take(self, Py_ssize_t k, double w) noexcept
    cdef void fade(self, Py_ssize_t k) noexcept
    cdef void derive(self, Py_ssize_t k) noexcept
    cdef void derive_number(self, Py_ssize_t member, Py_ssize_t k) noexcept
