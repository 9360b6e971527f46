"""The base of what measures a run, and the sums behind its running metrics."""

cimport cython
from libc.math cimport asinh, exp, log, sinh
from libc.stdint cimport uint32_t, uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

import numpy as np


@cython.final
cdef class Verdict:
    pass


@cython.final
cdef class Outcome:
    pass


cdef class Observer:
    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        return 0

    cdef int labelled(self, Outcome outcome) except -1:
        return 0

    cdef int retracted(self, Outcome outcome) except -1:
        return 0

    cdef int rejected(self, str lane, int64_t place, double time, error) except -1:
        return 0


cdef Py_ssize_t score_bin(double probability) noexcept nogil:
    """Even in asinh(log odds), which keeps the ranks of Naive Bayes' extreme probabilities."""
    cdef double odds = log(max(1e-300, probability) / max(1e-17, 1 - probability))
    return max(0, min(SCORE_BINS - 1, <Py_ssize_t>((asinh(odds) + 7.25) * (SCORE_BINS / 11.7))))


cdef double bin_floor(Py_ssize_t bin) noexcept nogil:
    return 1 / (1 + exp(-sinh(bin * (11.7 / SCORE_BINS) - 7.25))) if bin else 0


include "tally.pxi"
