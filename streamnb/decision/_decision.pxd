# The decision stage.

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from streamnb.model.slots._verdict cimport Verdict
from streamnb.records._events cimport Event


cdef class Threshold:
    cdef double value  # the least score that reaches it. NaN is none
    # A record has been scored, and `value` applied to it.
    cdef void see(self, double score) noexcept


@cython.final
cdef class Decision:
    cdef str positive
    cdef list wanted  # the settings that it was made for
    cdef Threshold cut
    # Of --decide, the strictest first. Their thresholds are for the rank of a score, or of an expected loss.
    cdef list levels, names, cuts
    cdef vector[int64_t] records
    cdef int64_t scored
    cdef str stake
    cdef Py_ssize_t stake_place  # among an event's named cells
    cdef double usual_stake, stakes

    # NaN without --stake. It raises EventError if the record's is not a number.
    cdef double stake_of(self, Event event) except? -1
    cdef inline double rank_of(self, Verdict verdict) noexcept
    # Fill in the verdict's choice and decision. It changes nothing else.
    cdef int decide(self, Verdict verdict, double stake) except -1
    # Count that verdict as one of the stream.
    cdef int observe(self, Verdict verdict) except -1
