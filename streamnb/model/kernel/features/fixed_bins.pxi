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
cdef class FixedBins(Counted):
    cdef double[::1] cuts
    cdef unsigned char[::1] used  # a bin is like a category: it counts once it has been seen
    cdef Py_ssize_t position

    def __init__(self, Context context, name, cuts):
        Counted.__init__(self, context, name, "histogram")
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
        return Counted.export(self) | {"used": np.array(self.used)}

    cdef int restore(self, dict state) except -1:
        self.used = lengthened(state["used"], self.used.shape[0])
        self.values = np.count_nonzero(self.used)
        Counted.restore(self, state)
        return self.counts.extend(self.used.shape[0])

    cdef dict describe(self):
        return Counted.describe(self) | {"cuts": np.array(self.cuts)}
