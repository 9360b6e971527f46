# Rows of weights that may fade, with the classes contiguous in each row.

# What is left of a weight after unlearning is zero if it is within this share of the amount taken.
cdef double ROUNDING = 1e-9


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
    cdef double[:, ::1] cells
    cdef int64_t[::1] epochs
    cdef Py_ssize_t rows

    def __init__(self, Context context, Py_ssize_t rows):
        self.context, self.clock, self.rows = context, context.clock, rows
        self.cells = np.zeros((rows, context.width))
        self.epochs = np.zeros(rows, np.int64)

    cdef int extend(self, Py_ssize_t rows) except -1:
        if rows > self.cells.shape[0]:
            self.cells = lengthened(self.cells, rows + rows // 2 + 4)
            self.epochs = lengthened(self.epochs, self.cells.shape[0])
        self.rows = max(rows, self.rows)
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
        return self.cells[row, c] * self.worth(row)

    cdef inline double total(self, Py_ssize_t row) noexcept:
        """The row's present weight over all classes."""
        return total_of(&self.cells[row, 0], self.context.classes) * self.worth(row)

    cdef inline void touch(self, Py_ssize_t row) noexcept:
        """Bring a row into this epoch's units, before writing to it."""
        if self.clock.half_life and self.epochs[row] != self.clock.epoch:
            self.convert(row)

    cdef void convert(self, Py_ssize_t row) noexcept:
        cdef double factor = self.clock.conversion(self.epochs[row])
        cdef Py_ssize_t c
        for c in range(self.context.classes):
            self.cells[row, c] *= factor
            if fabs(self.cells[row, c]) < FORGOTTEN:
                self.cells[row, c] = 0
        self.epochs[row] = self.clock.epoch

    cdef inline void add(self, Py_ssize_t row, Py_ssize_t c, double w) noexcept:
        self.touch(row)
        self.cells[row, c] += w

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

    cdef void remove(self, Py_ssize_t row, Py_ssize_t c, double w) noexcept:
        self.touch(row)
        self.cells[row, c] = less(self.cells[row, c], w)

    cdef object weights(self):
        """Every present weight, as a new array of rows by classes."""
        age = np.clip(np.asarray(self.epochs)[:self.rows] - self.clock.epoch, -64, 16)
        worth = np.ldexp(self.clock.worth, EPOCH_HALF_LIVES * age.astype(np.intc))
        return np.asarray(self.cells)[:self.rows, :self.context.classes] * worth[:, None]

    cdef void absorb_row(
        self, Py_ssize_t row, Table other, Py_ssize_t theirs, Py_ssize_t[::1] classes, double factor
    ) noexcept:
        """Add a row of another model's table. `classes` gives our index for each of its classes."""
        cdef Py_ssize_t c
        for c in range(classes.shape[0]):
            self.add(row, classes[c], other.weight(theirs, c) * factor)

    cdef int arrange(self, keep) except -1:
        self.cells = rearranged(self.cells, keep, self.context.width)
        return 0

    cdef dict export(self):
        state = {"cells": np.array(np.asarray(self.cells)[:self.rows, :self.context.classes])}
        if self.clock.half_life:
            state["epochs"] = np.array(np.asarray(self.epochs)[:self.rows])
        return state

    cdef int restore(self, dict state) except -1:
        self.cells = rearranged(state["cells"], range(self.context.classes), self.context.width)
        self.rows = self.cells.shape[0]
        self.epochs = lengthened(state.get("epochs", np.zeros(0, np.int64)), self.rows)
        return 0
