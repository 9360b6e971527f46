# Counts seen as masses, in which a rare class weighs about as much as a common one. A model stored
# in format 1 has no such balance, so its bins go on as they began.

cdef double CLASS_MASS = 2  # that the classes share evenly, for the 1 that the events do
cdef double FEW_EVENTS = 8  # a class with this many has half of its share


cdef class Balanced(Counted):
    cdef double[::1] emphasis  # the mass of one unit of each class's weight, as of `emphasise`

    cdef inline void emphasise(self, double w) noexcept:
        """`w` is the present weight of one event."""
        cdef Py_ssize_t c, classes = self.context.classes
        cdef double even = 1 / self.seen.total(0), worth = self.seen.worth(0)
        cdef double share = CLASS_MASS / classes if self.context.revised else 0
        for c in range(classes):
            self.emphasis[c] = even + share / (self.seen.cells[0, c] * worth + FEW_EVENTS * w)

    cdef inline double mass(self, Py_ssize_t row) noexcept:
        cdef const double* counts = &self.counts.cells[row, 0]
        return dot(counts, &self.emphasis[0], self.context.classes) * self.counts.worth(row)

    cdef inline double rate(self, Py_ssize_t row, Py_ssize_t c) noexcept:
        """The class's part of a row's mass, kept off zero."""
        cdef double part = self.counts.weight(row, c) * self.emphasis[c] / self.mass(row)
        return 0.001 + (part if 0 < part < 2 else 0)

    cdef inline double contrast(
        self, Py_ssize_t one, double one_mass, Py_ssize_t other, double other_mass
    ) noexcept:
        """How much the classes of two rows differ: from 0 to 2."""
        cdef Py_ssize_t c
        cdef double gap, total = 0
        for c in range(self.context.classes if self.context.revised and one_mass * other_mass else 0):
            gap = self.counts.weight(one, c) / one_mass - self.counts.weight(other, c) / other_mass
            total += (gap * self.emphasis[c]) ** 2
        return total

    cdef inline bint has_rare_class(self) noexcept:
        """One that has been seen often enough to tell, with under an eighth of an even share."""
        cdef Py_ssize_t c, classes = self.context.classes
        cdef double weight, total = self.seen.total(0)
        for c in range(classes if self.context.revised else 0):
            weight = self.seen.weight(0, c)
            if weight * self.emphasis[c] > 0.6 * CLASS_MASS / classes and 8 * classes * weight < total:
                return True
        return False

    cdef int arrange(self, keep) except -1:
        self.emphasis = np.zeros(self.context.width)
        return Counted.arrange(self, keep)
