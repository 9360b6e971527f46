# What a model says of a record, and how that turns out.

cimport cython
from libc.stdint cimport int64_t
from libcpp.string cimport string

from streamnb.records._events cimport Event


@cython.final
cdef class Verdict:  # on one record, when it was scored
    cdef str lane
    cdef int64_t place
    cdef double time      # at which it was handled
    cdef list labels      # the classes then. There are none where the model could not know yet
    cdef const double* probabilities
    cdef Py_ssize_t positive  # the place of --positive among `labels`, or -1
    cdef double score         # its probability. NaN without --positive, or without classes
    cdef bint repeat          # its id has come before, so it will get no label of its own
    cdef int64_t version      # of the model
    # The decision stage adds these.
    cdef Py_ssize_t choice    # among `labels`, or -1 if there are none
    cdef double threshold     # or NaN
    cdef str decision         # the name that --decide gives it, or None
    cdef double stake         # NaN without --stake


@cython.final
cdef class Outcome:  # of one record, when its label is settled
    cdef str label
    cdef str prediction  # None if there was no class then
    cdef double given    # the probability that the label had been given
    cdef double score
    cdef double w
    cdef str decision
    cdef double stake
    cdef double scored_at
    cdef double known_at  # when the label came, or the wait ended without one
    cdef double time      # when it was settled: from then on, counting it favours no class
    cdef double due       # when its wait ends, or would have, whatever its label
    cdef bint defaulted   # no label came
    cdef string id       # empty if it has none
    cdef str lane        # with `place`, where its features came from
    cdef int64_t place
    cdef Event event     # its features, as they were scored


cdef Py_ssize_t score_bin(double probability) noexcept nogil
cdef double bin_floor(Py_ssize_t bin) noexcept nogil

cdef enum:
    SCORE_BINS = 8192
