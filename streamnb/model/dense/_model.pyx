"""Scores and learns orders, with the same result to the bit as `Statistics` gives for their records.

It holds no statistics of its own, only a map of the model's. It covers what nearly every record of a job with
history meets: two classes, a head that has settled, and no feature, class or category that is new.
"""

cimport cython
from cpython.object cimport PyTypeObject
from libc.math cimport INFINITY, isnan
from libc.string cimport memcpy

from streamnb.model._protocol cimport Memo
from streamnb.model.core._counts cimport normalise
from streamnb.model.core._vectors cimport aligned, vectorised
from streamnb.model.dense._orders cimport MOST_MEMBERS, Exact, exacts_of, hashes_of, memo_of, values_of, width_for
from streamnb.model.heads._calibration cimport to_errors
from streamnb.model.heads._corrections cimport SETTLED_STEPS
from streamnb.model.heads._evidence cimport Sightings, sight, sight_nothing
from streamnb.model.heads._network cimport Lanes
from streamnb.model.likelihoods._bins cimport MORE_BINS, LearnedBins
from streamnb.model.likelihoods._feature cimport CountedFeature

import numpy as np

cdef extern from *:
    """
    typedef int Counters __attribute__((vector_size(32), aligned(4), may_alias));
    #define NO_COUNTERS ((Counters){0})
    #define COUNT_AT_MOST(counters, left, right) ((counters) -= (left) <= (right))
    """
    ctypedef int Counters
    const Counters NO_COUNTERS
    void count_at_most "COUNT_AT_MOST"(Counters counters, Lanes left, Lanes right) nogil


cdef bint suits(Statistics model) noexcept:
    if type(model.head) is not Corrections or model.context.classes != 2 or model.schema.bag is not None:
        return False
    if model.clock.half_life or model.context.m >= 0 or model.classes.priors is not None:
        return False
    cdef Corrections head = <Corrections>model.head
    if model.calibration is not None or head.reviewed or head.network.steps <= SETTLED_STEPS:
        return False
    return head.evidence.size == len(head.members) <= MOST_MEMBERS


cdef vectorised place_each(
    Counters* positions, double* numbers, const float* values, const Lanes* edges, Py_ssize_t width
) noexcept nogil:
    """Eight members at once, each against all of its edges."""
    cdef Py_ssize_t i, k
    cdef Counters even, odd
    cdef Lanes value
    for i in range(width // 8):
        even, odd, value = NO_COUNTERS, NO_COUNTERS, (<const Lanes*>values)[i]
        for k in range(MORE_BINS // 2):
            count_at_most(even, edges[2 * k], value)
            count_at_most(odd, edges[2 * k + 1], value)
        positions[i], edges = even + odd, edges + MORE_BINS
    for i in range(width):
        numbers[i] = values[i]


cdef inline void map_counts(Member* member, CountedFeature feature) noexcept nogil:
    member.rows, member.totals = &feature.counts.cells[0, 0], &feature.seen.cells[0, 0]
    member.width = feature.counts.cells.shape[1]


cdef inline void map_cuts(Member* member, LearnedBins bins, float* edges) noexcept nogil:
    cdef Py_ssize_t k
    member.last = max(0, bins.values - 1)
    for k in range(MORE_BINS):
        edges[8 * k], member.cells[k] = bins.edges[k], bins.order[k] if k < bins.values else -1


cdef inline int count_number(
    LearnedBins bins, double x, int position, Py_ssize_t cell, Py_ssize_t c, double w
) except -1 nogil:
    bins.x, bins.position, bins.cell = x, position, cell
    return bins.take(c, w) if bins.discrete else bins.count_in(c, w, 1, 1)


@cython.final
cdef class DenseModel:
    """For a model that `suits`, as long as its head has the same members."""

    def __init__(self, Statistics model):
        self.model, self.head, self.size = model, model.head, len(model.head.members)
        cdef Py_ssize_t i, width = width_for(self.size)
        cdef unsigned char[::1] room = aligned(np.zeros(self.size * sizeof(Member), np.uint8))
        self.room, self.members, self.changes, self.recuts = room, <Member*>&room[0], -1, -1
        self.edges = aligned(np.full((width // 8, MORE_BINS, 8), INFINITY, np.float32))
        self.positions, self.numbers = np.zeros(width, np.intc), np.zeros(width)
        for i in range(self.size):
            self.members[i].feature, self.members[i].last = self.head.member(i), -1

    cdef void refresh(self) noexcept nogil:
        cdef Py_ssize_t i
        if self.changes != self.model.context.changes:
            self.changes = self.model.context.changes
            for i in range(self.size):
                map_counts(&self.members[i], <CountedFeature>self.members[i].feature)
                self.head.evidence.sightings.smoothing[i] = self.model.context.alpha
        if self.recuts != self.model.context.recuts:
            self.follow_cuts()

    cdef void follow_cuts(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef PyObject* feature
        for i in range(self.size):
            feature = self.members[i].feature
            if feature.ob_type == <PyTypeObject*>LearnedBins and (<LearnedBins>feature).recut > self.recuts:
                map_cuts(&self.members[i], <LearnedBins>feature, &self.edges[i // 8, 0, i % 8])
        self.recuts = self.model.context.recuts

    cdef void hold(self, const Order* order) noexcept nogil:
        cdef const Exact* exact
        cdef PyObject* feature
        cdef Py_ssize_t i
        self.head.gathered[0], self.head.recalled = -1, False  # it is no longer the general model's event
        if order.answer != NULL:
            self.head.entities.hold(hashes_of(order), order.entities)
        place_each(
            <Counters*>&self.positions[0], &self.numbers[0], values_of(order), <Lanes*>&self.edges[0, 0, 0], order.width
        )
        for i in range(order.exacts):
            exact = exacts_of(order) + i
            self.numbers[exact.member], feature = exact.number, self.members[exact.member].feature
            self.positions[exact.member] = (<LearnedBins>feature).exactly(exact.number, self.positions[exact.member])

    cdef void judge(self, const Order* order) noexcept nogil:
        """Leave the posterior in the model's scores."""
        cdef Sightings to = self.head.evidence.sightings
        cdef const float* values = values_of(order)
        cdef const int* positions = &self.positions[0]
        cdef const Member* member = self.members
        cdef int* picked = &self.head.network.picked[0]
        cdef Py_ssize_t* held = &self.head.held[0]
        cdef Py_ssize_t i, cell, gap = self.head.gap, first_code = 0, size = self.size
        for i in range(size):
            cell = -1
            if not isnan(values[i]):
                held[0], held = i, held + 1
                cell = <Py_ssize_t>values[i] if member.last < 0 else member.cells[positions[i]]
            if cell < 0:
                sight_nothing(&to, i)
                picked[i] = first_code + gap
            else:
                sight(&to, i, member.rows + cell * member.width, member.totals)
                to.positions[i], to.lasts[i] = positions[i], max(0, member.last)
                picked[i] = first_code + min(cell, gap - 1)
            member, first_code = member + 1, first_code + gap + 1
        self.head.size, self.model.judged = held - &self.head.held[0], 0
        self.model.scores.clear()
        self.model.classes.score_shares(self.model.scores)
        self.head.tilt(&self.model.scores.logs[0], self.head.respond())
        self.model.scores.settle()
        normalise(&self.model.scores.logs[0], 2)

    cdef void answer(self, const Order* order, Answer* answer) noexcept nogil:
        self.judge(order)
        memcpy(answer.probabilities, &self.model.scores.logs[0], sizeof(answer.probabilities))
        answer.events, answer.memo_size = self.model.events, self.head.snap()
        answer.memo = self.head.snapshot

    cdef int learn(self, const Order* order, bint is_scored) except -1 nogil:
        if order.w == 0:
            return 0
        self.head.take_memo(Memo(memo_of(order), order.memo_size))
        self.review(order, is_scored)
        self.model.events += 1
        self.model.context.changes += 1
        self.changes += 1
        self.model.classes.weights.cells[0, order.c] += order.w
        self.count(order)
        self.head.settle()
        if self.recuts != self.model.context.recuts:
            self.follow_cuts()
        return 0

    cdef int review(self, const Order* order, bint is_scored) except -1 nogil:
        cdef const double* weights = &self.model.classes.weights.cells[0, 0]
        cdef double w = order.w * self.head.scrutiny(weights[order.c] / (weights[0] + weights[1]))
        if w == 0:
            return 0
        if not is_scored:
            self.head.entities.hold(hashes_of(order), order.entities)
        if self.head.begin_review() or not is_scored:
            self.judge(order)
        self.head.end_review()
        to_errors(&self.model.scores.logs[0], 2, order.c, w)
        return self.head.adjust(&self.model.scores.logs[0], order.c, w)

    cdef int count(self, const Order* order) except -1 nogil:
        cdef const float* values = values_of(order)
        cdef const int* positions = &self.positions[0]
        cdef const double* numbers = &self.numbers[0]
        cdef const Member* member
        cdef Py_ssize_t* held = &self.head.held[0]
        cdef Py_ssize_t i, c = order.c, size = self.size
        cdef double w = order.w
        for i in range(size):
            if isnan(values[i]):
                continue
            member, held[0], held = self.members + i, i, held + 1
            if member.last >= 0:
                count_number(<LearnedBins>member.feature, numbers[i], positions[i], member.cells[positions[i]], c, w)
            else:
                member.totals[c] += w
                member.rows[<Py_ssize_t>values[i] * member.width + c] += w
        self.head.size = held - &self.head.held[0]
        return 0
