cimport cython
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport DecayClock, ModelContext
from streamnb.model.core._vectors cimport fold_row, folded, highest, largest, take_exps, take_logs, total_of

cdef struct SparseCell:
    double weight
    Py_ssize_t c

cdef struct SparseRow:  # in the order of their classes
    SparseCell* items
    int size, room

cdef extern from *:
    # What is left of a weight after unlearning is zero if it is within this share of the amount taken.
    const double ROUNDING "1e-09"

cdef int check_name(str what, name) except -1


cdef inline bint covers(double held, double amount) noexcept:
    return held >= amount * (1 - ROUNDING)


cdef inline double less(double held, double amount) noexcept:
    return held - amount if held > amount * (1 + ROUNDING) else 0


cdef inline bint normalise(double* logs, Py_ssize_t size) noexcept nogil:
    """Turn log scores into probabilities in place. False if every class is impossible."""
    cdef double top = largest(logs, size)
    cdef Py_ssize_t c
    if top == -INFINITY:
        return False
    for c in range(size):
        logs[c] -= top
    take_exps(logs, size)
    cdef double total = total_of(logs, size)
    for c in range(size):
        logs[c] /= total
    return True


@cython.final
cdef class SparseRows:
    cdef ModelContext context
    cdef SparseRow* rows
    cdef Py_ssize_t room
    cdef double[::1] spread  # the row that was last asked for whole

    cdef int extend(self, Py_ssize_t rows) except -1
    cdef inline int place(self, SparseRow* row, Py_ssize_t c) noexcept nogil
    cdef double get(self, Py_ssize_t index, Py_ssize_t c) noexcept nogil
    cdef int put(self, Py_ssize_t index, Py_ssize_t c, double weight) except -1
    cdef void prune(self, SparseRow* row) noexcept nogil
    cdef double* whole(self, Py_ssize_t index) noexcept nogil
    cdef void scale(self, Py_ssize_t index, double factor) noexcept nogil
    cdef int arrange(self, keep) except -1
    cdef dict export(self)
    cdef int fill(self, rows, classes, cells) except -1


@cython.final
cdef class CountTable:
    cdef ModelContext context
    cdef DecayClock clock
    cdef Py_ssize_t dense  # rows from here on are in `sparse`, not in `cells`
    cdef double[:, ::1] cells
    cdef int64_t[::1] epochs
    cdef Py_ssize_t rows
    cdef bint of_values  # it is of categories or words, and so may have sparse rows
    cdef SparseRows sparse

    cdef inline int64_t[::1] first_epochs(self, Py_ssize_t rows)
    cdef int extend(self, Py_ssize_t rows) except -1
    cdef int thin_out(self) except -1
    cdef int truncate(self, Py_ssize_t rows) except -1
    cdef void convert(self, Py_ssize_t row) noexcept nogil
    cdef void move(self, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept nogil
    cdef void copy_row(self, Py_ssize_t row, CountTable other, Py_ssize_t theirs) noexcept
    cdef bint holds(self, Py_ssize_t row, Py_ssize_t c, double w) noexcept
    cdef int remove(self, Py_ssize_t row, Py_ssize_t c, double w) except -1
    cdef object worths(self)
    cdef object dense_cells(self)
    cdef object weights(self)
    cdef dict describe(self)
    cdef int absorb_row(
        self, Py_ssize_t row, CountTable other, Py_ssize_t theirs, Py_ssize_t[::1] classes, double factor
    ) except -1
    cdef int arrange(self, keep) except -1
    cdef dict export(self)
    cdef int restore(self, dict state) except -1

    cdef inline const double* stored(self, Py_ssize_t row) noexcept nogil:
        """The row's cells, valid until another row is asked for."""
        return &self.cells[row, 0] if row < self.dense else self.sparse.whole(row)

    cdef inline double cell(self, Py_ssize_t row, Py_ssize_t c) noexcept nogil:
        return self.cells[row, c] if row < self.dense else self.sparse.get(row, c)

    cdef inline int put(self, Py_ssize_t row, Py_ssize_t c, double stored) except -1:
        if row >= self.dense:
            return self.sparse.put(row, c, stored)
        self.cells[row, c] = stored
        return 0

    cdef inline double worth(self, Py_ssize_t row) noexcept nogil:
        """What one stored unit of this row weighs now."""
        if not self.clock.half_life:
            return 1
        return self.clock.worth * self.clock.conversion(self.epochs[row])

    cdef inline double weight(self, Py_ssize_t row, Py_ssize_t c) noexcept nogil:
        return self.cell(row, c) * self.worth(row)

    cdef inline double total(self, Py_ssize_t row) noexcept nogil:
        """The row's present weight over all classes."""
        return total_of(self.stored(row), self.context.classes) * self.worth(row)

    cdef inline void touch(self, Py_ssize_t row) noexcept nogil:
        """Bring a row into this epoch's units, before writing to it."""
        if self.clock.half_life and self.epochs[row] != self.clock.epoch:
            self.convert(row)

    cdef inline void add(self, Py_ssize_t row, Py_ssize_t c, double w) noexcept nogil:
        """To a dense row."""
        self.touch(row)
        self.cells[row, c] += w

    cdef inline int count(self, Py_ssize_t row, Py_ssize_t c, double w) except -1:
        """Add to any row, which may take memory."""
        self.touch(row)
        return self.put(row, c, self.cell(row, c) + w)


@cython.final
cdef class Scores:
    cdef ModelContext context
    cdef double[::1] logs, factors, squares
    cdef double[::1] row  # for a feature to work in

    cdef double points(self, Py_ssize_t winner, Py_ssize_t rival) noexcept

    cdef inline void clear(self) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.context.classes):
            self.logs[c], self.factors[c], self.squares[c] = 0, 1, 1

    cdef inline void times(self, Py_ssize_t c, double factor) noexcept:
        self.factors[c] = folded(self.factors[c], factor, &self.logs[c], 1)

    cdef inline void times_each(self, const double* factors) noexcept nogil:
        fold_row(&self.factors[0], factors, &self.logs[0], 1, self.context.classes)

    cdef inline void times_roots(self, const double* squares, Py_ssize_t classes) noexcept:
        fold_row(&self.squares[0], squares, &self.logs[0], 0.5, classes)

    cdef inline void times_power(self, Py_ssize_t c, double factor, double power) noexcept:
        if power == 1:
            self.times(c, factor)
        else:
            self.logs[c] += power * log(factor)

    cdef inline void settle(self) noexcept nogil:
        """Leave the whole score in `logs`."""
        cdef Py_ssize_t c, classes = self.context.classes
        cdef double* factors = &self.factors[0]
        cdef double* squares = &self.squares[0]
        for c in range(classes):
            factors[c] *= sqrt(squares[c])
        take_logs(factors, classes)
        for c in range(classes):
            self.logs[c] += self.factors[c]
            self.factors[c], self.squares[c] = 1, 1


@cython.final
cdef class Classes:
    cdef ModelContext context
    cdef list labels
    cdef dict index
    cdef CountTable weights
    cdef object priors  # None, "uniform" or {label: probability}
    cdef double[::1] fixed  # the prior of each class, unless it is learned

    cdef Py_ssize_t find(self, label) except -2
    cdef int check_new(self, label, Py_ssize_t others) except -1
    cdef int set_labels(self, list labels) except -1
    cdef Py_ssize_t index_of(self, label) except -1
    cdef int set_priors(self, priors) except -1
    cdef void prior(self, Scores scores) noexcept
    cdef dict by_label(self, const double* values)

    cdef inline void score(self, Scores scores) noexcept:
        if self.priors is None:
            self.score_shares(scores)
        else:
            scores.times_each(&self.fixed[0])

    cdef inline void score_shares(self, Scores scores) noexcept nogil:
        cdef Py_ssize_t c
        cdef const double* weights = &self.weights.cells[0, 0]
        cdef double* shares = &scores.row[0]
        cdef double total = total_of(weights, self.context.classes)
        for c in range(self.context.classes):
            shares[c] = weights[c] / total
        scores.times_each(shares)

    cdef inline object best(self, const double* values):
        return self.labels[highest(values, self.context.classes)]
