"""The sums behind a run's metrics: over all its labels, and period by period."""

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from streamnb.model.slots._verdict cimport SCORE_BINS, Outcome, Verdict, score_bin
from streamnb.monitor._observers cimport ANY_RECORDS, Observer
from streamnb.records._cells cimport is_same
from streamnb.records._events cimport Event

import numpy as np


cdef enum:
    RECENT = 1000
    HISTORY_POINTS = 240
    FEW = 4  # the first labels, and their cells, are found without a look-up
    PERIODS = 120
    LONGEST_PERIOD = 100_000  # records. From then on, the oldest periods are dropped

WINDOW = RECENT
cdef double LEAST_PROBABILITY = 1e-6  # for log loss


cdef struct Case:
    uint32_t label, prediction
    double given, score, w


@cython.final
cdef class MetricSums(Observer):
    """An outcome is (label, prediction, the label's probability, the positive's, weight)."""

    cdef readonly str positive
    cdef readonly dict numbers  # of the labels
    cdef list names
    cdef unordered_map[uint64_t, double] cells
    cdef double* first_cells[FEW * FEW]
    cdef public double loss
    cdef public int64_t count
    cdef public int64_t records, labels  # that were scored; and of those, settled
    cdef double[:, ::1] weights  # of negatives and of positives, by the positive class's score
    cdef vector[Case] ring
    cdef size_t oldest
    cdef Py_ssize_t corrected  # where in the ring a retracted outcome was; -1 if not; -2 if none
    cdef public list history   # [records, recent accuracy, recent baseline]
    cdef int64_t due

    def __init__(self, str positive):
        self.positive, self.numbers, self.names, self.history = positive, {}, [], []
        self.weights, self.corrected = np.zeros((2, SCORE_BINS if positive else 0)), -2
        if positive:
            self.number(positive)

    cdef Py_ssize_t number(self, str label) except -1:
        cdef Py_ssize_t i
        for i in range(min(<Py_ssize_t>FEW, len(self.names))):
            if is_same(<str>self.names[i], label):
                return i
        found = self.numbers.get(label)
        if found is None:
            found = self.numbers[label] = len(self.names)
            self.names.append(label)
        return found

    cdef inline double* cell(self, uint32_t label, uint32_t prediction) noexcept:
        if label >= FEW or prediction >= FEW:
            return &self.cells[<uint64_t>label << 32 | prediction]
        if self.first_cells[label * FEW + prediction] == NULL:
            self.first_cells[label * FEW + prediction] = &self.cells[<uint64_t>label << 32 | prediction]
        return self.first_cells[label * FEW + prediction]

    cdef inline void sum_up(self, Case case, double sign) noexcept:
        self.cell(case.label, case.prediction)[0] += sign * case.w
        self.loss -= sign * case.w * log(max(case.given, LEAST_PROBABILITY))
        if self.positive:
            self.weights[<int>(case.label == 0), score_bin(case.score)] += sign * case.w

    cdef inline void remember(self, Case case) noexcept:
        if self.ring.size() < RECENT:
            self.ring.push_back(case)
        else:
            self.ring[self.oldest], self.oldest = case, (self.oldest + 1) % RECENT

    cdef inline int take(self, Case case) except -1:
        self.sum_up(case, 1)
        if self.corrected > -2:
            if self.corrected >= 0:
                self.ring[self.corrected] = case
            self.corrected = -2
            return 0
        self.remember(case)
        self.count += 1
        return self.add_to_history() if self.count >= self.due else 0

    cdef int64_t patience(self) noexcept:
        return ANY_RECORDS

    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        self.records += not verdict.repeat
        return 0

    cdef int labelled(self, Outcome o) except -1:
        self.labels += 1
        if o.prediction is None or not o.w:
            return 0
        return self.take(Case(self.number(o.label), self.number(o.prediction), o.given, o.score, o.w))

    cdef int retracted(self, Outcome o) except -1:
        self.labels -= 1
        if o.prediction is None or not o.w:
            return 0
        cdef Case case = Case(self.number(o.label), self.number(o.prediction), o.given, o.score, o.w), other
        cdef size_t i
        self.sum_up(case, -1)
        self.corrected = -1
        for i in range(self.ring.size()):
            other = self.ring[(self.oldest + i) % RECENT]
            if (other.label, other.prediction, other.given, other.score, other.w) == (
                case.label, case.prediction, case.given, case.score, case.w
            ):
                self.corrected = (self.oldest + i) % RECENT
                break
        return 0

    cdef int add_to_history(self) except -1:
        cdef int64_t last = self.history[len(self.history) - 1][0] if self.history else 0
        self.due = last + max(10, last // (HISTORY_POINTS // 4))
        if self.count < self.due:
            return 0
        cdef vector[double] actual = vector[double](len(self.names))
        cdef double total = 0, right = 0, most = 0
        cdef Case case
        for case in self.ring:
            actual[case.label] += case.w
            total, most = total + case.w, max(most, actual[case.label])
            right += case.w * (case.label == case.prediction)
        self.history = [*self.history, [self.count, right / total, most / total]]
        if len(self.history) > HISTORY_POINTS:
            self.history = self.history[::2]
        return 0

    def add(self, outcomes):
        for label, prediction, given, score, w in outcomes:
            self.take(Case(self.number(label), self.number(prediction), given, score, w))

    def restore(self, confusion, recent):
        for label, prediction, weight in confusion:
            self.cell(self.number(label), self.number(prediction))[0] = weight
        for label, prediction, given, score, w in recent:
            self.remember(Case(self.number(label), self.number(prediction), given, score, w))

    @property
    def scores(self):
        return np.asarray(self.weights)

    def rename(self, str label, str name):
        if label in self.numbers:
            self.numbers[name] = self.numbers.pop(label)
            self.names[self.numbers[name]] = name

    def confusion(self):
        """[label, prediction, weight], in order."""
        cdef dict cells = self.cells
        return sorted([[self.names[k >> 32], self.names[k & 0xFFFFFFFF], w] for k, w in cells.items()])

    def recent(self):
        cdef vector[Case] ring = self.ring  # another thread may run while the lists are made
        cdef size_t i, oldest = self.oldest
        cdef Case case
        cases = []
        for i in range(ring.size()):
            case = ring[(oldest + i) % RECENT]
            cases.append(
                [self.names[case.label], self.names[case.prediction], case.given, case.score, case.w]
            )
        return cases


cdef struct Period:
    int64_t records  # at its end, counted as the detector does
    double time
    int64_t scored, flagged, labelled, right, positives, predicted, found


@cython.final
cdef class Trend(Observer):
    """How the run has gone, for the dashboard's timeline."""

    cdef str positive
    cdef list labels  # of the last verdict
    cdef Py_ssize_t positive_place
    cdef vector[Period] periods
    cdef Period last
    cdef int64_t length, due, scored_count, labelled_count
    cdef readonly double flagged_share, label_delay  # of about 10,000 records, and 1,000 labels

    def __init__(self, str positive, stored=None):
        self.positive, self.length, self.due = positive, 50, 50
        if stored:
            self.periods, self.last = stored["periods"], stored["last"]
            self.length, self.due, self.scored_count, self.labelled_count = stored["counts"]
            self.flagged_share, self.label_delay = stored["means"]

    def export(self):
        return {
            "periods": self.periods,
            "last": self.last,
            "counts": [self.length, self.due, self.scored_count, self.labelled_count],
            "means": [self.flagged_share, self.label_delay],
        }

    def points(self):
        cdef vector[Period] periods = self.periods
        return periods

    cdef int64_t patience(self) noexcept:
        return ANY_RECORDS

    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        self.last.time = verdict.time
        if verdict.choice < 0:
            self.step()
            return 0
        if verdict.labels is not self.labels:
            self.labels = verdict.labels
            self.positive_place = self.labels.index(self.positive) if self.positive in self.labels else -2
        cdef int flagged = verdict.choice == self.positive_place
        self.scored_count += 1
        self.flagged_share += (flagged - self.flagged_share) / min(self.scored_count, 10_000)
        self.last.scored, self.last.flagged = self.last.scored + 1, self.last.flagged + flagged
        self.step()
        return 0

    cdef int rejected(self, str lane, int64_t place, double time, error) except -1:
        self.step()
        return 0

    cdef int labelled(self, Outcome outcome) except -1:
        cdef double delay = max(0, outcome.known_at - outcome.scored_at)
        if delay < INFINITY and not outcome.defaulted:
            self.labelled_count += 1
            self.label_delay += (delay - self.label_delay) / min(self.labelled_count, 1000)
        if outcome.prediction is None:
            return 0
        cdef bint right = is_same(outcome.prediction, outcome.label), actual, predicted
        self.last.labelled, self.last.right = self.last.labelled + 1, self.last.right + right
        if self.positive is not None:
            actual = is_same(outcome.label, self.positive)
            predicted = actual if right else is_same(outcome.prediction, self.positive)
            self.last.positives += actual
            self.last.predicted += predicted
            self.last.found += actual and predicted
        return 0

    cdef inline void step(self) noexcept:
        self.last.records += 1
        if self.last.records < self.due:
            return
        self.periods.push_back(self.last)
        self.last = Period(self.last.records, self.last.time, 0, 0, 0, 0, 0, 0, 0)
        if self.periods.size() == PERIODS and self.length >= LONGEST_PERIOD:
            self.periods.erase(self.periods.begin())
        elif self.periods.size() == PERIODS:
            self.coarsen()
        self.due = self.last.records + self.length

    cdef void coarsen(self) noexcept:
        cdef Py_ssize_t i
        cdef Period a, b
        for i in range(PERIODS // 2):
            a, b = self.periods[2 * i], self.periods[2 * i + 1]
            self.periods[i] = Period(
                b.records, b.time, a.scored + b.scored, a.flagged + b.flagged, a.labelled + b.labelled,
                a.right + b.right, a.positives + b.positives, a.predicted + b.predicted, a.found + b.found,
            )
        self.periods.resize(PERIODS // 2)
        self.length *= 2
