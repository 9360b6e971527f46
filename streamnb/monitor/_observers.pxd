# What the event rule tells those that measure it. They change nothing that it does.

cimport cython
from libc.stdint cimport int64_t

from streamnb.records._events cimport Event


@cython.final
cdef class Verdict:  # on one record, when it was scored
    cdef str lane
    cdef int64_t place
    cdef double time      # at which it was handled
    cdef list labels      # the classes then
    cdef const double* probabilities
    cdef Py_ssize_t choice  # among `labels`, or -1 if there were none
    cdef double score       # the probability of --positive


@cython.final
cdef class Outcome:  # of one record, when its label is used
    cdef str label
    cdef str prediction  # None if there was no class then
    cdef double given    # the probability that the label had been given
    cdef double score
    cdef double w
    cdef double scored_at, time
    cdef str lane        # with `place`, where its features came from
    cdef int64_t place
    cdef Event event     # its features, as they were scored


cdef class Observer:
    # The first `own` of the event's cells came with the record. History added the others.
    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1
    cdef int labelled(self, Outcome outcome) except -1
    # The outcome is to be taken back. `labelled` follows, with the label that replaces it.
    cdef int retracted(self, Outcome outcome) except -1
    cdef int rejected(self, str lane, int64_t place, double time, error) except -1


cdef Py_ssize_t score_bin(double probability) noexcept nogil
cdef double bin_floor(Py_ssize_t bin) noexcept nogil

cdef enum:
    SCORE_BINS = 8192
