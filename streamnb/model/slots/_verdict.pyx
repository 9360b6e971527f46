"""Verdicts and outcomes, and the bins in which scores are counted."""

cimport cython
from libc.math cimport asinh, exp, log, sinh


@cython.final
cdef class Verdict:
    pass


@cython.final
cdef class Outcome:
    pass


cdef Py_ssize_t score_bin(double probability) noexcept nogil:
    """Even in asinh(log odds), which keeps the ranks of Naive Bayes' extreme probabilities."""
    cdef double odds = log(max(1e-300, probability) / max(1e-17, 1 - probability))
    return max(0, min(SCORE_BINS - 1, <Py_ssize_t>((asinh(odds) + 7.25) * (SCORE_BINS / 11.7))))


cdef double bin_floor(Py_ssize_t bin) noexcept nogil:
    return 1 / (1 + exp(-sinh(bin * (11.7 / SCORE_BINS) - 7.25))) if bin else 0
