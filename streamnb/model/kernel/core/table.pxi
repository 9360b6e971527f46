# Rows of weights that may fade, with the classes contiguous in each row.

# What is left of a weight after unlearning is zero if it is within this share of the amount taken.
cdef double ROUNDING = 1e-9

cdef enum:
    # A table of values keeps its later rows sparse, once a row would take more than a value does.
    ALWAYS_DENSE_WIDTH = 8
    DENSE_CELLS = 1 << 16
    LEAST_DENSE_ROWS = 64  # a dependence reads the first rows in place
    ALL_ROWS = 1 << 30

cdef int64_t[::1] NO_EPOCHS = np.zeros(64, np.int64)


cdef object rearranged(array, keep, Py_ssize_t width):
    """A copy whose last axis holds the classes in `keep`, then zeros up to `width`."""
    old = np.asarray(array)
    new = np.zeros((*old.shape[:old.ndim - 1], width), old.dtype)
    new[..., :len(keep)] = old[..., keep]
    return new


cdef object lengthened(array, Py_ssize_t length):
    old = np.asarray(array)
    new = np.zeros((length, *old.shape[1:]), old.dtype)
    new[:len(old)] = old[:length]
    return new


cdef inline bint covers(double held, double amount) noexcept:
    return held >= amount * (1 - ROUNDING)


cdef inline double less(double held, double amount) noexcept:
    return held - amount if held > amount * (1 + ROUNDING) else 0


@cython.final
cdef class Table:
    cdef Context context
    cdef Clock clock
    cdef Py_ssize_t dense  # rows from here on are in `sparse`, not in `cells`
    cdef double[:, ::1] cells
    cdef int64_t[::1] epochs
    cdef Py_ssize_t rows
    cdef bint of_values  # it is of categories or words, and so may have sparse rows
    cdef SparseRows sparse

    def __init__(self, Context context, Py_ssize_t rows):
        self.context, self.clock, self.rows, self.dense = context, context.clock, rows, ALL_ROWS
        self.cells = np.zeros((rows, context.width))
        self.epochs = self.first_epochs(rows)

    cdef inline int64_t[::1] first_epochs(self, Py_ssize_t rows):
        """Where nothing fades they stay zero, so the many small tables of a wide model share them."""
        if self.clock.half_life or rows > NO_EPOCHS.shape[0]:
            return np.zeros(rows, np.int64)
        return NO_EPOCHS

    cdef int extend(self, Py_ssize_t rows) except -1:
        if rows > self.epochs.shape[0]:
            self.epochs = lengthened(self.epochs, rows + rows // 2 + 4)
        if min(rows, self.dense) > self.cells.shape[0]:
            self.cells = lengthened(self.cells, min(rows + rows // 2 + 4, self.dense))
        if rows > self.dense:
            if self.sparse is None:
                self.sparse = SparseRows(self.context)
            self.sparse.extend(rows)
        if self.of_values:
            self.context.full_rows += max(0, min(rows, self.dense) - self.rows)
        self.rows = max(rows, self.rows)
        return 0

    cdef int thin_out(self) except -1:
        """Keep no more dense rows than the present width allows."""
        if not self.of_values or self.context.width <= ALWAYS_DENSE_WIDTH:
            return 0
        cdef Py_ssize_t before = min(self.rows, self.dense)
        self.dense = min(self.dense, max(LEAST_DENSE_ROWS, DENSE_CELLS // self.context.width))
        if before > self.dense:
            self.extend(self.rows)
            cells = np.asarray(self.cells)[self.dense:before]
            rows, classes = np.nonzero(cells)
            self.sparse.fill(rows + self.dense, classes, cells[rows, classes])
            self.context.full_rows -= before - self.dense
        if self.cells.shape[0] > self.dense:
            self.cells = lengthened(self.cells, self.dense)
        return 0

    cdef inline const double* stored(self, Py_ssize_t row) noexcept:
        """The row's cells, valid until another row is asked for."""
        return &self.cells[row, 0] if row < self.dense else self.sparse.whole(row)

    cdef inline double cell(self, Py_ssize_t row, Py_ssize_t c) noexcept:
        return self.cells[row, c] if row < self.dense else self.sparse.get(row, c)

    cdef inline int put(self, Py_ssize_t row, Py_ssize_t c, double stored) except -1:
        if row >= self.dense:
            return self.sparse.put(row, c, stored)
        self.cells[row, c] = stored
        return 0

    cdef int truncate(self, Py_ssize_t rows) except -1:
        self.cells, self.epochs = lengthened(self.cells, rows), lengthened(self.epochs, rows)
        self.rows = rows
        return 0

    cdef inline double worth(self, Py_ssize_t row) noexcept:
        """What one stored unit of this row weighs now."""
        if not self.clock.half_life:
            return 1
        return self.clock.worth * self.clock.conversion(self.epochs[row])

    cdef inline double weight(self, Py_ssize_t row, Py_ssize_t c) noexcept:
        return self.cell(row, c) * self.worth(row)

    cdef inline double total(self, Py_ssize_t row) noexcept:
        """The row's present weight over all classes."""
        return total_of(self.stored(row), self.context.classes) * self.worth(row)

    cdef inline void touch(self, Py_ssize_t row) noexcept:
        """Bring a row into this epoch's units, before writing to it."""
        if self.clock.half_life and self.epochs[row] != self.clock.epoch:
            self.convert(row)

    cdef void convert(self, Py_ssize_t row) noexcept:
        cdef double factor = self.clock.conversion(self.epochs[row])
        cdef Py_ssize_t c
        if row >= self.dense:
            self.sparse.scale(row, factor)
        for c in range(self.context.classes if row < self.dense else 0):
            self.cells[row, c] *= factor
            if fabs(self.cells[row, c]) < FORGOTTEN:
                self.cells[row, c] = 0
        self.epochs[row] = self.clock.epoch

    cdef inline void add(self, Py_ssize_t row, Py_ssize_t c, double w) noexcept:
        """To a dense row."""
        self.touch(row)
        self.cells[row, c] += w

    cdef inline int count(self, Py_ssize_t row, Py_ssize_t c, double w) except -1:
        """Add to any row, which may take memory."""
        self.touch(row)
        return self.put(row, c, self.cell(row, c) + w)

    cdef inline void move(self, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept:
        """Move each class's share of one row to another."""
        cdef Py_ssize_t c
        cdef double moved
        self.touch(source)
        self.touch(target)
        for c in range(self.context.classes):
            moved = self.cells[source, c] * shares[c]
            self.cells[source, c] -= moved
            self.cells[target, c] += moved

    cdef void copy_row(self, Py_ssize_t row, Table other, Py_ssize_t theirs) noexcept:
        """From another table of this model."""
        self.cells[row, :], self.epochs[row] = other.cells[theirs, :], other.epochs[theirs]

    cdef bint holds(self, Py_ssize_t row, Py_ssize_t c, double w) noexcept:
        return covers(self.weight(row, c), w * self.clock.worth)

    cdef int remove(self, Py_ssize_t row, Py_ssize_t c, double w) except -1:
        self.touch(row)
        return self.put(row, c, less(self.cell(row, c), w))

    cdef object worths(self):
        age = np.clip(np.asarray(self.epochs)[:self.rows] - self.clock.epoch, -64, 16)
        return np.ldexp(self.clock.worth, EPOCH_HALF_LIVES * age.astype(np.intc))

    cdef object dense_cells(self):
        return np.asarray(self.cells)[:self.rows, :self.context.classes]

    cdef object weights(self):
        """Every present weight of the dense rows, as a new array of rows by classes."""
        return self.dense_cells() * self.worths()[:self.dense, None]

    cdef dict describe(self):
        """The present weights. Those of sparse rows are (rows, classes, weights)."""
        if self.sparse is None:
            return {"counts": self.weights()}
        rows, classes, cells = self.sparse.export().values()
        return {"counts": self.weights(), "sparse": (rows, classes, cells * self.worths()[rows])}

    cdef int absorb_row(
        self, Py_ssize_t row, Table other, Py_ssize_t theirs, Py_ssize_t[::1] classes, double factor
    ) except -1:
        """Add a row of another model's table. `classes` gives our index for each of its classes."""
        cdef Py_ssize_t c
        cdef const double* cells = other.stored(theirs)
        cdef double worth = other.worth(theirs)
        for c in range(classes.shape[0]):
            if cells[c]:
                self.count(row, classes[c], cells[c] * worth * factor)
        return 0

    cdef int arrange(self, keep) except -1:
        self.thin_out()
        self.cells = rearranged(self.cells, keep, self.context.width)
        return 0 if self.sparse is None else self.sparse.arrange(keep)

    cdef dict export(self):
        state = {"cells": np.array(self.dense_cells())}
        if self.sparse is not None:
            state["sparse"] = self.sparse.export() | {"length": self.rows}
        if self.clock.half_life:
            state["epochs"] = np.array(np.asarray(self.epochs)[:self.rows])
        return state

    cdef int restore(self, dict state) except -1:
        cells, sparse = state["cells"], state.get("sparse")
        self.cells = rearranged(cells[:self.dense], range(self.context.classes), self.context.width)
        self.rows = self.cells.shape[0]
        if self.of_values:
            self.context.full_rows += self.rows
        length = len(cells) if sparse is None else sparse["length"]
        self.epochs = lengthened(state["epochs"], length) if "epochs" in state else self.first_epochs(length)
        self.extend(length)
        if len(cells) > self.dense:  # format 1 has no sparse rows
            rows, classes = np.nonzero(cells[self.dense:])
            self.sparse.fill(rows + self.dense, classes, cells[rows + self.dense, classes])
        if sparse is not None:
            self.sparse.fill(sparse["rows"], sparse["classes"], sparse["cells"])
        return 0
