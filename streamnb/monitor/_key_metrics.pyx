"""Tells each key how well its records have been predicted."""

cimport cython

from streamnb.model.keyed._keys cimport Keys
from streamnb.model.slots._verdict cimport Outcome
from streamnb.monitor._observers cimport Observer


@cython.final
cdef class KeyMetrics(Observer):
    cdef Keys keys

    def __init__(self, Keys keys):
        self.keys = keys

    cdef int measure(self, Outcome outcome, double w) except -1:
        if outcome.prediction is None or not w or outcome.event.named.empty():
            return 0
        return self.keys.measure(outcome.event.named.data(), w, outcome.label == outcome.prediction, outcome.given)

    cdef int labelled(self, Outcome outcome) except -1:
        return self.measure(outcome, outcome.w)

    cdef int retracted(self, Outcome outcome) except -1:
        return self.measure(outcome, -outcome.w)
