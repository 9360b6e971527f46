"""A full covariance per class for the Gaussian features, with Student's t tails.

Means and variances stay with the features, and this holds the co-moments. A missing value counts
as its mean, which weakens its correlations but keeps the matrix positive semi-definite. Scoring
factors each class's correlation matrix as L L'; that changes only when the class learns.
"""

cimport cython
from libc.math cimport M_PI, lgamma, log, sqrt
from libc.stdint cimport uint64_t

from streamnb.model.core._context cimport DecayClock, ModelContext
from streamnb.model.core._counts cimport CountTable, Scores, less
from streamnb.model.core._vectors cimport Out, lengthened, rearranged, take_logs, triangle, vectorised
from streamnb.model.dependence._dependence cimport MAX_DEPENDENT, Dependence
from streamnb.model.likelihoods._feature cimport Feature, Terms
from streamnb.model.likelihoods._gaussian cimport BASE, CENTRE, M2, MEAN, N, ORIGIN, PRECISION, Gaussian

import numpy as np

cdef double FREEDOM = 8  # the t distribution's degrees of freedom
cdef double LEAST_SHRINKAGE = 1e-3  # of correlations toward zero, which copies of a feature need


@cython.final
cdef class Covariance(Dependence):
    def __init__(self, ModelContext context):
        Dependence.__init__(self, context)
        self.comoments, self.seen = CountTable(context, 0), np.zeros(context.width)
        self.spreads, self.scratch = np.zeros(MAX_DEPENDENT), np.zeros((MAX_DEPENDENT, MAX_DEPENDENT))
        self.arrange([])

    cdef bint wants(self, Feature feature) except -1:
        return type(feature) is Gaussian

    cdef bint make_room(self, Feature feature) except -1:
        self.comoments.extend(triangle(len(self.members) + 1, 0))
        self.forget_factors(len(self.members) + 1)
        return True

    cdef int arrange(self, keep) except -1:
        self.seen = rearranged(self.seen, keep, self.context.width)
        self.forget_factors(len(self.members))
        return self.comoments.arrange(keep)

    cdef int forget_factors(self, Py_ssize_t members) except -1:
        cdef Py_ssize_t width = self.context.width
        self.factored, self.whitened = np.zeros(width, np.uint8), np.zeros((members, width))
        self.factor = np.zeros((triangle(members + 1, 0), width))
        self.distances, self.heights = np.zeros((2, width))
        return 0

    cdef inline Gaussian gaussian(self, Py_ssize_t i):
        """The i-th of the members gathered."""
        return <Gaussian>self.members[self.held[i]]

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t i, j
        cdef Gaussian feature
        cdef double n, heaviest = 0
        for j in range(self.size):
            # The square root of what this event added to M2, with the sign of its deviation.
            feature = self.gaussian(j)
            n = feature.moments[N, c]
            self.spreads[j] = sqrt(w * (n / (n - w))) if n > w else 0
            self.spreads[j] *= (feature.x - feature.moments[ORIGIN, c]) - feature.moments[MEAN, c]
            heaviest = max(heaviest, n)
            for i in range(j):
                self.comoments.add(
                    triangle(self.held[j], self.held[i]), c, self.spreads[i] * self.spreads[j]
                )
        if self.size:
            self.seen[c], self.factored[c] = heaviest * self.context.clock.worth, False
        return 0

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        """`learn` backwards, from the same moments. It is exact unless values were missing."""
        cdef Py_ssize_t i, j
        cdef Gaussian feature
        cdef double n, after, heaviest = 0
        for j in range(self.size):
            feature = self.gaussian(j)
            if feature.epoch != self.context.clock.epoch:
                feature.convert()
            n, after = feature.moments[N, c], less(feature.moments[N, c], w)
            self.spreads[j] = sqrt(w * (n / after)) if after else 0
            self.spreads[j] *= (feature.x - feature.moments[ORIGIN, c]) - feature.moments[MEAN, c]
            heaviest = max(heaviest, after)
            for i in range(j):
                self.comoments.add(triangle(self.held[j], self.held[i]), c, -self.spreads[i] * self.spreads[j])
            if not after:
                self.follow_loss(self.held[j], c, 0)
        if self.size and w:
            self.seen[c], self.factored[c] = self.seen[c] * heaviest / (heaviest + w), False
        return 0

    cdef void follow_loss(self, Py_ssize_t member, Py_ssize_t c, double kept) noexcept:
        """The correlations stay as they are."""
        cdef Py_ssize_t other
        for other in range(len(self.members)):
            if other != member:
                self.comoments.cells[triangle(max(member, other), min(member, other)), c] *= sqrt(kept)
        self.factored[c] = False

    cdef void factorise(self, Py_ssize_t c) noexcept:
        """Cholesky's method, on correlations that are shrunk while the class has few events."""
        cdef DecayClock clock = self.context.clock
        cdef Py_ssize_t i, j, k, row
        cdef double m2, value, rest
        cdef double trust = (1 - LEAST_SHRINKAGE) * self.seen[c] / (self.seen[c] + self.size)
        for j in range(self.size):
            m2 = self.gaussian(j).moments[M2, c] * clock.conversion(self.gaussian(j).epoch)
            self.spreads[j], rest = 1 / sqrt(m2) if m2 > 1e-150 else 0, 1
            for i in range(j):
                row = triangle(self.held[j], self.held[i])
                value = self.comoments.cells[row, c] * clock.conversion(self.comoments.epochs[row])
                value *= self.spreads[i] * self.spreads[j] * trust
                for k in range(i):
                    value -= self.scratch[j, k] * self.scratch[i, k]
                value *= self.scratch[i, i]
                self.scratch[j, i] = self.factor[triangle(j + 1, i), c] = value
                rest -= value * value
            self.scratch[j, j] = 1 / sqrt(max(LEAST_SHRINKAGE, rest))
            self.factor[triangle(j + 1, j), c] = self.scratch[j, j]
        self.factored[c] = True

    cdef void whiten(self) noexcept:
        """Keep the members that vary, and solve for their independent standard scores."""
        cdef Py_ssize_t i, j, c, size = 0, classes = self.context.classes
        cdef uint64_t pattern = 0
        cdef Gaussian feature
        for i in range(self.size):
            if self.gaussian(i).fit():
                pattern |= 1ULL << self.held[i]
                self.held[size] = self.held[i]
                size += 1
        self.size = size
        if pattern != self.pattern:
            self.pattern, self.factored[:] = pattern, False
            self.constant = (
                lgamma((FREEDOM + size) / 2) - lgamma(FREEDOM / 2) - size / 2.0 * log(FREEDOM * M_PI)
            )
        for c in range(classes):
            if not self.factored[c]:
                self.factorise(c)
            self.distances[c] = 0
        for j in range(size):
            feature = self.gaussian(j)
            standardise(
                &self.whitened[j, 0], classes, feature.x,
                &feature.curves[BASE, 0], &feature.curves[CENTRE, 0], &feature.curves[PRECISION, 0],
            )
            substitute(
                &self.whitened[j, 0], &self.distances[0], classes,
                &self.whitened[0, 0], &self.factor[triangle(j + 1, 0), 0], j, self.context.width,
            )
        for c in range(classes):
            self.heights[c] = 1 + self.distances[c] / FREEDOM
        take_logs(&self.heights[0], classes)
        for c in range(classes):
            self.heights[c] *= -0.5 * (FREEDOM + size)

    cdef inline void precisions(self, Py_ssize_t j, Out out) noexcept:
        """Of the j-th member gathered, given those before it."""
        cdef const double* reciprocals = &self.factor[triangle(j + 1, j), 0]
        cdef const double* alone = &self.gaussian(j).curves[PRECISION, 0]
        cdef Py_ssize_t c
        for c in range(self.context.classes):
            out[c] = alone[c] * reciprocals[c] * reciprocals[c]

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t j, c
        self.whiten()
        if self.size:
            for c in range(self.context.classes):
                scores.logs[c] += self.constant + self.heights[c]
        for j in range(self.size):
            self.precisions(j, &scores.row[0])
            scores.times_roots(&scores.row[0], self.context.classes)
        return 0

    cdef int itemise(self, Terms terms) except -1:
        """Each member takes its part of the squared distance, given the members before it."""
        cdef Py_ssize_t j, c, place
        cdef double part
        self.whiten()
        for j in range(self.size):
            place = self.places[self.held[j]]
            terms.evident[place] = True
            self.precisions(j, &terms.logs[place, 0])
            for c in range(self.context.classes):
                part = self.whitened[j, c] ** 2 / self.distances[c] if self.distances[c] else 0
                terms.logs[place, c] = (
                    self.constant / self.size + part * self.heights[c]
                    + 0.5 * log(terms.logs[place, c])
                )
        return 0

    cdef dict export(self):
        seen = np.array(self.seen)[:self.context.classes]
        return Dependence.export(self) | {"comoments": self.comoments.export(), "seen": seen}

    cdef int restore(self, dict state, dict features) except -1:
        Dependence.restore(self, state, features)
        self.seen = lengthened(state["seen"], self.context.width)
        self.comoments.restore(state["comoments"])
        return self.comoments.extend(triangle(len(self.members), 0))


cdef vectorised standardise(
    Out out, Py_ssize_t classes, double x,
    const double* base, const double* centre, const double* precisions,
) noexcept:
    cdef Py_ssize_t c
    for c in range(classes):
        out[c] = max(-1e100, min(sqrt(precisions[c]) * ((x - base[c]) - centre[c]), 1e100))


cdef vectorised substitute(
    Out scores, Out distances, Py_ssize_t classes,
    const double* earlier, const double* factor, Py_ssize_t j, Py_ssize_t width,
) noexcept:
    """The j-th step of forward substitution, for all classes. `factor` is L's j-th row."""
    cdef Py_ssize_t i, c
    for i in range(j):
        for c in range(classes):
            scores[c] -= factor[i * width + c] * earlier[i * width + c]
    for c in range(classes):
        scores[c] *= factor[j * width + c]
        distances[c] += scores[c] * scores[c]
