"""A few recent records of each class, for the dashboard's form. They are never stored."""

cimport cython
from libc.stdint cimport int64_t

from streamnb.model.slots._verdict cimport Outcome, Verdict
from streamnb.monitor._observers cimport ANY_RECORDS, Observer
from streamnb.records._cells cimport BLANK, value_of
from streamnb.records._events cimport Event

from collections import deque

cdef enum:
    MOST_CLASSES = 64
    KEPT = 7       # of each class
    SPACING = 256  # records between two that are kept of one class, as copying one costs more than learning it


@cython.final
cdef class ClassSamples:
    cdef readonly dict samples  # by class: (the probability that it was given, its features, its named cells)
    cdef dict due
    cdef int64_t records

    def __init__(self):
        self.samples, self.due = {}, {}

    cdef int offer(self, str label, double probability, Event event) except -1:
        self.records += 1
        if self.records < <int64_t>self.due.get(label, 0):
            return 0
        if label not in self.samples and len(self.samples) >= MOST_CLASSES:
            return 0
        named = [None if cell.kind == BLANK else value_of(&cell) for cell in event.named]
        kept = self.samples.setdefault(label, deque(maxlen=KEPT))
        kept.append((probability, dict(event.row().items()[:event.own]), named))
        if len(kept) == KEPT:
            self.due[label] = self.records + SPACING
        return 0


@cython.final
cdef class Examples(Observer):
    """A class goes by its labelled records or, until it has one, by those predicted to be of it."""

    cdef ClassSamples by_label, by_prediction

    def __init__(self):
        self.clear()

    def clear(self):
        self.by_label, self.by_prediction = ClassSamples(), ClassSamples()

    cdef int64_t patience(self) noexcept:
        return ANY_RECORDS

    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        if verdict.choice < 0:
            return 0
        return self.by_prediction.offer(verdict.labels[verdict.choice], verdict.probabilities[verdict.choice], event)

    cdef int labelled(self, Outcome outcome) except -1:
        return self.by_label.offer(outcome.label, outcome.given, outcome.event)

    def classes(self):
        return sorted(self.by_prediction.samples | self.by_label.samples)

    def typical(self, str label, key_fields):
        """The record whose probability was the median. Hold the pipeline's lock."""
        kept = self.by_label.samples.get(label) or self.by_prediction.samples.get(label)
        if not kept:
            return None
        _, features, named = sorted(kept, key=lambda sample: sample[0])[len(kept) // 2]
        return {name: value for name, value in zip(key_fields, named) if value is not None} | features
