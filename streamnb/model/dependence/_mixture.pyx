"""Each class is a mixture of naive components. An event goes to the component of its class that fits
it best, and starts a new one if the model misjudged it. A component is a weight, Welford moments
for each number, and counts for each category, all shrunk toward those of its class.

Components are the columns of one table, so that scoring runs along rows. The derived rows of a
column are brought up to date when it learns, and now and then in turn; they are stored.
"""

cimport cython
from libc.math cimport INFINITY, M_PI, exp2, log
from libc.string cimport memcpy

from streamnb.model.core._context cimport DecayClock, ModelContext
from streamnb.model.core._counts cimport Scores, less
from streamnb.model.core._vectors cimport (
    Out, add_scaled, fill, lengthened, rearranged, take_exps, take_logs, total_of, vectorised,
)
from streamnb.model.dependence._dependence cimport LEAST_LIKELIHOOD, MAX_DEPENDENT, Dependence
from streamnb.model.likelihoods._categorical cimport Categorical
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature, Terms
from streamnb.model.likelihoods._gaussian cimport BASE, CENTRE, PRECISION, Gaussian

import numpy as np

cdef enum:
    CLASS_COMPONENTS = 48
    MAX_COMPONENTS = 2048  # past these, a new class gets just one
    MIXED_VALUES = 32      # of a category; later ones are scored naively
    FACTORS = 8            # of categories, that are multiplied before a logarithm is taken

cdef double SURPRISE = 0.25       # an event starts a component if the other classes got this much
cdef double IDLE_TURNS = 30       # that a component may miss, among those of its class
cdef double FARTHEST = 10         # in log density: how far one number may put a component down
cdef double CATEGORY_PRIOR = 10   # pseudo-counts, that fall as those of the class do
cdef double VARIANCE_PRIOR = 3    # pseudo-observations
cdef double FIRST_VARIANCE = 0.4  # theirs, as a share of that within classes
cdef double EXTRA_VARIANCE = 0.04

cdef enum:  # the first rows of the table
    OWNER       # its class
    WEIGHT
    STAMP       # the clock, when its weights were last faded
    USED        # `learned`, when it last took an event
    LOG_WEIGHT  # derived
    HEAD_ROWS

cdef enum:  # the rows of a number. A category has its weight, then a count for each value
    PART_N
    PART_MEAN
    PART_M2
    PART_CENTRE     # derived
    PART_SHARPNESS  # derived: half of the precision
    PART_HEIGHT     # derived: the log density at the centre
    NUMBER_ROWS


cdef vectorised add_log_densities(
    Out logs, Py_ssize_t size, double x,
    const double* centres, const double* sharpness, const double* heights,
) noexcept:
    cdef Py_ssize_t k
    cdef double farthest = FARTHEST
    for k in range(size):
        logs[k] += heights[k] - min((x - centres[k]) * (x - centres[k]) * sharpness[k], farthest)


cdef vectorised times_shares(
    Out products, Py_ssize_t size, const double* counts, const double* weights,
    const double* owners, const double* of_classes,
) noexcept:
    cdef Py_ssize_t k
    cdef double pull = CATEGORY_PRIOR
    for k in range(size):
        products[k] *= (counts[k] + pull * of_classes[<int>owners[k]]) / (weights[k] + pull)


@cython.final
cdef class Mixture(Dependence):
    def __init__(self, ModelContext context):
        Dependence.__init__(self, context)
        self.starts = np.full(MAX_DEPENDENT + 1, HEAD_ROWS, np.intp)
        self.table, self.reviews = np.zeros((HEAD_ROWS, 8)), True
        self.fits, self.scratch = np.zeros((2, 8))
        self.arrange([])

    cdef bint wants(self, Feature feature) except -1:
        return type(feature) is Gaussian or type(feature) is Categorical

    cdef bint make_room(self, Feature feature) except -1:
        cdef Py_ssize_t new = len(self.members)
        cdef Py_ssize_t rows = NUMBER_ROWS if type(feature) is Gaussian else 1 + MIXED_VALUES
        self.starts[new + 1] = self.starts[new] + rows
        self.table = lengthened(self.table, self.starts[new + 1])
        return True

    cdef int arrange(self, keep) except -1:
        cdef Py_ssize_t k
        places = {c: place for place, c in enumerate(keep)}
        for k in range(self.count - 1, -1, -1):
            if self.table[OWNER, k] in places:
                self.table[OWNER, k] = places[self.table[OWNER, k]]
            else:
                self.discard(k)
        self.totals, self.peaks, self.sums, self.likelihoods = np.zeros((4, self.context.width))
        self.best = np.zeros(self.context.width, np.intp)
        return 0

    cdef void match(self) noexcept:
        """Fit every component to the members gathered, and find the best of each class."""
        cdef Py_ssize_t i, k, c, pending = 0
        cdef double* fits = &self.fits[0]
        cdef double* products = &self.scratch[0]
        cdef const double* owners = &self.table[OWNER, 0]
        cdef const double* weights = &self.table[WEIGHT, 0]
        memcpy(fits, &self.table[LOG_WEIGHT, 0], self.count * sizeof(double))
        fill(products, self.count, 1)
        for i in range(self.size):
            pending += self.weigh(fits, products, self.held[i], 0, self.count)
            if pending == FACTORS or (pending and i == self.size - 1):
                take_logs(products, self.count)
                add_scaled(fits, products, self.count, 1)
                fill(products, self.count, 1)
                pending = 0
        for c in range(self.context.classes):
            self.best[c], self.totals[c], self.peaks[c] = -1, 0, -INFINITY
        for k in range(self.count):
            c = <Py_ssize_t>owners[k]
            self.totals[c] += weights[k]
            if fits[k] > self.peaks[c]:
                self.best[c], self.peaks[c] = k, fits[k]

    cdef inline bint weigh(
        self, double* logs, double* products, Py_ssize_t member, Py_ssize_t first, Py_ssize_t size
    ) noexcept:
        """Take in its likelihood under each of some components. True if that went to `products`."""
        cdef Py_ssize_t c, row = self.starts[member]
        if type(self.members[member]) is Gaussian:
            if self.ready >> member & 1:
                add_log_densities(
                    logs, size, (<Gaussian>self.members[member]).x,
                    &self.table[row + PART_CENTRE, first], &self.table[row + PART_SHARPNESS, first],
                    &self.table[row + PART_HEIGHT, first],
                )
            return False
        cdef CountedFeature feature = <CountedFeature>self.members[member]
        if feature.cell >= MIXED_VALUES or not feature.likelihoods(&self.likelihoods[0]):
            return False
        for c in range(self.context.classes):
            self.likelihoods[c] = max(self.likelihoods[c], LEAST_LIKELIHOOD)
        times_shares(
            products, size, &self.table[row + 1 + feature.cell, first],
            &self.table[row + PART_N, first], &self.table[OWNER, first], &self.likelihoods[0],
        )
        return True

    cdef void mix(self) noexcept:
        """Leave in `sums` the log of each class's mixture, less the best component's own fit."""
        cdef Py_ssize_t k, c
        cdef const double* owners = &self.table[OWNER, 0]
        cdef double* parts = &self.scratch[0]
        cdef double* sums = &self.sums[0]
        self.match()
        for k in range(self.count):
            parts[k] = max(self.fits[k] - self.peaks[<Py_ssize_t>owners[k]], -50)
        take_exps(parts, self.count)
        fill(sums, self.context.classes, 0)
        for k in range(self.count):
            sums[<Py_ssize_t>owners[k]] += parts[k]
        for c in range(self.context.classes):
            sums[c] = sums[c] / self.totals[c] if self.best[c] >= 0 else 0
        take_logs(sums, self.context.classes)

    cdef inline bint naive(self, Py_ssize_t member) noexcept:
        """Fill `likelihoods`, if it is a category that the components do not count by itself."""
        if type(self.members[member]) is Gaussian:
            return False
        cdef CountedFeature feature = <CountedFeature>self.members[member]
        return feature.cell >= MIXED_VALUES and feature.likelihoods(&self.likelihoods[0])

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t i, c
        self.mix()
        if self.size:
            for c in range(self.context.classes):
                scores.logs[c] += self.sums[c] + (self.fits[self.best[c]] if self.best[c] >= 0 else 0)
        for i in range(self.size):
            if self.naive(self.held[i]):
                scores.times_each(&self.likelihoods[0])
        return 0

    cdef int itemise(self, Terms terms) except -1:
        """By the component that each class matched. Its weight, and the rest, are shared evenly."""
        cdef Py_ssize_t i, c, k, place
        cdef double product
        self.mix()
        for i in range(self.size):
            place = self.places[self.held[i]]
            terms.evident[place] = True
            for c in range(self.context.classes):
                k, product = self.best[c], self.likelihoods[c] if self.naive(self.held[i]) else 1
                terms.logs[place, c] = self.sums[c] / self.size
                if k >= 0:
                    terms.logs[place, c] += self.table[LOG_WEIGHT, k] / self.size
                    self.weigh(&terms.logs[place, c], &product, self.held[i], k, 1)
                terms.logs[place, c] += log(product)
        return 0

    cdef int review(self, const double* errors, Py_ssize_t c, double w, double share) except -1:
        self.misjudged = -errors[c] > SURPRISE * w
        return 0

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t i, k
        if not self.was_reviewed():
            self.misjudged = False
            self.match()
        k = self.home(c)
        if k < 0 or self.misjudged:
            k = self.vacancy(c, k)
        self.take(k, w * self.context.clock.worth)
        self.derive(k)
        self.learned += 1
        if self.context.clock.half_life or not self.learned % 7:
            self.turn = (self.turn + 1) % self.count
            self.derive(self.turn)
        for i in range(self.size):
            if type(self.members[self.held[i]]) is Gaussian and not self.ready >> self.held[i] & 1:
                if (<Gaussian>self.members[self.held[i]]).fit():  # it has stopped being constant
                    self.ready |= 1ULL << self.held[i]
                    for k in range(self.count):
                        self.derive_number(self.held[i], k)
        return 0

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        """From the component that fits it best now, which need not be the one that learned it."""
        self.match()
        cdef Py_ssize_t k = self.home(c)
        if k < 0:
            return 0
        self.fade(k)
        w *= self.context.clock.worth
        if less(self.table[WEIGHT, k], w):
            self.take(k, -w)
            self.derive(k)
        elif np.count_nonzero(np.asarray(self.table)[OWNER, :self.count] == c) > 1:
            self.discard(k)
        return 0

    cdef void discard(self, Py_ssize_t k) noexcept:
        cdef Py_ssize_t row
        self.count -= 1
        for row in range(self.table.shape[0]):
            self.table[row, k] = self.table[row, self.count]

    cdef Py_ssize_t home(self, Py_ssize_t c) noexcept:
        """The component to learn in, or -1. Weights are left out, or a heavy one would starve the new."""
        cdef Py_ssize_t k, best = -1
        cdef double peak = -INFINITY, fit
        for k in range(self.count):
            if self.table[OWNER, k] == c:
                fit = self.fits[k] - self.table[LOG_WEIGHT, k]
                if fit > peak:
                    best, peak = k, fit
        return best

    cdef Py_ssize_t vacancy(self, Py_ssize_t c, Py_ssize_t otherwise) except -1:
        """An empty component for a class: a new one, or else one of its own that has gone unused."""
        cdef Py_ssize_t k, row, own = 0, idlest = -1
        cdef double share
        for k in range(self.count):
            if self.table[OWNER, k] == c:
                own += 1
                if idlest < 0 or self.table[USED, k] < self.table[USED, idlest]:
                    idlest = k
        if own and (own >= CLASS_COMPONENTS or self.count >= MAX_COMPONENTS):
            share = self.totals[c] / total_of(&self.totals[0], self.context.classes)
            if (self.learned - self.table[USED, idlest]) * share < IDLE_TURNS * own:
                return otherwise
            k = idlest
        else:
            k = self.count
            self.count += 1
            if k == self.table.shape[1]:
                self.table = rearranged(self.table, range(k), k + k // 16 * 8 + 8)
                self.fits, self.scratch = np.zeros((2, self.table.shape[1]))
        for row in range(self.table.shape[0]):
            self.table[row, k] = 0
        self.table[OWNER, k], self.table[STAMP, k] = c, self.context.clock.now
        return k

    cdef void take(self, Py_ssize_t k, double w) noexcept:
        """A negative weight takes the event back."""
        cdef Py_ssize_t i, row, cell
        cdef double delta, before
        self.fade(k)
        self.table[WEIGHT, k] += w
        self.table[USED, k] = self.learned
        for i in range(self.size):
            row = self.starts[self.held[i]]
            before = self.table[row + PART_N, k]
            self.table[row + PART_N, k] = before + w if w > 0 else less(before, -w)
            if type(self.members[self.held[i]]) is Gaussian:
                if not self.table[row + PART_N, k]:
                    self.table[row + PART_MEAN, k] = self.table[row + PART_M2, k] = 0
                    continue
                delta = (<Gaussian>self.members[self.held[i]]).x - self.table[row + PART_MEAN, k]
                self.table[row + PART_MEAN, k] += delta * (w / (before + w))
                self.table[row + PART_M2, k] += delta * delta * (before * w / (before + w))
                self.table[row + PART_M2, k] = max(0, self.table[row + PART_M2, k])
            else:
                cell = (<CountedFeature>self.members[self.held[i]]).cell
                if cell < MIXED_VALUES:
                    self.table[row + 1 + cell, k] = max(0, self.table[row + 1 + cell, k] + w)

    cdef void fade(self, Py_ssize_t k) noexcept:
        cdef DecayClock clock = self.context.clock
        cdef Py_ssize_t member, row
        if not clock.half_life or self.table[STAMP, k] == clock.now:
            return
        cdef double factor = max(1e-100, exp2((self.table[STAMP, k] - clock.now) / clock.half_life))
        factor = max(factor, min(1.0, 1e-100 / self.table[WEIGHT, k]))
        self.table[STAMP, k] = clock.now
        self.table[WEIGHT, k] *= factor
        for member in range(len(self.members)):
            self.table[self.starts[member] + PART_N, k] *= factor
            if type(self.members[member]) is Gaussian:
                self.table[self.starts[member] + PART_M2, k] *= factor
            else:
                for row in range(self.starts[member] + 1, self.starts[member + 1]):
                    self.table[row, k] *= factor

    cdef void derive(self, Py_ssize_t k) noexcept:
        cdef Py_ssize_t member
        self.fade(k)
        self.table[LOG_WEIGHT, k] = log(self.table[WEIGHT, k])
        for member in range(len(self.members)):
            if self.ready >> member & 1:
                self.derive_number(member, k)

    cdef void derive_number(self, Py_ssize_t member, Py_ssize_t k) noexcept:
        cdef Gaussian feature = <Gaussian>self.members[member]
        cdef Py_ssize_t row = self.starts[member], c = <Py_ssize_t>self.table[OWNER, k]
        if not feature.fit():  # all that varied has been forgotten
            self.ready &= ~(1ULL << member)
            return
        cdef double n = self.table[row + PART_N, k]
        cdef double variance = 0.2 / feature.curves[PRECISION, c] + 0.8 * feature.pooled
        cdef double centre = feature.curves[BASE, c] + feature.curves[CENTRE, c]
        cdef double m2 = self.table[row + PART_M2, k] + VARIANCE_PRIOR * FIRST_VARIANCE * variance
        if n:
            centre = self.table[row + PART_MEAN, k]
            variance = m2 / (n + VARIANCE_PRIOR) + EXTRA_VARIANCE * variance
        self.table[row + PART_CENTRE, k] = centre
        self.table[row + PART_SHARPNESS, k] = 0.5 / variance
        self.table[row + PART_HEIGHT, k] = -0.5 * log(2 * M_PI * variance)

    cdef dict export(self):
        return Dependence.export(self) | {
            "components": np.asarray(self.table)[:, :self.count].copy(), "turn": self.turn,
            "ready": self.ready, "learned": self.learned,
        }

    cdef int restore(self, dict state, dict features) except -1:
        Dependence.restore(self, state, features)
        self.count, self.turn = state["components"].shape[1], state["turn"]
        self.ready, self.learned = state["ready"], state["learned"]
        self.table = rearranged(state["components"], range(self.count), self.count + 8)
        self.fits, self.scratch = np.zeros((2, self.count + 8))
        return 0
