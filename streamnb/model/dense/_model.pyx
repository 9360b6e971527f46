"""Scores and learns orders, with the same result to the bit as `Statistics` gives for their records.

It holds no statistics of its own, only a map of the model's. It covers what nearly every record of a job with
history meets: two classes, a head that has settled, and no feature, class or category that is new.
"""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.string cimport memcpy

from streamnb.model._protocol cimport Memo
from streamnb.model.core._counts cimport normalise
from streamnb.model.core._vectors cimport aligned, vectorised
from streamnb.model.dense._orders cimport MOST_MEMBERS, Exact, exacts_of, hashes_of, memo_of, values_of, width_for
from streamnb.model.heads._calibration cimport to_errors
from streamnb.model.heads._corrections cimport SETTLED_STEPS, is_seasoned
from streamnb.model.heads._network cimport Lanes
from streamnb.model.likelihoods._bins cimport MORE_BINS, LearnedBins
from streamnb.model.likelihoods._feature cimport CountedFeature

import numpy as np

cdef extern from *:
    """
    typedef int Counters __attribute__((vector_size(32), aligned(4), may_alias));
    #define NO_COUNTERS ((Counters){0})
    #define COUNT_REACHED(counters, values, edges) ((counters) -= (values) >= (edges))
    #define OR_IF_GAP(counters, values, bits) ((counters) | (((values) != (values)) & (bits)))
    """
    ctypedef int Counters
    const Counters NO_COUNTERS
    void count_reached "COUNT_REACHED"(Counters counters, Lanes values, Lanes edges) nogil
    Counters or_if_gap "OR_IF_GAP"(Counters counters, Lanes values, int bits) nogil


cdef bint suits(Statistics model) noexcept:
    if type(model.head) is not Corrections or not model.context.classes == model.context.width == 2:
        return False
    if model.clock.half_life or model.context.m >= 0 or model.classes.priors is not None:
        return False
    cdef Corrections head = <Corrections>model.head
    if model.calibration is not None or model.schema.bag is not None or head.reviewed:
        return False
    return head.network.steps > SETTLED_STEPS and head.evidence.size == len(head.members) <= MOST_MEMBERS


cdef vectorised place_each(
    Counters* positions, const Lanes* values, const Lanes* edges, Py_ssize_t size
) noexcept nogil:
    """Eight members at once, each against all of its edges. A gap gets the last place of all."""
    cdef Py_ssize_t i, k
    cdef Counters even, odd
    for i in range(size):
        even, odd = NO_COUNTERS, NO_COUNTERS
        for k in range(MORE_BINS // 2):
            count_reached(even, values[i], edges[2 * k])
            count_reached(odd, values[i], edges[2 * k + 1])
        positions[i], edges = or_if_gap(even + odd, values[i], CUT_PLACES - 1), edges + MORE_BINS


cdef inline void map_counts(Member* member, CountedFeature feature) noexcept nogil:
    member.rows, member.totals = <Pair*>&feature.counts.cells[0, 0], <Pair*>&feature.seen.cells[0, 0]


cdef inline void map_cuts(Member* member, LearnedBins bins, float* edges) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(MORE_BINS):
        edges[8 * k], member.cells[k] = bins.edges[k], bins.order[k] if k < bins.values else -1


cdef inline void hold_in(LearnedBins bins, double x, int position, Py_ssize_t cell) noexcept nogil:
    bins.x, bins.position, bins.cell = x, position, cell


@cython.final
cdef class DenseModel:
    """For a model that `suits`, as long as its head has the same members. The order held is in its evidence."""

    def __init__(self, Statistics model):
        self.model, self.head, self.size = model, model.head, len(model.head.members)
        cdef Py_ssize_t i
        cdef unsigned char[::1] room = aligned(np.full(self.size * sizeof(Member), 255, np.uint8))
        self.room, self.members, self.changes, self.recuts = room, <Member*>&room[0], -1, -1
        self.edges = aligned(np.full((width_for(self.size) // 8, MORE_BINS, 8), INFINITY, np.float32))
        for i in range(self.size):
            self.members[i].feature = self.head.member(i)
            self.members[i].is_number = type(self.head.members[i]) is LearnedBins
        self.categories = np.array([i for i in range(self.size) if not self.members[i].is_number], np.intc)

    cdef void refresh(self) noexcept nogil:
        cdef Py_ssize_t i
        self.changes = self.model.context.changes
        for i in range(self.size):
            map_counts(&self.members[i], <CountedFeature>self.members[i].feature)
            self.head.evidence.smoothing[i] = self.model.context.alpha
        self.follow_cuts()

    cdef void follow_cuts(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef PyObject* feature
        for i in range(self.size):
            feature = self.members[i].feature
            if self.members[i].is_number:
                self.head.evidence.lasts[i] = (<LearnedBins>feature).values - 1
                if (<LearnedBins>feature).recut > self.recuts:
                    map_cuts(&self.members[i], <LearnedBins>feature, &self.edges[i // 8, 0, i % 8])
        self.recuts = self.model.context.recuts

    cdef void hold(self, const Order* order) noexcept nogil:
        cdef const float* values = values_of(order)
        cdef const Member* members = self.members
        cdef const Exact* exact
        cdef int* positions = self.head.evidence.positions
        cdef int* cells = self.head.evidence.cells
        cdef Py_ssize_t i, size = self.size
        self.head.gathered[0], self.head.recalled = -1, False  # it is no longer the general model's event
        if order.answer != NULL:
            self.head.entities.hold(hashes_of(order), order.entities)
        place_each(<Counters*>positions, <const Lanes*>values, <Lanes*>&self.edges[0, 0, 0], order.width // 8)
        for i in range(order.exacts):
            exact = exacts_of(order) + i
            positions[exact.member] = (<LearnedBins>members[exact.member].feature).exactly(
                exact.number, positions[exact.member]
            )
        for i in range(size):
            cells[i] = members[i].cells[positions[i]]
        for i in range(self.categories.shape[0]):
            positions[self.categories[i]] = 0
            if not isnan(values[self.categories[i]]):
                cells[self.categories[i]] = <int>values[self.categories[i]]

    cdef void gather(self, const Order* order, Py_ssize_t most) noexcept nogil:
        """Tell the head the first so many of the members that the order has."""
        cdef Py_ssize_t i = 0, size = 0
        while i < self.size and size < most:
            self.head.held[size] = i
            i, size = i + 1, size + (not isnan(values_of(order)[i]))
        self.head.size = size

    cdef void judge(self, const Order* order) noexcept nogil:
        """Leave the posterior in the model's scores."""
        cdef const Member* members = self.members
        cdef const int* cells = self.head.evidence.cells
        cdef Pair* counts = self.head.evidence.counts
        cdef Pair* seen = self.head.evidence.seen
        cdef Py_ssize_t i, size = self.size
        for i in range(size):
            counts[i], seen[i] = members[i].rows[max(0, cells[i])], members[i].totals[0]
        self.gather(order, 1 if is_seasoned(self.head) else size)
        self.model.judged = 0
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
        if self.head.unsettled:
            self.gather(order, self.size)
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
        cdef const int* cells = self.head.evidence.cells
        cdef const Member* member = self.members
        cdef Py_ssize_t i, c = order.c, size = self.size
        cdef double chance, w = order.w
        for i in range(size):
            if member.is_number and cells[i] >= 0 and not (<LearnedBins>member.feature).discrete:
                chance = (<LearnedBins>member.feature).count_in(cells[i], c, w, 1, 1)
                if chance >= 0:
                    self.sample(order, i, chance)
            elif member.is_number and not isnan(values_of(order)[i]):
                self.sample(order, i, -1)
            elif cells[i] >= 0:
                (<double*>member.totals)[c] += w
                (<double*>&member.rows[cells[i]])[c] += w
            member += 1
        return 0

    cdef int sample(self, const Order* order, Py_ssize_t i, double chance) except -1 nogil:
        """Offer a member the number itself. Without a chance, it has yet to count it too."""
        cdef PyObject* feature = self.members[i].feature
        cdef double x = values_of(order)[i]
        cdef Py_ssize_t k
        for k in range(order.exacts):
            if exacts_of(order)[k].member == i:
                x = exacts_of(order)[k].number
        hold_in(<LearnedBins>feature, x, self.head.evidence.positions[i], self.head.evidence.cells[i])
        if chance < 0:
            return (<LearnedBins>feature).take(order.c, order.w)
        return (<LearnedBins>feature).offer(order.c, order.w, chance)
