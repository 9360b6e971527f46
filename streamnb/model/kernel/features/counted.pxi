# The base of the kinds in which a value falls into one cell: categories and bins.


cdef class Counted(Feature):
    cdef Table seen    # one row: the weight of each class's events that had the feature
    cdef Table counts  # a row for each cell
    cdef Py_ssize_t values  # V, the cells in use
    cdef Py_ssize_t cell    # of the value held, or -1 if no class has seen it

    def __init__(self, Context context, name, str kind):
        Feature.__init__(self, context, name, kind)
        self.seen, self.counts = Table(context, 1), Table(context, 0)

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

    cdef inline int count(self, Py_ssize_t c, double w) except -1:
        self.seen.add(0, c, w)
        return self.counts.count(self.cell, c, w)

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
