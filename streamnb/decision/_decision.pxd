# The decision stage.

cimport cython

from streamnb.model.slots._verdict cimport Verdict


cdef class Threshold:
    cdef double value  # the least score that reaches it. NaN is none
    # A record has been scored, and `value` applied to it.
    cdef void see(self, double score) noexcept


@cython.final
cdef class Decision:
    cdef str positive
    cdef tuple wanted  # the settings that it was made for
    cdef Threshold cut
    # Fill in the verdict's choice. It changes nothing else.
    cdef int decide(self, Verdict verdict) except -1
    # Count that verdict as one of the stream.
    cdef int observe(self, Verdict verdict) except -1
