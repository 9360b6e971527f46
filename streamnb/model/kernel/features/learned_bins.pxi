# A number, counted in bins of about equal weight that are learned from the stream.
#
# The first distinct values get a bin each. After that, each bin keeps a small random sample of its
# events. A heavy bin is split at its sample's median, and two light neighbours are joined to make
# room, whenever that lowers the sum of squared weights. Only ranks matter, so heavy tails do no
# harm; a repeated value cannot be split, so a spike ends up alone in its bin.

cdef enum:
    BINS = 16
    SAMPLE = 16
    LEAST_SAMPLE = 6  # to split on
    LEAST_SIDE = 2    # sampled values on each side of a new cut

cdef double SPLIT_MARGIN = 1.25  # a split must gain this much more than the join loses


@cython.final
cdef class LearnedBins(Counted):
    cdef double[::1] cuts       # values - 1 of them are in use
    cdef int64_t[::1] order     # the row of each bin from left to right, then the free rows
    cdef double[:, ::1] sample  # by row
    cdef int64_t[:, ::1] sample_classes
    cdef int64_t[::1] sampled
    cdef double[::1] shares     # of each class, that move from one bin to another
    cdef bint discrete          # every bin still holds a single value
    cdef uint64_t seed
    cdef double x
    cdef Py_ssize_t position
    cdef bint unsettled  # the bin at `position` has a new sampled value
    cdef Pairs pairs     # whose counts must follow the bins, or None

    def __init__(self, Context context, name, str kind):
        Counted.__init__(self, context, name, kind)
        self.counts.extend(BINS)
        self.cuts, self.order = np.zeros(BINS), np.arange(BINS, dtype=np.int64)
        self.sample = np.zeros((BINS, SAMPLE))
        self.sample_classes = np.zeros((BINS, SAMPLE), np.int64)
        self.sampled = np.zeros(BINS, np.int64)
        self.discrete = True

    cdef bint read(self, value) except -1:
        return self.hold(read_number(self.context, self.name, value))

    cdef bint hold(self, double number) noexcept:
        cdef Py_ssize_t i, position = 0
        for i in range(self.values - 1):  # among so few, a binary search loses by its branches
            position += self.cuts[i] <= number
        self.x, self.position = number, position
        self.cell = self.order[self.position] if self.values else -1
        return not isnan(number)

    cdef bint likelihoods(self, double* out) noexcept:
        return self.values > 1 and Counted.likelihoods(self, out)

    cdef inline double random(self) noexcept:
        """Uniform in [0, 1), from Knuth's MMIX generator. The same events give the same bins."""
        self.seed = self.seed * 6364136223846793005ULL + 1442695040888963407ULL
        return (self.seed >> 11) * (1.0 / (1ULL << 53))

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t slot
        cdef double chance
        if self.discrete and (self.cell < 0 or self.sample[self.cell, 0] != self.x):
            self.add_value()
        self.count(c, w)
        slot = self.sampled[self.cell]
        if slot < SAMPLE:
            self.sampled[self.cell] += 1
        else:
            # Each slot takes the event with a chance of w / the bin's weight.
            chance = self.random() * self.counts.total(self.cell) / (w * self.context.clock.worth)
            if not chance < SAMPLE:
                return 0
            slot = <Py_ssize_t>chance
        self.sample[self.cell, slot], self.sample_classes[self.cell, slot] = self.x, c
        self.unsettled = not self.discrete
        if self.pairs is None:  # otherwise they settle it, once they have counted this event too
            self.settle()
        return 0

    cdef int settle(self) except -1:
        if self.unsettled:
            self.unsettled = False
            self.rebalance(self.position)
        return 0

    cdef void add_value(self) noexcept:
        if self.values == BINS:
            self.discrete = False
            return
        if self.cell >= 0 and self.x > self.sample[self.cell, 0]:
            self.position += 1
        self.cell = self.insert(self.position)
        self.sample[self.cell, 0] = self.x
        self.cut_between_values()

    cdef void cut_between_values(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.values - 1):
            self.cuts[i] = between(self.sample[self.order[i], 0], self.sample[self.order[i + 1], 0])

    cdef Py_ssize_t insert(self, Py_ssize_t position) noexcept:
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

    cdef void delete(self, Py_ssize_t position) noexcept:
        """Free an emptied bin. The one below it, or else the one above, takes its range."""
        cdef Py_ssize_t i, row = self.order[position]
        self.values -= 1
        for i in range(position, self.values):
            self.order[i] = self.order[i + 1]
        for i in range(max(0, position - 1), self.values):
            self.cuts[i] = self.cuts[i + 1]
        self.order[self.values] = row

    cdef int rebalance(self, Py_ssize_t position) except -1:
        cdef Py_ssize_t i, row = self.order[position], size = self.sampled[row], lightest = -1
        cdef double weight = self.counts.total(row), loss = 0, below, above
        if size < LEAST_SAMPLE:
            return 0
        if self.values == BINS:
            loss, above = INFINITY, self.counts.total(self.order[0])
            for i in range(BINS - 1):
                below, above = above, self.counts.total(self.order[i + 1])
                if i != position and i + 1 != position and below * above < loss:
                    lightest, loss = i, below * above
        if weight * weight / 4 <= SPLIT_MARGIN * loss:
            return 0
        cdef Py_ssize_t left = self.median(row)
        cdef double share = <double>left / size
        if share * (1 - share) * weight * weight <= SPLIT_MARGIN * loss:
            return 0
        if lightest >= 0:
            self.join(lightest)
            position -= lightest < position
        return self.split(position, left)

    cdef Py_ssize_t median(self, Py_ssize_t row) noexcept:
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

    cdef inline void swap(self, Py_ssize_t row, Py_ssize_t i, Py_ssize_t j) noexcept:
        self.sample[row, i], self.sample[row, j] = self.sample[row, j], self.sample[row, i]
        self.sample_classes[row, i], self.sample_classes[row, j] = (
            self.sample_classes[row, j], self.sample_classes[row, i]
        )

    cdef inline void move_sample(self, Py_ssize_t source, Py_ssize_t i, Py_ssize_t row) noexcept:
        self.sample[row, self.sampled[row]] = self.sample[source, i]
        self.sample_classes[row, self.sampled[row]] = self.sample_classes[source, i]
        self.sampled[row] += 1

    cdef int split(self, Py_ssize_t position, Py_ssize_t left) except -1:
        cdef Py_ssize_t i, c, row = self.order[position], size = self.sampled[row]
        cdef Py_ssize_t upper = self.insert(position + 1)
        cdef double low = self.sample[row, left - 1], high = self.sample[row, left], above, both
        # A repeated value keeps the cut close, so that later neighbours stay out of a spike's bin.
        if self.sample[row, left - 2] == low:
            self.cuts[position] = nextafter(low, INFINITY)
        else:
            self.cuts[position] = high if self.sample[row, left + 1] == high else between(low, high)
        cdef double* shares = &self.shares[0]
        for c in range(self.context.classes):
            # The class's own sampled events, plus two that fall as the whole sample does.
            above, both = 2.0 * (size - left) / size, 2
            for i in range(size):
                if self.sample_classes[row, i] == c:
                    above, both = above + (i >= left), both + 1
            shares[c] = above / both
        self.move(row, upper, shares)
        for i in range(left, size):
            self.move_sample(row, i, upper)
        self.sampled[row] = left
        return 0

    cdef int join(self, Py_ssize_t position) except -1:
        """Join the bin at this position with the next one."""
        cdef Py_ssize_t i, row = self.order[position], upper = self.order[position + 1]
        cdef double below = self.counts.total(row), above = self.counts.total(upper)
        cdef Py_ssize_t quota = <Py_ssize_t>(SAMPLE * above / (below + above) + 0.5) if above else 0
        self.thin(upper, max(quota, SAMPLE - self.sampled[row]))
        self.thin(row, SAMPLE - self.sampled[upper])
        for i in range(self.sampled[upper]):
            self.move_sample(upper, i, row)
        self.shares[:] = 1
        self.move(upper, row, &self.shares[0])
        self.delete(position + 1)
        return 0

    cdef void move(self, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept:
        self.counts.move(source, target, shares)
        if self.pairs is not None:
            self.pairs.move(self.member, source, target, shares)

    cdef void thin(self, Py_ssize_t row, Py_ssize_t size) noexcept:
        while self.sampled[row] > size:
            self.swap(row, <Py_ssize_t>(self.random() * self.sampled[row]), self.sampled[row] - 1)
            self.sampled[row] -= 1

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        if self.discrete:
            return Counted.can_unlearn(self, c, w) and self.sample[self.cell, 0] == self.x
        return self.seen.holds(0, c, w)

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        if self.discrete:
            return Counted.unlearn(self, c, w)
        # Splits may have moved the event's weight: take what its own bin lacks from the nearest.
        cdef Py_ssize_t step, position, row
        cdef double taken
        self.seen.remove(0, c, w)
        if self.seen.cells[0, c] == 0:
            w = INFINITY
        for step in range(2 * BINS):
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
            self.seen.absorb_row(0, other.seen, 0, classes, factor)
            for row in range(BINS):
                self.counts.absorb_row(row, other.counts, row, classes, factor)
            return 0
        events = []
        for row in other.order[:other.values]:
            for c in range(classes.shape[0]):
                w = other.counts.weight(row, c) * factor
                slots = range(1 if other.discrete else other.sampled[row])
                slots = [i for i in slots if other.sample_classes[row, i] == c] or slots
                for i in slots if w else ():
                    events.append((self.random(), other.sample[row, i], classes[c], w / len(slots)))
        for _, x, c, w in sorted(events):
            self.hold(x)
            self.learn(c, w)
        return 0

    cdef int arrange(self, keep) except -1:
        moved = np.full(MAX_CLASSES + 1, -1, np.int64)  # the last entry keeps -1 as it is
        moved[keep] = np.arange(len(keep))
        self.sample_classes = moved[np.asarray(self.sample_classes)]
        self.shares = np.zeros(self.context.width)
        return Counted.arrange(self, keep)

    cdef dict export(self):
        return Counted.export(self) | {
            "bins": self.values, "cuts": np.array(self.cuts), "order": np.array(self.order),
            "sample": np.array(self.sample), "sample_classes": np.array(self.sample_classes),
            "sampled": np.array(self.sampled), "discrete": self.discrete, "seed": self.seed,
        }

    cdef int restore_bins(self, dict state, classes) except -1:
        self.values, self.discrete, self.seed = state["bins"], state["discrete"], state["seed"]
        self.cuts, self.order = np.array(state["cuts"]), np.array(state["order"])
        self.sample, self.sampled = np.array(state["sample"]), np.array(state["sampled"])
        self.sample_classes = np.append(classes, -1).astype(np.int64)[state["sample_classes"]]
        return 0

    cdef int restore(self, dict state) except -1:
        self.restore_bins(state, np.arange(self.context.classes))
        return Counted.restore(self, state)

    cdef dict describe(self):
        return {
            "weights": self.seen.weights()[0],
            "counts": self.counts.weights()[np.asarray(self.order)[:self.values]],
            "cuts": np.array(self.cuts)[:max(0, self.values - 1)],
        }


cdef inline double between(double low, double high) noexcept:
    """A cut that puts `low` below it and `high` on or above it."""
    cdef double middle = (low + high) / 2
    return middle if middle > low else high
