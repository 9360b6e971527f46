# The latest rows that the trees learn from, in a ring. A row is its codes, never its values.

cdef enum:
    KEPT_ROWS = 1 << 15
    FIRST_ROWS = 256  # allocated at the start


@cython.final
cdef class Rows:
    cdef Context context
    cdef unsigned char[:, ::1] codes  # by member, then by row
    cdef short[::1] labels
    cdef float[::1] weights
    cdef float[:, ::1] margins  # the trees' scores, less that of a tree withdrawn for a refit
    cdef Py_ssize_t size
    cdef int64_t added

    def __init__(self, Context context, Py_ssize_t members):
        self.context = context
        self.codes = np.zeros((members, FIRST_ROWS), np.uint8)
        self.labels, self.weights = np.zeros(FIRST_ROWS, np.int16), np.zeros(FIRST_ROWS, np.float32)
        self.margins = np.zeros((FIRST_ROWS, context.width), np.float32)

    cdef inline Py_ssize_t stride(self) noexcept:
        return self.codes.shape[1]

    cdef int allocate(self, Py_ssize_t rows) except -1:
        self.codes = rearranged(self.codes, range(self.size), rows)
        self.labels, self.weights = lengthened(self.labels, rows), lengthened(self.weights, rows)
        self.margins = lengthened(self.margins, rows)
        return 0

    cdef int add_member(self) except -1:
        """Earlier rows have a gap for it."""
        self.codes = lengthened(self.codes, self.codes.shape[0] + 1)
        self.codes[self.codes.shape[0] - 1, :] = TREE_CODES - 1
        return 0

    cdef Py_ssize_t add(self, const unsigned char* codes, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t member, row = self.added % KEPT_ROWS
        if row == self.stride():
            self.allocate(min(2 * row, KEPT_ROWS))
        for member in range(self.codes.shape[0]):
            self.codes[member, row] = codes[member]
        self.labels[row], self.weights[row] = c, min(w, 1e12)  # so that sums fit a float
        self.added, self.size = self.added + 1, max(self.size, row + 1)
        return row

    cdef int arrange(self, keep) except -1:
        self.margins = rearranged(self.margins, keep, self.context.width)
        return 0

    cdef dict export(self):
        return {
            "codes": np.asarray(self.codes)[:, :self.size].copy(),
            "labels": np.array(self.labels)[:self.size],
            "weights": np.array(self.weights)[:self.size],
            "margins": np.asarray(self.margins)[:self.size, :self.context.classes].copy(),
            "added": self.added,
        }

    cdef int restore(self, dict state) except -1:
        self.codes, self.labels = np.array(state["codes"]), np.array(state["labels"])
        self.weights, self.size = np.array(state["weights"]), len(state["weights"])
        self.margins = rearranged(state["margins"], range(self.context.classes), self.context.width)
        self.added = state["added"]
        return self.allocate(max(FIRST_ROWS, self.size))
