# History's work for records and labels, put off so that it is done in batches, and perhaps on another thread.

cimport cython
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb._worker cimport Job
from streamnb.features._history cimport Entity, History
from streamnb.features._operator cimport Features
from streamnb.records._cells cimport Cell, Row
from streamnb.records._events cimport Event
from streamnb.state._names cimport ByteReader, ByteWriter


cdef struct Visit:  # followed by a record's numbers, and then a key for each entity
    float* out  # for a record's features. NULL for a label
    double now
    double since    # the time of a label's record
    double expired  # the rows whose time was up before this go first
    int length, numbers, label
    bint counts


@cython.final
cdef class Visits(Job):
    cdef History history
    cdef ByteWriter bytes

    cdef void expect(self, const Visit* visit) noexcept nogil
    cdef int pay(self, const Visit* visit) except -1 nogil
    cdef int visit_entity(self, Entity entity, ByteReader* keys, double now, float** next_out) except -1 nogil


# It does all that Features does at once, until `defer`. From then on history is on loan to the visits, and what
# needs it sooner has them finished first.
@cython.final
cdef class DeferredFeatures(Features):
    cdef History history
    cdef Visits visits  # those that are being gathered. The caller runs them, and may put others in their place
    cdef object finish  # has all of them run
    cdef bint is_lent
    cdef double expired
    cdef Row awaited  # history's features, with no values
    cdef vector[Cell] blanks
    cdef Py_ssize_t edition
    # The record or label in hand.
    cdef ByteWriter draft
    cdef string key
    cdef Visit* latest  # the record's visit, or NULL if it has been enriched in full

    # Add the other features, and set the event's `awaited`. False, with nothing done, if history cannot wait.
    cdef bint prepare(self, Event event, double now, double own_time) except -1
    # After `prepare`: have a visit put the awaited values there. NaN is none.
    cdef int defer(self, double now, float* out) except -1
    cdef int take_back(self) except -1

    cdef int lay_out(self) except -1
    cdef int add_keys(self, Event event, Py_ssize_t entities) except -1
    cdef Visit* add_visit(self, double now) except NULL
