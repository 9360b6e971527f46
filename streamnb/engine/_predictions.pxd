# What a turn of the rule has to deliver.

cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.model.slots._verdict cimport Verdict
from streamnb.records._events cimport Event
from streamnb.state._names cimport ByteWriter


cdef struct PredictionRow:
    int64_t place, version
    double time, score, threshold  # NaN where there is none
    size_t id_start, id_size, first  # `first` is its first probability
    int32_t lane, labels, choice


@cython.final
cdef class Predictions:
    cdef vector[PredictionRow] rows
    cdef vector[double] probabilities
    cdef string ids
    cdef list lanes, label_lists
    cdef dict lane_numbers
    cdef bint has_score  # there is a --positive
    cdef dict explanations, extras  # by index. Extras are more fields, which may replace `time`
    cdef readonly list letters      # the dead letters that came about meanwhile
    cdef double day  # the one that `date` is of
    cdef string date

    cdef int add(self, Event event, Verdict verdict) except -1
    cdef int write_time(self, ByteWriter* out, double time) except -1
