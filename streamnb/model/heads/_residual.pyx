"""Naive Bayes, and then what it gets wrong, learned by AdaGrad on the log loss: a gain for each
feature's log likelihood, a correction for each of its cells, and one for each pair of cells of the
few features that have a seat. Seats go to those that have lately helped most, so the cost is
linear in the features.
"""

from libc.math cimport INFINITY, sqrtf

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport Scores
from streamnb.model.core._vectors cimport (
    Floats, Out, add_scaled, dot, fill, lengthened, prefetch_object, rearranged, take_logs, total_of,
    triangle, uniform, vectorised,
)
from streamnb.model.dependence._dependence cimport LEAST_LIKELIHOOD, CodedDependence, Dependence
from streamnb.model.heads._calibration cimport descend
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature, Terms, Weight

import numpy as np

from streamnb.model.limits import MAX_PAIR_COUNTS

cdef enum:
    MAX_CORRECTED = 1024  # features
    CORRECTED_CODES = 32
    SEATS = 8
    LONGEST_SESSION = 4096  # reviews between changes of seat

cdef double FIRST_GAIN = 0.1
cdef double GAIN_STEP = 0.03
cdef double SINGLE_STEP = 0.012
cdef double PAIR_STEP = 0.007
cdef double TRUST_STEP = 0.05
cdef double SEAT_MARGIN = 1.2  # the merit that takes a seat, over that of its holder


cdef vectorised correct(Floats cell, const double* errors, Py_ssize_t classes, float step, Out gradients) noexcept:
    """A cell holds a correction and its energy for each class. It adds to each one's gradient of its trust."""
    cdef Py_ssize_t c
    cdef float error, energy
    for c in range(classes):
        gradients[c] += errors[c] * cell[2 * c]
        error = max(-1e15, min(1e15, errors[c]))
        energy = cell[2 * c + 1] + error * error
        cell[2 * c] -= step * error / sqrtf(energy + <float>0.1)
        cell[2 * c + 1] = min(energy, <float>1e30)


cdef inline void trust(Weight* weight, double gradient, double step) noexcept:
    """Corrections that have only fitted noise do not help later events, and so lose their say."""
    descend(weight, gradient, step)
    weight.value = max(0, weight.value)


cdef vectorised add_corrections(Out sums, const float* cell, Py_ssize_t classes, double factor) noexcept:
    cdef Py_ssize_t c
    for c in range(classes):
        sums[c] += factor * cell[2 * c]


cdef inline void pool(float* target, const float* source, Py_ssize_t classes) noexcept nogil:
    """Average two cells by their energy."""
    cdef Py_ssize_t c
    for c in range(0, 2 * classes, 2):
        target[c + 1] += source[c + 1]
        if target[c + 1] > 0:
            target[c] += (source[c] - target[c]) * source[c + 1] / target[c + 1]


cdef inline void halve(float* target, float* source, Py_ssize_t classes) noexcept nogil:
    """Two cells go on from the corrections of one."""
    cdef Py_ssize_t c
    for c in range(0, 2 * classes, 2):
        source[c + 1] /= 2
        target[c], target[c + 1] = source[c], source[c + 1]


cdef class ResidualCorrections(Head):
    def __init__(self, ModelContext context):
        CodedDependence.__init__(self, context, MAX_CORRECTED, CORRECTED_CODES)
        self.gains, self.merits = np.zeros((0, 2)), np.zeros(0)
        self.singles = np.zeros((0, CORRECTED_CODES, 0), np.float32)
        self.seats = np.full(SEATS, -1, np.int64)
        self.pairs = np.zeros((triangle(SEATS, 0), CORRECTED_CODES, CORRECTED_CODES, 0), np.float32)
        self.single_trust = self.pair_trust = Weight(1, 0)
        self.arrange([])

    cdef bint make_room(self, Feature feature) except -1:
        cdef Py_ssize_t new = len(self.members)
        if new == self.merits.shape[0]:
            self.allocate(2 * new + 8)
        self.gains[new, 0] = FIRST_GAIN
        if new < self.seats.shape[0]:
            self.seats[new] = new
        return CodedDependence.make_room(self, feature)

    cdef int allocate(self, Py_ssize_t members) except -1:
        self.gains, self.merits = lengthened(self.gains, members), lengthened(self.merits, members)
        self.singles = lengthened(self.singles, members)
        self.naive, self.parts = np.zeros((2, (members + 1) * self.context.width))
        return 0

    cdef int arrange(self, keep) except -1:
        """More classes leave room for fewer seats."""
        cdef Py_ssize_t seats = self.seats.shape[0], width = 2 * self.context.width
        while triangle(seats, 0) * CORRECTED_CODES * CORRECTED_CODES * width > MAX_PAIR_COUNTS // 4:
            seats -= 1
        columns = [2 * c + part for c in keep for part in (0, 1)]
        self.seats = lengthened(self.seats, seats)
        self.pairs = rearranged(np.asarray(self.pairs)[:triangle(seats, 0)], columns, width)
        self.singles = rearranged(self.singles, columns, width)
        return self.allocate(self.merits.shape[0])

    cdef inline Py_ssize_t seated(self) noexcept nogil:
        return min(self.seats.shape[0], self.member_count())

    cdef inline float* pair(self, Py_ssize_t later, Py_ssize_t earlier) noexcept:
        """The cell of two seats, for the event held."""
        return &self.pairs[
            triangle(later, earlier), self.codes[self.seats[earlier]], self.codes[self.seats[later]], 0
        ]

    cdef void prepare(self) noexcept:
        cdef Py_ssize_t i, classes = self.context.classes
        cdef double* naive = &self.naive[0]
        for i in range(self.size):
            prefetch_object(&self.singles[self.held[i], self.codes[self.held[i]], 0], classes // 8 + 1)
            if not (<CountedFeature>self.members[self.held[i]]).likelihoods(naive + i * classes):
                fill(naive + i * classes, classes, 1)
        for i in range(self.size * classes):
            naive[i] = max(naive[i], LEAST_LIKELIHOOD)
        take_logs(naive, self.size * classes)

    cdef int score(self, Scores scores) except -1:
        """The cells are fetched from memory while the logarithms are taken."""
        cdef const float* pairs[SEATS * SEATS]
        cdef Py_ssize_t i, j, member, count = 0, classes = self.context.classes
        cdef double* logs = &scores.logs[0]
        self.encode()
        if self.size:
            for j in range(self.seated()):
                for i in range(j):
                    pairs[count], count = self.pair(j, i), count + 1
                    prefetch_object(pairs[count - 1], classes // 8 + 1)
        self.prepare()
        for i in range(self.size):
            member = self.held[i]
            add_scaled(logs, &self.naive[i * classes], classes, self.gains[member, 0])
            add_corrections(logs, &self.singles[member, self.codes[member], 0], classes, self.single_trust.value)
        for i in range(count):
            add_corrections(logs, pairs[i], classes, self.pair_trust.value)
        return 0

    cdef int itemise(self, Terms terms) except -1:
        """Each of a pair takes half of its correction."""
        cdef Py_ssize_t i, j, member, classes = self.context.classes
        cdef const float* own
        cdef double* parts = &self.parts[0]
        cdef double half = self.pair_trust.value / 2
        self.encode()
        self.prepare()
        fill(parts, (len(self.members) + 1) * classes, 0)
        for i in range(self.size):
            member = self.held[i]
            add_scaled(parts + member * classes, &self.naive[i * classes], classes, self.gains[member, 0])
            own = &self.singles[member, self.codes[member], 0]
            add_corrections(parts + member * classes, own, classes, self.single_trust.value)
        for j in range(self.seated()):
            for i in range(j):
                add_corrections(parts + self.seats[i] * classes, self.pair(j, i), classes, half)
                add_corrections(parts + self.seats[j] * classes, self.pair(j, i), classes, half)
        return self.share_out(terms, parts)

    cdef double review_chance(self, double share) noexcept nogil:
        """A class that far outnumbers the rest is sampled."""
        return min(1, max(0.1, 10 * (1 - share)))

    cdef double scrutiny(self, double share) noexcept nogil:
        cdef double chance = self.review_chance(share)
        return 1 if chance >= 1 else (uniform(&self.seed) < chance) / chance

    cdef int review(self, const double* errors, Py_ssize_t c, double w, double share) except -1:
        cdef Py_ssize_t i, j, member, classes = self.context.classes
        cdef const double* own
        cdef double stake = w / max(share, 1e-4), favour
        cdef double* gradients = &self.parts[0]
        fill(gradients, classes, 0)
        for i in range(self.size):
            member = self.held[i]
            own = &self.naive[i * classes]
            favour = own[c] - total_of(own, classes) / classes
            self.merits[member] += stake * favour * self.gains[member, 0]
            descend(<Weight*>&self.gains[member, 0], dot(errors, own, classes), GAIN_STEP)
            correct(&self.singles[member, self.codes[member], 0], errors, classes, SINGLE_STEP, gradients)
        trust(&self.single_trust, total_of(gradients, classes), TRUST_STEP)
        fill(gradients, classes, 0)
        if self.size:
            for j in range(self.seated()):
                for i in range(j):
                    correct(self.pair(j, i), errors, classes, PAIR_STEP, gradients)
        trust(&self.pair_trust, total_of(gradients, classes), TRUST_STEP)
        self.reviewed += 1
        if self.reviewed >= self.next_session:
            self.next_session = self.reviewed + min(16 + self.reviewed // 16, LONGEST_SESSION)
            self.reseat()
        return 0

    cdef int reseat(self) except -1:
        """The best member without a seat takes that of the worst, if it is clearly better."""
        cdef Py_ssize_t other, seats = self.seated()
        merits, seated = np.asarray(self.merits)[:len(self.members)], np.asarray(self.seats)[:seats]
        if seats < len(merits):
            standing = merits.copy()
            standing[seated] = -INFINITY
            best, seat = standing.argmax(), merits[seated].argmin()
            if merits[best] > SEAT_MARGIN * max(0, merits[seated[seat]]):
                seated[seat] = best
                for other in range(seats):
                    if other != seat:
                        self.pairs[triangle(max(seat, other), min(seat, other)), :, :, :] = 0
        merits *= 0.9
        return 0

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        return self.settle()

    cdef void split(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept nogil:
        self.follow(member, source, target, False)

    cdef void join(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept nogil:
        self.follow(member, source, target, True)

    cdef void follow(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, bint joining
    ) noexcept nogil:
        cdef Py_ssize_t i, j, code, row
        self.pass_on(&self.singles[member, source, 0], &self.singles[member, target, 0], joining)
        for j in range(self.seated()):
            for i in range(j):
                row = triangle(j, i)
                if self.seats[i] == member:
                    for code in range(CORRECTED_CODES):
                        self.pass_on(
                            &self.pairs[row, source, code, 0], &self.pairs[row, target, code, 0], joining
                        )
                if self.seats[j] == member:
                    for code in range(CORRECTED_CODES):
                        self.pass_on(
                            &self.pairs[row, code, source, 0], &self.pairs[row, code, target, 0], joining
                        )

    cdef inline void pass_on(self, float* source, float* target, bint joining) noexcept nogil:
        if joining:
            pool(target, source, self.context.classes)
        else:
            halve(target, source, self.context.classes)

    cdef dict export(self):
        cdef Py_ssize_t members = len(self.members), columns = 2 * self.context.classes
        return Dependence.export(self) | {
            "gains": np.array(self.gains)[:members], "merits": np.array(self.merits)[:members],
            "singles": np.asarray(self.singles)[:members, :, :columns].copy(),
            "pairs": np.asarray(self.pairs)[:triangle(self.seated(), 0), :, :, :columns].copy(),
            "seats": np.array(self.seats), "reviewed": self.reviewed,
            "next_session": self.next_session, "seed": self.seed,
            "trust": [self.single_trust, self.pair_trust],
        }

    cdef int restore(self, dict state, dict features) except -1:
        Dependence.restore(self, state, features)
        self.gains, self.merits = np.array(state["gains"]), np.array(state["merits"])
        self.singles, self.seats = np.array(state["singles"]), np.array(state["seats"])
        self.pairs = lengthened(state["pairs"], triangle(self.seats.shape[0], 0))
        self.reviewed, self.next_session = state["reviewed"], state["next_session"]
        self.seed, (self.single_trust, self.pair_trust) = state["seed"], state["trust"]
        return self.arrange(range(self.context.classes))

    cdef dict arcs(self):
        """Each seated member points to the better one with which its corrections weigh most."""
        cells = np.asarray(self.pairs)
        weights = (cells[..., ::2] ** 2 * cells[..., 1::2]).sum((1, 2, 3))
        order = np.argsort(-np.asarray(self.merits)[np.asarray(self.seats)[:self.seated()]]).tolist()
        names, arcs = [(<Feature>self.members[m]).name for m in self.seats[:self.seated()]], {}
        for rank, seat in enumerate(order[1:], 1):
            ties = [weights[triangle(max(seat, other), min(seat, other))] for other in order[:rank]]
            if max(ties) > 0:
                arcs[names[seat]] = names[order[np.argmax(ties)]]
        return arcs
