cimport cython
from libc.stdint cimport uint64_t

from streamnb.model.core._counts cimport CountTable
from streamnb.model.core._vectors cimport Out
from streamnb.model.dependence._dependence cimport Dependence
from streamnb.model.likelihoods._gaussian cimport Gaussian


@cython.final
cdef class Covariance(Dependence):
    cdef CountTable comoments    # row j * (j - 1) / 2 + i, for members i < j
    cdef double[::1] seen   # each class's weight as of its latest event
    # Derived, for the members in `pattern`. L's diagonal is held as reciprocals.
    cdef uint64_t pattern
    cdef unsigned char[::1] factored
    cdef double[:, ::1] factor, whitened
    cdef double[::1] distances, heights, spreads
    cdef double[:, ::1] scratch
    cdef double constant

    cdef int forget_factors(self, Py_ssize_t members) except -1
    cdef inline Gaussian gaussian(self, Py_ssize_t i)
    cdef void factorise(self, Py_ssize_t c) noexcept
    cdef void whiten(self) noexcept
    cdef inline void precisions(self, Py_ssize_t j, Out out) noexcept
