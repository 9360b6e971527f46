"""Notes how each record of a window turned out, and keeps the features of a sample."""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.vector cimport vector

from streamnb.model.slots._verdict cimport Outcome, Verdict
from streamnb.monitor._observers cimport ANY_RECORDS, Observer
from streamnb.records._cells cimport mixed
from streamnb.records._events cimport Event

from collections import Counter

import numpy as np

cdef enum:
    STRATA = 10  # of the sample: one for each label, and the last for all later ones
    STRATUM_RECORDS = 2000
    STRATUM_CELLS = 200_000  # wide records are sampled more thinly
    FEWEST_RECORDS = 50


cdef packed struct Case:
    int64_t place
    double time, score, given, weight, stake
    double due  # from when counting it favours no class
    int32_t lane, label, prediction, decision
    char prompt  # its label was known as soon as it was scored
    char corrects

CASE = np.dtype([
    ("place", "i8"), ("time", "f8"), ("score", "f8"), ("given", "f8"), ("weight", "f8"),
    ("stake", "f8"), ("due", "f8"), ("lane", "i4"), ("label", "i4"), ("prediction", "i4"),
    ("decision", "i4"), ("prompt", "?"), ("corrects", "?"),
])


cdef int32_t number(dict numbers, str name) except -1:
    found = numbers.get(name)
    if found is None:
        found = numbers[name] = len(numbers)
    return found


@cython.final
cdef class Recorder(Observer):
    """`labels` and `lanes` number their names. Recorders that share them can be compared."""

    cdef double since, until
    cdef public bint defaults  # there is a --default-label
    cdef public bint dated  # a label's time is in the data, and not made by --label-delay
    cdef dict labels, lanes
    cdef readonly dict decisions  # numbers their names
    cdef readonly object decided, resolved  # by decision: its records; those that got a label
    cdef vector[Case] cases
    cdef vector[double] all_scores  # in the window, with a label or not
    cdef bint correcting
    cdef readonly bint timed
    cdef readonly double first, last  # the times of all records, in the window or not
    cdef readonly double start, end   # of those that have a score
    cdef readonly double horizon      # the last time in the data, be it a label's
    # In the window: all records; those before any class was known; with a label; with the default.
    cdef readonly int64_t seen, unscored, settled, defaulted
    cdef readonly int64_t repeats  # in the window too, but not among those: their id had come before
    cdef uint64_t met[STRATA]
    cdef Py_ssize_t room
    cdef list strata

    def __init__(self, double since, double until, dict labels, dict lanes):
        self.since, self.until, self.labels, self.lanes = since, until, labels, lanes
        self.first, self.last, self.room = INFINITY, -INFINITY, STRATUM_RECORDS
        self.start, self.end, self.horizon = INFINITY, -INFINITY, -INFINITY
        self.decisions, self.decided, self.resolved = {}, Counter(), Counter()
        self.strata = [[] for _ in range(STRATA)]

    cdef int64_t patience(self) noexcept:
        return ANY_RECORDS

    cdef bint reads_history(self) noexcept:
        return True

    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        cdef double time = verdict.time if isnan(event.t) else event.t
        if not isnan(event.t):
            self.timed, self.first, self.last = True, min(self.first, time), max(self.last, time)
            self.horizon = max(self.horizon, time)
        if not self.since <= time < self.until:
            return 0
        if verdict.repeat:
            self.repeats += 1
            return 0
        self.seen += 1
        if verdict.choice < 0:
            self.unscored += 1
            return 0
        self.start, self.end = min(self.start, time), max(self.end, time)
        self.all_scores.push_back(verdict.score)
        if verdict.decision is not None:
            self.decided[verdict.decision] += 1
        return 0

    cdef int retracted(self, Outcome outcome) except -1:
        self.correcting = True
        return 0

    cdef int labelled(self, Outcome o) except -1:
        cdef Case case
        case.corrects, self.correcting = self.correcting, False
        case.time = o.scored_at if isnan(o.event.t) else o.event.t
        if self.dated and not o.defaulted:
            self.horizon = max(self.horizon, o.known_at)
        if not self.since <= case.time < self.until:
            return 0
        self.settled += not case.corrects
        self.defaulted += o.defaulted
        if o.decision is not None and not case.corrects:
            self.resolved[o.decision] += 1
        if o.prediction is None or not o.w:
            return 0
        case.due, case.stake = o.due if self.defaults else o.time, o.stake
        case.decision = -1 if o.decision is None else number(self.decisions, o.decision)
        case.lane, case.place = number(self.lanes, o.lane), o.place
        case.label, case.prediction = number(self.labels, o.label), number(self.labels, o.prediction)
        case.score, case.given, case.weight, case.prompt = o.score, o.given, o.w, o.known_at <= o.scored_at
        self.cases.push_back(case)
        return 0 if case.corrects else self.offer(min(case.label, STRATA - 1), o.event)

    cdef int offer(self, Py_ssize_t stratum, Event event) except -1:
        """Reservoir sampling, with draws that are the same in every run."""
        cdef list kept = self.strata[stratum]
        self.met[stratum] += 1
        self.room = min(self.room, max(FEWEST_RECORDS, STRATUM_CELLS // <Py_ssize_t>(event.cells.size() + 1)))
        cdef Py_ssize_t slot = mixed(self.cases.size()) % self.met[stratum]
        if len(kept) < self.room:
            slot = len(kept)
            kept.append(None)
        if slot < len(kept):
            kept[slot] = self.cases.size() - 1, dict(event.row().items())
        return 0

    def table(self):
        """A row for each label that was used, in that order. It empties the recorder."""
        cdef vector[Case] cases
        cases.swap(self.cases)
        return np.frombuffer((<char*>cases.data())[:cases.size() * sizeof(Case)], CASE)

    def scores(self):
        return np.frombuffer((<char*>self.all_scores.data())[:8 * self.all_scores.size()])

    def sample(self):
        """Pairs of a row of the table and its features."""
        return [pair for kept in self.strata for pair in kept]
