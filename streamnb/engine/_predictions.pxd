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


cdef cppclass LineTexts:  # the JSON of what is held as objects
    vector[string] lanes
    vector[vector[string]] labels
    vector[string] explanations, extras  # by index, or empty
    vector[char] has_time                # an extra has taken its place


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

    cdef int add(self, Event event, Verdict verdict) except -1
    cdef dict fields_of(self, Py_ssize_t index)
    cdef int write_lines(self, ByteWriter* out, LineTexts* texts) except -1 nogil
