# What the event rule tells those that measure it. They change nothing that it does.

from libc.stdint cimport int64_t

from streamnb.model.slots._verdict cimport Outcome, Verdict
from streamnb.records._events cimport Event

cdef enum:
    ANY_RECORDS = 1 << 30  # as its patience


cdef class Observer:
    # The first `own` of the event's cells came with the record. History added the others.
    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1
    cdef int labelled(self, Outcome outcome) except -1
    # The outcome is to be taken back. `labelled` follows, with the label that replaces it.
    cdef int retracted(self, Outcome outcome) except -1
    cdef int rejected(self, str lane, int64_t place, double time, error) except -1
    # How many more scored records it may be told of late, when the other stages have moved on. The order holds.
    cdef int64_t patience(self) noexcept
    # Whether it then needs more of an event's cells than its own.
    cdef bint reads_history(self) noexcept
