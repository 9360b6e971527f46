# The event rule. It is for one thread at a time.

cimport cython

from streamnb.engine._clock cimport Clock, Counts
from streamnb.engine._stages cimport Arrival, Purpose, Stages
from streamnb.features._operator cimport Operator
from streamnb.labels._join cimport LabelJoin
from streamnb.records._events cimport Event, Events, Reading


@cython.final
cdef class SideInput:  # the way in for one table's rows, or one activity's events
    cdef Operator operator
    cdef Reading reading
    cdef Clock clock
    cdef bint is_table
    cdef str time_field

    # As the rule's. In a file, a row without a time comes before all others; elsewhere, after them.
    cdef bint split(self, Events events, Py_ssize_t row, Event event, double stamp, bint is_file) except -1


@cython.final
cdef class Rule:
    cdef object settings
    cdef Reading reading
    cdef Clock clock
    cdef Counts counts
    cdef Stages stages
    cdef LabelJoin labels  # None if it only scores
    cdef dict inputs       # by their purposes, such as "table:customer"
    cdef bint has_ids, has_times, has_label_times
    cdef Py_ssize_t spelled  # how many of the named cells must have a spelling
    cdef Py_ssize_t reasons  # of --explain
    cdef Event event, coming

    # `stamp` is the time that the source gives the record, or NaN. False if it is to be skipped.
    cdef bint split(self, Events events, Py_ssize_t row, Event event, Purpose purpose, double stamp) except -1
    # Have the processor fetch what a coming record will look up.
    cdef int expect(self, Events events, Py_ssize_t row) except -1
    # Raise now what taking the record would, as far as that can be known.
    cdef int check(self, Event event, Purpose purpose) except -1
    # False if timers used up the budget before the record's turn came. EventError means that the
    # record has changed nothing, the clock included.
    cdef bint take(self, Event event, Arrival arrival, Py_ssize_t* budget) except -1

    cdef int handle(self, Event event, Arrival arrival) except -1
    cdef int start(self, double now, double first) except -1
    cdef bint advance(self, double until, Py_ssize_t* budget) except -1
    cdef inline bint only_scores(self, Event event, Purpose purpose) noexcept
    cdef int check_keys(self, Event event) except -1


cdef Purpose purpose_named(str name) except *
