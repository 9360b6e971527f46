cimport cython
from libc.stdint cimport int64_t, uint64_t
from libcpp.unordered_set cimport unordered_set
from libcpp.vector cimport vector

from streamnb.engine._lanes cimport Lane
from streamnb.engine._rule cimport Rule
from streamnb.records._events cimport Event


@cython.final
cdef class Overlap:
    cdef vector[uint64_t] sample  # the fingerprints whose lowest `level` bits are zero
    cdef int level
    cdef vector[uint64_t] recent  # a ring of the latest ones
    cdef int64_t taken
    cdef double earliest      # of all times
    cdef double exact_after   # every record after this time is in the ring
    cdef double passing_time  # the latest when the ring was last half turned
    cdef unordered_set[uint64_t] before  # both, as they were when this run began
    cdef int level_before
    cdef double exact_before

    # Whether the lane's head has been taken before, from another source.
    cdef bint repeats(self, Lane lane, Rule rule) except -1
    cdef int remember(self, Event event, double latest) except -1
    cdef int recall(self, Event event) except -2
