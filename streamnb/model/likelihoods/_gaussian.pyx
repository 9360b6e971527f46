"""A normal distribution per class, from weighted Welford moments."""

cimport cython
from libc.math cimport M_PI, fabs, fmax, isnan

from streamnb.model.core._context cimport FORGOTTEN, ModelContext, read_number
from streamnb.model.core._counts cimport Scores, covers, less
from streamnb.model.core._vectors cimport (
    SHORT_ROW, Out, has_zero, highest, lengthened, rearranged, total_of, vectorised,
)
from streamnb.model.likelihoods._feature cimport Feature

import numpy as np

cdef double VARIANCE_FLOOR = 1e-9    # times the pooled variance
cdef double LEAST_VARIANCE = 1e-290  # below this the floor would underflow


@cython.final
cdef class Gaussian(Feature):
    def __init__(self, ModelContext context, name, str kind):
        Feature.__init__(self, context, name, kind)
        self.moments = np.zeros((MOMENT_ROWS, context.width))
        self.curves = np.zeros((3, context.width))

    cdef bint read(self, value) except -1:
        return self.hold(read_number(self.context, self.name, value))

    cdef bint hold(self, double number) noexcept:
        self.x = number
        return not isnan(number)

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        if self.epoch != self.context.clock.epoch:
            self.convert()
        welford(
            &self.moments[N, c], &self.moments[ORIGIN, c], &self.moments[MEAN, c],
            &self.moments[M2, c], self.x, w,
        )
        return 0

    cdef void convert(self) noexcept:
        """Move to the present epoch's units, and let the origins follow a drifting mean."""
        cdef double factor = self.context.clock.conversion(self.epoch)
        cdef Py_ssize_t c
        for c in range(self.context.classes):
            self.moments[N, c] *= factor
            self.moments[M2, c] *= factor
            self.moments[SLACK, c] *= factor
            self.recentre(c)
            if self.moments[N, c] < FORGOTTEN:
                self.clear(c)
        self.epoch = self.context.clock.epoch

    cdef void recentre(self, Py_ssize_t c) noexcept:
        cdef double origin = self.moments[ORIGIN, c] + self.moments[MEAN, c]
        self.moments[MEAN, c] -= origin - self.moments[ORIGIN, c]
        self.moments[ORIGIN, c] = origin

    cdef void clear(self, Py_ssize_t c) noexcept:
        cdef Py_ssize_t row
        for row in range(MOMENT_ROWS):
            self.moments[row, c] = 0

    cdef inline double offset(self, Py_ssize_t c, double origin) noexcept:
        return (self.moments[ORIGIN, c] - origin) + self.moments[MEAN, c]

    cdef (double, double, double) overall(self, double n, double m2) noexcept:
        """The origin, mean and variance over all classes, given their total weight and M2."""
        cdef Py_ssize_t c, heaviest = highest(&self.moments[N, 0], self.context.classes)
        cdef double origin = self.moments[ORIGIN, heaviest], mean = 0, delta
        for c in range(self.context.classes):
            mean += self.moments[N, c] / n * self.offset(c, origin)
        for c in range(self.context.classes):
            delta = self.offset(c, origin) - mean
            m2 += self.moments[N, c] * delta * delta
        return origin, mean, m2 / n

    cdef bint fit(self) noexcept:
        """Derive each class's curve. False if the feature has always been constant."""
        if self.fitted == self.context.changes:
            return self.varies
        # Given as a constant, the commonest number of classes lets the compiler drop the loops.
        return self.fit_for(2) if self.context.classes == 2 else self.fit_for(self.context.classes)

    cdef inline bint fit_for(self, Py_ssize_t classes) noexcept:
        cdef Py_ssize_t c
        cdef double n = total_of(&self.moments[N, 0], classes)
        cdef double m2 = total_of(&self.moments[M2, 0], classes)
        cdef double origin = 0, mean = 0, variance = 0, worth = 1, prior = self.context.var_prior
        self.fitted, self.varies = self.context.changes, False
        if n == 0:
            return False
        cdef bint gaps = has_zero(&self.moments[N, 0], classes)
        cdef double pooled = m2 / n
        if gaps or pooled < LEAST_VARIANCE:
            origin, mean, variance = self.overall(n, m2)
            if pooled < LEAST_VARIANCE:
                pooled = variance
                if pooled < LEAST_VARIANCE or pooled <= self.blur * self.blur:
                    return False
        self.pooled = pooled
        if prior:  # without pseudo-observations, the units cancel
            worth = self.context.clock.worth * self.context.clock.conversion(self.epoch)
        cdef double* curves = &self.curves[0, 0]
        cdef const double* moments = &self.moments[0, 0]
        if classes < SHORT_ROW:
            fit_curves(curves, moments, self.context.width, classes, worth, prior, pooled)
        else:
            fit_many_curves(curves, moments, self.context.width, classes, worth, prior, pooled)
        if gaps:
            for c in range(classes):
                if self.moments[N, c] == 0:
                    self.curves[PRECISION, c] = 1 / variance
                    self.curves[BASE, c], self.curves[CENTRE, c] = origin, mean
        self.varies = True
        return True

    cdef bint score(self, Scores scores) except -1:
        if not self.fit():
            return False
        if self.context.classes == 2:
            self.score_for(scores, 2)
        else:
            self.score_for(scores, self.context.classes)
        return True

    cdef inline void score_for(self, Scores scores, Py_ssize_t classes) noexcept:
        cdef Py_ssize_t width = self.context.width
        cdef const double* curves = &self.curves[0, 0]
        if classes < SHORT_ROW:
            add_exponents(&scores.logs[0], &scores.row[0], curves, width, classes, self.x)
        else:
            add_many_exponents(&scores.logs[0], &scores.row[0], curves, width, classes, self.x)
        scores.times_roots(&scores.row[0], classes)

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        return covers(self.moments[N, c] * self.context.clock.conversion(self.epoch), w)

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        if self.epoch != self.context.clock.epoch:
            self.convert()
        cdef double before = self.moments[N, c], after = less(before, w)
        if after == 0:
            self.clear(c)
            return 0
        cdef double delta = (self.x - self.moments[ORIGIN, c]) - self.moments[MEAN, c]
        cdef double gain = before / after  # by which the step magnifies earlier rounding
        cdef double reach = fabs(delta) + fabs(self.moments[MEAN, c])
        self.blur = fmax(self.blur, 256 * EPSILON * gain * reach)
        self.moments[SLACK, c] += 16 * EPSILON * gain * (
            self.moments[M2, c] + w * fabs(delta) * reach
        )
        self.moments[N, c] = after
        self.moments[MEAN, c] -= delta * w / after
        self.moments[M2, c] -= delta * delta * w * gain
        # Noise in place of a zero would turn a constant into overwhelming evidence.
        if self.moments[M2, c] <= self.moments[SLACK, c] + after * self.blur * self.blur:
            self.moments[M2, c] = self.moments[SLACK, c] = 0
        self.recentre(c)
        return 0

    cdef bint is_empty(self) except -1:
        return self.moments[N, highest(&self.moments[N, 0], self.context.width)] == 0

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        """Chan's formula: their mean enters as one heavy event, and their M2 is added."""
        cdef Gaussian other = <Gaussian>feature
        cdef Py_ssize_t theirs, c
        cdef double w, before, delta
        factor *= other.context.clock.worth * other.context.clock.conversion(other.epoch)
        if self.epoch != self.context.clock.epoch:
            self.convert()
        for theirs in range(classes.shape[0]):
            c, w = classes[theirs], other.moments[N, theirs] * factor
            if w == 0:
                continue
            before = self.moments[N, c]
            if before == 0:
                self.moments[ORIGIN, c] = other.moments[ORIGIN, theirs]
            delta = other.offset(theirs, self.moments[ORIGIN, c]) - self.moments[MEAN, c]
            self.moments[N, c] += w
            self.moments[MEAN, c] += delta * (w / (before + w))
            self.moments[M2, c] += (
                other.moments[M2, theirs] * factor + delta * delta * (w / (before + w) * before)
            )
            self.moments[SLACK, c] += other.moments[SLACK, theirs] * factor
        self.blur = fmax(self.blur, other.blur)
        return 0

    cdef int arrange(self, keep) except -1:
        self.moments = rearranged(self.moments, keep, self.context.width)
        self.curves = np.zeros((3, self.context.width))
        return 0

    cdef dict export(self):
        moments = np.array(np.asarray(self.moments)[:, :self.context.classes])
        return {"moments": moments, "epoch": self.epoch, "blur": self.blur}

    cdef int restore(self, dict state) except -1:
        self.moments = lengthened(state["moments"], MOMENT_ROWS)
        self.epoch, self.blur = state["epoch"], state["blur"]
        return self.arrange(range(self.context.classes))

    cdef dict describe(self):
        n, origin, mean, m2, _ = np.asarray(self.moments)[:, :self.context.classes]
        return {
            "weights": n * self.context.clock.worth * self.context.clock.conversion(self.epoch),
            "means": origin + mean,
            "variances": m2 / np.where(n > 0, n, 1),
            "smoothed_variances": (
                1 / np.asarray(self.curves)[PRECISION, :len(n)] if self.fit() else None
            ),
        }


cdef inline double exponent(double x, double base, double centre, double precision) noexcept nogil:
    cdef double delta = (x - base) - centre
    return -0.5 * precision * delta * delta


cdef inline void fit_curves(
    Out curves, const double* moments, Py_ssize_t width, Py_ssize_t classes,
    double worth, double prior, double pooled,
) noexcept:
    cdef Py_ssize_t c
    cdef double precision, ceiling = 1 / (VARIANCE_FLOOR * pooled)
    for c in range(classes):
        precision = (moments[N * width + c] * worth + prior) / (
            moments[M2 * width + c] * worth + prior * pooled
        )
        curves[PRECISION * width + c] = precision if precision < ceiling else ceiling
        curves[BASE * width + c] = moments[ORIGIN * width + c]
        curves[CENTRE * width + c] = moments[MEAN * width + c]


cdef inline void add_exponents(
    Out logs, Out squared_heights, const double* curves, Py_ssize_t width, Py_ssize_t classes,
    double x,
) noexcept:
    cdef Py_ssize_t c
    cdef const double* precisions = &curves[PRECISION * width]
    for c in range(classes):
        logs[c] += exponent(x, curves[BASE * width + c], curves[CENTRE * width + c], precisions[c])
        squared_heights[c] = precisions[c] * (0.5 / M_PI)


cdef vectorised fit_many_curves(
    Out curves, const double* moments, Py_ssize_t width, Py_ssize_t classes,
    double worth, double prior, double pooled,
) noexcept:
    fit_curves(curves, moments, width, classes, worth, prior, pooled)


cdef vectorised add_many_exponents(
    Out logs, Out squared_heights, const double* curves, Py_ssize_t width, Py_ssize_t classes,
    double x,
) noexcept:
    add_exponents(logs, squared_heights, curves, width, classes, x)
