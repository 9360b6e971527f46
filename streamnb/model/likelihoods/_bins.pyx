"""Numbers that are counted in bins."""

cimport cython
from cpython.object cimport PyObject, PyTypeObject
from libc.math cimport INFINITY, fmin, isnan, nextafter, nextafterf, pow
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport ModelContext, read_number
from streamnb.model.core._vectors cimport dot, fill, lengthened
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature

import numpy as np

from streamnb.errors import shown
from streamnb.model.limits import MAX_CLASSES


# A number, counted in the bins between cut points that the user gave.


cdef inline Py_ssize_t bin_of(double x, const double* cuts, Py_ssize_t size) noexcept:
    """How many of the sorted cuts are at or below x. A value on a cut is in the upper bin."""
    cdef Py_ssize_t low = 0, half
    while size > 1:
        half = size // 2
        low += half if cuts[low + half - 1] <= x else 0
        size -= half
    return low + (size == 1 and cuts[low] <= x)


@cython.final
cdef class FixedBins(CountedFeature):
    def __init__(self, ModelContext context, name, cuts):
        CountedFeature.__init__(self, context, name, "histogram")
        self.cuts = np.array(cuts, float)
        self.used = np.zeros(len(cuts) + 1, np.uint8)
        self.counts.extend(len(cuts) + 1)

    cdef bint read(self, value) except -1:
        return self.hold(read_number(self.context, self.name, value))

    cdef bint hold(self, double number) noexcept:
        self.position = bin_of(number, &self.cuts[0], self.cuts.shape[0])
        self.cell = self.position if self.used[self.position] else -1
        return not isnan(number)

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        self.values += self.cell < 0
        self.cell, self.used[self.position] = self.position, True
        self.count(c, w)
        return 0

    cdef int release(self, Py_ssize_t cell) except -1:
        self.used[cell] = False
        self.values -= 1
        return 0

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        cdef FixedBins other = <FixedBins>feature
        cdef Py_ssize_t row
        self.seen.absorb_row(0, other.seen, 0, classes, factor)
        for row in range(self.counts.rows):
            self.counts.absorb_row(row, other.counts, row, classes, factor)
            self.used[row] |= other.used[row]
        self.values = np.count_nonzero(self.used)
        return 0

    cdef dict export(self):
        return CountedFeature.export(self) | {"used": np.array(self.used)}

    cdef int restore(self, dict state) except -1:
        self.used = lengthened(state["used"], self.used.shape[0])
        self.values = np.count_nonzero(self.used)
        CountedFeature.restore(self, state)
        return self.counts.extend(self.used.shape[0])

    cdef dict describe(self):
        return CountedFeature.describe(self) | {"cuts": np.array(self.cuts)}


# Counts seen as masses, in which a rare class weighs about as much as a common one. A model stored
# in format 1 has no such balance, so its bins go on as they began.

cdef double CLASS_MASS = 2  # that the classes share evenly, for the 1 that the events do
cdef double FEW_EVENTS = 8  # a class with this many has half of its share


cdef class BalancedBins(CountedFeature):
    cdef inline void emphasise(self, double w) noexcept nogil:
        """`w` is the present weight of one event."""
        cdef Py_ssize_t c, classes = self.context.classes
        cdef double even = 1 / self.seen.total(0), worth = self.seen.worth(0)
        cdef double share = CLASS_MASS / classes if self.context.revised else 0
        for c in range(classes):
            self.emphasis[c] = even + share / (self.seen.cells[0, c] * worth + FEW_EVENTS * w)

    cdef inline double mass(self, Py_ssize_t row) noexcept nogil:
        cdef const double* counts = &self.counts.cells[row, 0]
        return dot(counts, self.emphasis, self.context.classes) * self.counts.worth(row)

    cdef inline double rate(self, Py_ssize_t row, Py_ssize_t c) noexcept nogil:
        """The class's part of a row's mass, kept off zero."""
        cdef double part = self.counts.weight(row, c) * self.emphasis[c] / self.mass(row)
        return 0.001 + (part if 0 < part < 2 else 0)

    cdef inline double contrast(
        self, Py_ssize_t one, double one_mass, Py_ssize_t other, double other_mass
    ) noexcept nogil:
        """How much the classes of two rows differ: from 0 to 2."""
        cdef Py_ssize_t c
        cdef double gap, total = 0
        if self.context.revised and one_mass * other_mass:
            for c in range(self.context.classes):
                gap = self.counts.weight(one, c) / one_mass - self.counts.weight(other, c) / other_mass
                total += (gap * self.emphasis[c]) ** 2
        return total

    cdef inline bint has_rare_class(self) noexcept nogil:
        """One that has been seen often enough to tell, with under an eighth of an even share."""
        cdef Py_ssize_t c, classes = self.context.classes
        cdef double weight, total = self.seen.total(0)
        if self.context.revised:
            for c in range(classes):
                weight = self.seen.weight(0, c)
                if weight * self.emphasis[c] > 0.6 * CLASS_MASS / classes and 8 * classes * weight < total:
                    return True
        return False

    cdef int arrange(self, keep) except -1:
        cdef double[::1] emphasis = np.zeros(self.context.width)
        self.emphasis, self.emphasis_array = &emphasis[0], emphasis.base
        return CountedFeature.arrange(self, keep)


# A number, counted in bins that are learned from the stream. Each aims at an equal mass, of which a
# third is spread evenly over the events and the rest over the classes: so a rare class gets cuts.
#
# The first distinct values get a bin each. After that, each bin keeps a small random sample of its
# events. A heavy bin is split at its sample's median, and two light neighbours are joined to make
# room, whenever that lowers the sum of squared masses. Neighbours whose classes differ are kept
# apart for longer. Only ranks matter, so heavy tails do no harm; a repeated value cannot be split,
# so a spike ends up alone in its bin.

cdef double SPLIT_MARGIN = 1.25  # a split must gain this much more than the join loses
cdef double CUT_WORTH = 120      # how much more a join loses, for each unit of contrast


cdef class BinFollower:
    """Has statistics of its own for each bin of its members."""

    cdef void split(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept nogil:
        """Follow a member's bins: each class's share of one has gone to a new one."""

    cdef void join(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept nogil:
        """Follow a member's bins: all of one has gone to its neighbour."""


@cython.final
cdef class LearnedBins(BalancedBins):
    def __init__(self, ModelContext context, name, str kind):
        cdef Py_ssize_t row
        CountedFeature.__init__(self, context, name, kind)
        self.sample, self.sample_classes = np.zeros((0, SAMPLE)), np.zeros((0, SAMPLE), np.short)
        for row in range(MORE_BINS):
            self.order[row] = row
        self.discrete = True
        self.round_cuts()
        self.allow(BINS)

    cdef int allow(self, Py_ssize_t bins) except -1 with gil:
        """Make room for at least this many bins."""
        self.room = max(bins, self.room)
        self.sample = lengthened(self.sample, self.room)
        self.sample_classes = lengthened(self.sample_classes, self.room)
        self.counts.extend(self.room)
        self.bind()
        return 0

    cdef void bind(self) noexcept:
        """After either table may have moved."""
        self.totals, self.rows = &self.seen.cells[0, 0], &self.counts.cells[0, 0]
        self.width = self.counts.cells.shape[1]

    cdef void round_cuts(self) noexcept nogil:
        cdef Py_ssize_t i
        self.context.recuts += 1
        self.recut = self.context.recuts
        for i in range(CUT_PLACES):
            self.edges[i] = self.cuts[i] if i < self.values - 1 else INFINITY
            if i < self.values - 1 and self.edges[i] < self.cuts[i]:
                self.edges[i] = nextafterf(self.edges[i], INFINITY)

    cdef bint read(self, value) except -1:
        return self.hold(read_number(self.context, self.name, value))

    cdef bint hold(self, double number) noexcept:
        self.place(number)
        return not isnan(number)

    cdef bint likelihoods(self, double* out) noexcept:
        return self.values > 1 and CountedFeature.likelihoods(self, out)

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        return self.take(c, w)

    cdef int take(self, Py_ssize_t c, double w) except -1 nogil:
        if self.discrete and (self.cell < 0 or self.sample[self.cell, 0] != self.x):
            self.add_value()
        self.seen.touch(0)
        self.counts.touch(self.cell)
        cdef double worth = self.context.clock.worth
        cdef double chance = self.count_in(self.cell, c, w, worth, self.counts.worth(self.cell))
        return 0 if chance < 0 else self.offer(c, w * worth, chance)

    cdef int offer(self, Py_ssize_t c, double w, double chance) except -1 nogil:
        """Each slot of a full sample takes the event with a chance of its mass over the bin's."""
        cdef Py_ssize_t slot = self.sampled[self.cell]
        self.emphasise(w)
        if slot < SAMPLE:
            self.sampled[self.cell] += 1
        else:
            chance *= self.mass(self.cell) / (w * self.emphasis[c])
            if not chance < SAMPLE:
                return 0
            slot = <Py_ssize_t>chance
        self.sample[self.cell, slot], self.sample_classes[self.cell, slot] = self.x, c
        self.unsettled = not self.discrete
        if self.follower is None:
            return self.settle()
        self.follower.unsettled = True  # it settles them, once it has counted this event too
        return 0

    cdef int settle(self) except -1 nogil:
        if self.unsettled:
            self.unsettled = False
            self.rebalance(self.position)
        return 0

    cdef void add_value(self) noexcept nogil:
        if self.values == self.room:
            self.discrete = False
            return
        if self.cell >= 0 and self.x > self.sample[self.cell, 0]:
            self.position += 1
        cdef Py_ssize_t nearest = self.cell
        self.cell = self.insert(self.position)
        if self.follower is not None and nearest >= 0:
            fill(&self.shares[0], self.shares.shape[0], 0)
            self.follower.split(self.member, nearest, self.cell, &self.shares[0])
        self.sample[self.cell, 0] = self.x
        self.cut_between_values()

    cdef void cut_between_values(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.values - 1):
            self.cuts[i] = between(self.sample[self.order[i], 0], self.sample[self.order[i + 1], 0])
        self.round_cuts()

    cdef Py_ssize_t insert(self, Py_ssize_t position) noexcept nogil:
        """Put an empty bin at this position and give its row. The cut below it is left unset."""
        cdef Py_ssize_t i, row = self.order[self.values]
        for i in range(self.values, position, -1):
            self.order[i] = self.order[i - 1]
            self.cuts[i] = self.cuts[i - 1]
        if 0 < position:
            self.cuts[position] = self.cuts[position - 1]
        self.order[position], self.sampled[row] = row, 0
        self.values += 1
        return row

    cdef void delete(self, Py_ssize_t position) noexcept nogil:
        """Free an emptied bin. The one below it, or else the one above, takes its range."""
        cdef Py_ssize_t i, row = self.order[position]
        self.values -= 1
        for i in range(position, self.values):
            self.order[i] = self.order[i + 1]
        for i in range(max(0, position - 1), self.values):
            self.cuts[i] = self.cuts[i + 1]
        self.order[self.values] = row

    cdef int rebalance(self, Py_ssize_t position) except -1 nogil:
        cdef Py_ssize_t i, row = self.order[position], size = self.sampled[row], lightest = -1
        cdef double mass = self.mass(row), loss = 0, below, above, contrast, cost
        if size < LEAST_SAMPLE:
            return 0
        if self.values == self.room < MORE_BINS and self.follower is None and self.has_rare_class():
            self.allow(MORE_BINS)
        if self.values == self.room:
            loss, above = INFINITY, self.mass(self.order[0])
            for i in range(self.values - 1):
                below, above = above, self.mass(self.order[i + 1])
                if i != position and i + 1 != position and below * above < loss:
                    contrast = self.contrast(self.order[i], below, self.order[i + 1], above)
                    cost = below * above * (1 + CUT_WORTH * contrast)
                    if cost < loss:
                        lightest, loss = i, cost
        if not mass * mass / 4 > SPLIT_MARGIN * loss:
            return 0
        cdef Py_ssize_t left = self.median(row)
        cdef double share = <double>left / size
        if not share * (1 - share) * mass * mass > SPLIT_MARGIN * loss:
            return 0
        if lightest >= 0:
            self.join(lightest)
            position -= lightest < position
        return self.split(position, left)

    cdef double slope(self, Py_ssize_t position, Py_ssize_t c) noexcept nogil:
        """By its neighbours, how much commoner a class is in a bin's upper half than in its lower."""
        cdef Py_ssize_t first = max(0, position - 1), last = min(position + 1, self.values - 1)
        if first == last or not self.context.revised:
            return 1
        cdef double ratio = self.rate(self.order[last], c) / self.rate(self.order[first], c)
        return pow(ratio, 0.7 / (last - first))

    cdef Py_ssize_t median(self, Py_ssize_t row) noexcept nogil:
        """Sort a bin's sample; give the size of the left part in its most even split, or 0."""
        cdef Py_ssize_t i, j, size = self.sampled[row], best = 0
        for i in range(1, size):
            j = i
            while j and self.sample[row, j - 1] > self.sample[row, j]:
                self.swap(row, j - 1, j)
                j -= 1
        for i in range(LEAST_SIDE, size - LEAST_SIDE + 1):
            if self.sample[row, i - 1] < self.sample[row, i]:
                if i * (size - i) > best * (size - best):
                    best = i
        return best

    cdef inline void swap(self, Py_ssize_t row, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        self.sample[row, i], self.sample[row, j] = self.sample[row, j], self.sample[row, i]
        self.sample_classes[row, i], self.sample_classes[row, j] = (
            self.sample_classes[row, j], self.sample_classes[row, i]
        )

    cdef inline void move_sample(self, Py_ssize_t source, Py_ssize_t i, Py_ssize_t row) noexcept nogil:
        self.sample[row, self.sampled[row]] = self.sample[source, i]
        self.sample_classes[row, self.sampled[row]] = self.sample_classes[source, i]
        self.sampled[row] += 1

    cdef int split(self, Py_ssize_t position, Py_ssize_t left) except -1 nogil:
        cdef Py_ssize_t i, c, row = self.order[position], size = self.sampled[row]
        cdef double* shares = &self.shares[0]
        for c in range(self.context.classes):
            shares[c] = (size - left) * self.slope(position, c)
        cdef Py_ssize_t upper = self.insert(position + 1)
        cdef double low = self.sample[row, left - 1], high = self.sample[row, left], above, both
        # A repeated value keeps the cut close, so that later neighbours stay out of a spike's bin.
        if self.sample[row, left - 2] == low:
            self.cuts[position] = nextafter(low, INFINITY)
        else:
            self.cuts[position] = high if self.sample[row, left + 1] == high else between(low, high)
        for c in range(self.context.classes):
            # The class's own sampled events, plus two that fall as the whole sample does, tilted.
            above, both = 2 * shares[c] / (shares[c] + left), 2
            for i in range(size):
                if self.sample_classes[row, i] == c:
                    above, both = above + (i >= left), both + 1
            shares[c] = above / both
        self.counts.move(row, upper, shares)
        if self.follower is not None:
            self.follower.split(self.member, row, upper, shares)
        for i in range(left, size):
            self.move_sample(row, i, upper)
        self.sampled[row] = left
        self.round_cuts()
        return 0

    cdef int join(self, Py_ssize_t position) except -1 nogil:
        """Join the bin at this position with the next one."""
        cdef Py_ssize_t i, row = self.order[position], upper = self.order[position + 1]
        cdef double below = self.mass(row), above = self.mass(upper)
        cdef Py_ssize_t quota = <Py_ssize_t>(SAMPLE * above / (below + above) + 0.5) if above else 0
        self.thin(upper, max(quota, SAMPLE - self.sampled[row]))
        self.thin(row, SAMPLE - self.sampled[upper])
        for i in range(self.sampled[upper]):
            self.move_sample(upper, i, row)
        fill(&self.shares[0], self.shares.shape[0], 1)
        self.counts.move(upper, row, &self.shares[0])
        if self.follower is not None:
            self.follower.join(self.member, upper, row, &self.shares[0])
        self.delete(position + 1)
        return 0

    cdef void thin(self, Py_ssize_t row, Py_ssize_t size) noexcept nogil:
        while self.sampled[row] > size:
            self.swap(row, <Py_ssize_t>(self.random() * self.sampled[row]), self.sampled[row] - 1)
            self.sampled[row] -= 1

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        if self.discrete:
            return CountedFeature.can_unlearn(self, c, w) and self.sample[self.cell, 0] == self.x
        return self.seen.holds(0, c, w)

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        if self.discrete:
            return CountedFeature.unlearn(self, c, w)
        # Splits may have moved the event's weight: take what its own bin lacks from the nearest.
        cdef Py_ssize_t step, position, row
        cdef double taken
        self.seen.remove(0, c, w)
        if self.seen.cells[0, c] == 0:
            w = INFINITY
        for step in range(2 * self.values):
            position = self.position + (step + 1) // 2 * (1 if step % 2 else -1)
            if 0 <= position < self.values and w > 0:
                row = self.order[position]
                self.counts.touch(row)
                taken = fmin(w, self.counts.cells[row, c])
                self.counts.cells[row, c] -= taken
                w -= taken
        return 0

    cdef int release(self, Py_ssize_t cell) except -1:
        self.delete(self.position)
        self.cut_between_values()
        return 0

    cdef bint is_empty(self) except -1:
        return self.seen.total(0) == 0

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        """Learn their sampled values, each with its part of a bin's weight, in a mixed order."""
        cdef LearnedBins other = <LearnedBins>feature
        cdef Py_ssize_t c, row, i
        cdef double w
        if not self.values:
            self.restore_bins(other.export(), np.asarray(classes))
            self.allow(self.room)
            self.seen.absorb_row(0, other.seen, 0, classes, factor)
            for row in range(self.room):
                self.counts.absorb_row(row, other.counts, row, classes, factor)
            return 0
        events = []
        for row in other.numbers(other.order)[:other.values]:
            for c in range(classes.shape[0]):
                w = other.counts.weight(row, c) * factor
                slots = range(1 if other.discrete else other.sampled[row])
                slots = [i for i in slots if other.sample_classes[row, i] == c] or slots
                if w:
                    for i in slots:
                        events.append((self.random(), other.sample[row, i], classes[c], w / len(slots)))
        for _, x, c, w in sorted(events):
            self.hold(x)
            self.learn(c, w)
        return 0

    cdef int arrange(self, keep) except -1:
        moved = np.full(MAX_CLASSES + 1, -1, np.short)  # the last entry keeps -1 as it is
        moved[keep] = np.arange(len(keep))
        self.sample_classes = moved[np.asarray(self.sample_classes)]
        self.shares = np.zeros(self.context.width)
        BalancedBins.arrange(self, keep)
        self.bind()
        return 0

    cdef dict export(self):
        return CountedFeature.export(self) | {
            "bins": self.values, "cuts": np.array(self.cuts)[:self.room],
            "order": self.numbers(self.order), "sampled": self.numbers(self.sampled),
            "sample": np.array(self.sample), "sample_classes": np.array(self.sample_classes, np.int64),
            "discrete": self.discrete, "seed": self.seed,
        }

    cdef object numbers(self, const unsigned char* by_bin):
        return np.frombuffer(by_bin[:self.room], np.uint8).astype(np.int64)

    cdef int restore_bins(self, dict state, classes) except -1:
        cdef Py_ssize_t i, room = len(state["order"])
        cdef const double[:] cuts = state["cuts"]
        cdef const int64_t[:] order = state["order"], sampled = state["sampled"]
        if room > MORE_BINS or not room == len(cuts) == len(sampled):
            raise ValueError(f"feature {shown(self.name)} has {room} bins")
        self.values, self.discrete, self.seed = state["bins"], state["discrete"], state["seed"]
        for i in range(MORE_BINS):
            self.order[i] = order[i] if i < room else i
        for i in range(room):
            self.cuts[i], self.sampled[i] = cuts[i], sampled[i]
        self.round_cuts()
        self.room, self.sample = room, np.array(state["sample"])
        self.sample_classes = np.append(classes, -1).astype(np.short)[state["sample_classes"]]
        return 0

    cdef int restore(self, dict state) except -1:
        self.restore_bins(state, np.arange(self.context.classes))
        CountedFeature.restore(self, state)
        return self.allow(self.room)

    cdef dict describe(self):
        return {
            "weights": self.seen.weights()[0],
            "counts": self.counts.weights()[self.numbers(self.order)[:self.values]],
            "cuts": np.array(self.cuts)[:max(0, self.values - 1)],
        }


cdef int learn_each(PyObject** features, Py_ssize_t size, Py_ssize_t c, double w, bint fading) except -1:
    """Settled bins take so little that a call for each would be most of their cost."""
    cdef Py_ssize_t i
    cdef double chance
    for i in range(size):
        if fading or features[i].ob_type != <PyTypeObject*>LearnedBins or (<LearnedBins>features[i]).discrete:
            (<Feature>features[i]).learn(c, w)
        elif (chance := (<LearnedBins>features[i]).count_in((<LearnedBins>features[i]).cell, c, w, 1, 1)) >= 0:
            (<LearnedBins>features[i]).offer(c, w, chance)
    return 0


cdef inline double between(double low, double high) noexcept nogil:
    """A cut that puts `low` below it and `high` on or above it."""
    cdef double middle = (low + high) / 2
    return middle if middle > low else high
