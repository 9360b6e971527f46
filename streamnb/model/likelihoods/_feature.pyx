"""What every kind of feature provides. An event is handled in two steps, so that a bad one changes
nothing: `read` checks each value and holds it, and only then do `score`, `learn` or `unlearn`
act on the values held. The lock keeps the two steps together.
"""

cimport cython
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport CountTable, Scores
from streamnb.model.core._vectors cimport take_logs

import numpy as np


cdef class Feature:
    def __init__(self, ModelContext context, name, str kind):
        self.context, self.name, self.kind = context, name, kind
        self.alias, self.numeric = name, kind in ("gaussian", "histogram")
        self.member, self.gain = -1, Weight(1, 0)

    cdef bint read(self, value) except -1:
        """Check a value and hold it. False if it counts as missing."""
        raise NotImplementedError

    cdef bint hold(self, double number) noexcept:
        """Hold a number that is known to be in range. Only the numeric kinds do."""
        return False

    cdef bint score(self, Scores scores) except -1:
        """Multiply in each class's likelihood of the value held. False if it is no evidence."""
        raise NotImplementedError

    cdef list parts(self, Scores scratch, Py_ssize_t winner, Py_ssize_t rival):
        """(name, log odds) for each part of the value held, or None if it has no parts."""
        return None

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        raise NotImplementedError

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        raise NotImplementedError

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        raise NotImplementedError

    cdef bint is_empty(self) except -1:
        raise NotImplementedError

    cdef int absorb(self, Feature other, Py_ssize_t[::1] classes, double factor) except -1:
        """Add another model's statistics, times `factor`. `classes` maps its classes to ours."""
        raise NotImplementedError

    cdef int arrange(self, keep) except -1:
        """Keep these classes, in this order, in rows as wide as the context says."""
        raise NotImplementedError

    cdef dict export(self):
        """A copy of the raw statistics. docs/internals/state.md describes the fields."""
        raise NotImplementedError

    cdef int restore(self, dict state) except -1:
        raise NotImplementedError

    cdef dict describe(self):
        """The present statistics, for people."""
        raise NotImplementedError

    cdef int64_t overflows(self) noexcept:
        """How many values were learned past a cap."""
        return 0


# The base of the kinds in which a value falls into one cell: categories and bins.


cdef class CountedFeature(Feature):
    def __init__(self, ModelContext context, name, str kind):
        Feature.__init__(self, context, name, kind)
        self.seen, self.counts = CountTable(context, 1), CountTable(context, 0)

    cdef bint likelihoods(self, double* out) noexcept:
        """Write each class's likelihood of the value held. False if it is no evidence."""
        cdef Py_ssize_t c
        if self.cell < 0:
            return False
        cdef double alpha = self.context.smoothing(self.values), spread = alpha * self.values
        cdef double count_worth = self.counts.worth(self.cell), seen_worth = self.seen.worth(0)
        cdef const double* counts = self.counts.stored(self.cell)
        cdef const double* seen = &self.seen.cells[0, 0]
        cdef double n, overall = -1
        for c in range(self.context.classes):
            out[c] = (counts[c] * count_worth + alpha) / (seen[c] * seen_worth + spread)
        for c in range(self.context.classes):
            if seen[c] * seen_worth > 0:
                continue
            if overall < 0:
                n = self.seen.total(0) + spread
                overall = (self.counts.total(self.cell) + alpha) / n if n > 0 else 1
            out[c] = overall
        return True

    cdef bint score(self, Scores scores) except -1:
        if not self.likelihoods(&scores.row[0]):
            return False
        scores.times_each(&scores.row[0])
        return True

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        return self.cell >= 0 and self.counts.holds(self.cell, c, w)

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        self.seen.remove(0, c, w)
        self.counts.remove(self.cell, c, w)
        if self.counts.total(self.cell) == 0:
            self.release(self.cell)
        return 0

    cdef int release(self, Py_ssize_t cell) except -1:
        """Forget a cell that unlearning has emptied."""
        raise NotImplementedError

    cdef bint is_empty(self) except -1:
        return self.values == 0

    cdef int arrange(self, keep) except -1:
        self.seen.arrange(keep)
        return self.counts.arrange(keep)

    cdef dict export(self):
        return {"seen": self.seen.export(), "counts": self.counts.export()}

    cdef int restore(self, dict state) except -1:
        self.seen.restore(state["seen"])
        return self.counts.restore(state["counts"])

    cdef dict describe(self):
        return {"weights": self.seen.weights()[0]} | self.counts.describe()


# One event's log likelihoods, kept apart by feature: for calibration and for explanations.


@cython.final
cdef class Terms:
    def __init__(self, ModelContext context):
        self.context = context
        self.logs, self.evident = np.zeros((0, 0)), np.zeros(0, np.uint8)

    cdef int clear(self, Py_ssize_t size) except -1:
        cdef Py_ssize_t i
        if size > self.logs.shape[0] or self.context.width != self.logs.shape[1]:
            self.logs = np.zeros((2 * size, self.context.width))
            self.evident = np.zeros(2 * size, np.uint8)
        self.size = size
        for i in range(size):
            self.evident[i] = False
        return 0

    cdef int take(self, Py_ssize_t place, Feature feature, Scores scratch) except -1:
        cdef Py_ssize_t c
        if isinstance(feature, CountedFeature):
            if (<CountedFeature>feature).likelihoods(&self.logs[place, 0]):
                self.evident[place] = True
                take_logs(&self.logs[place, 0], self.context.classes)
            return 0
        scratch.clear()
        if feature.score(scratch):
            scratch.settle()
            self.evident[place] = True
            for c in range(self.context.classes):
                self.logs[place, c] = scratch.logs[c]
        return 0
