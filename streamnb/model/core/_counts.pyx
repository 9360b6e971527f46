"""Tables of weights by class, and the classes themselves."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memmove, memset

from streamnb.model.core._context cimport EPOCH_HALF_LIVES, FORGOTTEN, ModelContext
from streamnb.model.core._vectors cimport lengthened, rearranged, resized

import numpy as np

from streamnb.errors import EventError, shown
from streamnb.model.limits import MAX_CLASSES, MAX_MODEL_BYTES
from streamnb.records import spelling
from streamnb.records.limits import LONGEST_NAME


# Rows that keep only the weights that are not zero. With many classes, most values meet few of them.

cdef enum:
    ENTRY_BYTES = 24  # with the room that its row keeps spare


@cython.final
cdef class SparseRows:
    def __init__(self, ModelContext context):
        self.context, self.spread = context, np.zeros(context.width)

    def __dealloc__(self):
        cdef Py_ssize_t row
        for row in range(self.room):
            PyMem_Free(self.rows[row].items)
        PyMem_Free(self.rows)

    cdef int extend(self, Py_ssize_t rows) except -1:
        if rows > self.room:
            rows += rows // 2
            self.rows = <SparseRow*>resized(self.rows, rows * sizeof(SparseRow))
            memset(&self.rows[self.room], 0, (rows - self.room) * sizeof(SparseRow))
            self.room = rows
        return 0

    cdef inline int place(self, SparseRow* row, Py_ssize_t c) noexcept nogil:
        """How many of the entries are of earlier classes."""
        cdef int low = 0, high = row.size, middle
        while low < high:
            middle = (low + high) // 2
            if row.items[middle].c < c:
                low = middle + 1
            else:
                high = middle
        return low

    cdef double get(self, Py_ssize_t index, Py_ssize_t c) noexcept nogil:
        cdef SparseRow* row = &self.rows[index]
        cdef int i = self.place(row, c)
        return row.items[i].weight if i < row.size and row.items[i].c == c else 0

    cdef int put(self, Py_ssize_t index, Py_ssize_t c, double weight) except -1:
        cdef SparseRow* row = &self.rows[index]
        cdef int i = self.place(row, c)
        if i < row.size and row.items[i].c == c:
            row.items[i].weight = weight
            if not weight:
                self.prune(row)
        elif weight:
            if row.size == row.room:
                row.items = <SparseCell*>resized(row.items, max(1, 2 * row.room) * sizeof(SparseCell))
                row.room = max(1, 2 * row.room)
            memmove(&row.items[i + 1], &row.items[i], (row.size - i) * sizeof(SparseCell))
            row.items[i] = SparseCell(weight, c)
            row.size += 1
            self.context.spent += ENTRY_BYTES
        return 0

    cdef void prune(self, SparseRow* row) noexcept nogil:
        cdef int i, size = 0
        for i in range(row.size):
            if row.items[i].weight:
                row.items[size] = row.items[i]
                size += 1
        self.context.spent -= (row.size - size) * ENTRY_BYTES
        row.size = size

    cdef double* whole(self, Py_ssize_t index) noexcept nogil:
        """A weight for each class, valid until another row is asked for."""
        cdef SparseRow* row = &self.rows[index]
        cdef int i
        memset(&self.spread[0], 0, self.spread.shape[0] * sizeof(double))
        for i in range(row.size):
            self.spread[row.items[i].c] = row.items[i].weight
        return &self.spread[0]

    cdef void scale(self, Py_ssize_t index, double factor) noexcept nogil:
        cdef SparseRow* row = &self.rows[index]
        cdef int i
        for i in range(row.size):
            row.items[i].weight *= factor
            if row.items[i].weight < FORGOTTEN:
                row.items[i].weight = 0
        self.prune(row)

    cdef int arrange(self, keep) except -1:
        """`keep` is in rising order."""
        cdef Py_ssize_t index, i
        cdef SparseCell* entry
        self.spread = np.zeros(self.context.width)
        if len(keep) == self.context.classes:
            return 0
        places = np.full(MAX_CLASSES, -1, np.intp)
        places[keep] = np.arange(len(keep))
        cdef Py_ssize_t[::1] moved = places
        for index in range(self.room):
            for i in range(self.rows[index].size):
                entry = &self.rows[index].items[i]
                entry.c = moved[entry.c]
                if entry.c < 0:
                    entry.weight = 0
            self.prune(&self.rows[index])
        return 0

    cdef dict export(self):
        cdef Py_ssize_t index, i, size = 0
        for index in range(self.room):
            size += self.rows[index].size
        cdef int[::1] rows = np.empty(size, np.intc)
        cdef short[::1] classes = np.empty(size, np.short)
        cdef double[::1] cells = np.empty(size)
        size = 0
        for index in range(self.room):
            for i in range(self.rows[index].size):
                rows[size], classes[size] = index, self.rows[index].items[i].c
                cells[size] = self.rows[index].items[i].weight
                size += 1
        return {"rows": rows.base, "classes": classes.base, "cells": cells.base}

    cdef int fill(self, rows, classes, cells) except -1:
        cdef const Py_ssize_t[:] index = rows.astype(np.intp), c = classes.astype(np.intp)
        cdef const double[:] weights = np.array(cells)
        cdef Py_ssize_t i
        for i in range(index.shape[0]):
            if not (0 <= index[i] < self.room and 0 <= c[i] < self.context.width):
                raise ValueError("a stored count lies outside its table")
            self.put(index[i], c[i], weights[i])
        return 0


# Rows of weights that may fade, with the classes contiguous in each row.

cdef enum:
    # A table of values keeps its later rows sparse, once a row would take more than a value does.
    ALWAYS_DENSE_WIDTH = 8
    DENSE_CELLS = 1 << 16
    LEAST_DENSE_ROWS = 64  # a dependence reads the first rows in place
    ALL_ROWS = 1 << 30

cdef int64_t[::1] NO_EPOCHS = np.zeros(64, np.int64)


@cython.final
cdef class CountTable:
    def __init__(self, ModelContext context, Py_ssize_t rows):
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

    cdef int truncate(self, Py_ssize_t rows) except -1:
        self.cells, self.epochs = lengthened(self.cells, rows), lengthened(self.epochs, rows)
        self.rows = rows
        return 0

    cdef void convert(self, Py_ssize_t row) noexcept nogil:
        cdef double factor = self.clock.conversion(self.epochs[row])
        cdef Py_ssize_t c
        if row >= self.dense:
            self.sparse.scale(row, factor)
        else:
            for c in range(self.context.classes):
                self.cells[row, c] *= factor
                if fabs(self.cells[row, c]) < FORGOTTEN:
                    self.cells[row, c] = 0
        self.epochs[row] = self.clock.epoch

    cdef void move(self, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept nogil:
        """Move each class's share of one row to another."""
        cdef Py_ssize_t c
        cdef double moved
        self.touch(source)
        self.touch(target)
        for c in range(self.context.classes):
            moved = self.cells[source, c] * shares[c]
            self.cells[source, c] -= moved
            self.cells[target, c] += moved

    cdef void copy_row(self, Py_ssize_t row, CountTable other, Py_ssize_t theirs) noexcept:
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
        self, Py_ssize_t row, CountTable other, Py_ssize_t theirs, Py_ssize_t[::1] classes, double factor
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


# One event's log score for each class. A logarithm costs as much as twenty multiplications, so
# likelihoods are multiplied up, and one logarithm is taken per class at the end.


@cython.final
cdef class Scores:
    """The score of class c is logs[c] + ln(factors[c] * sqrt(squares[c]))."""

    def __init__(self, ModelContext context):
        self.context = context
        self.logs, self.factors, self.squares, self.row = np.zeros((4, context.width))

    cdef double points(self, Py_ssize_t winner, Py_ssize_t rival) noexcept:
        """Settle, and give the log odds of one class against another."""
        self.settle()
        if self.logs[winner] == self.logs[rival]:  # also when both are impossible
            return 0
        return self.logs[winner] - self.logs[rival]


# The labels, their weights, and the prior.


cdef int check_name(str what, name) except -1:
    if isinstance(name, str) and len(name) > LONGEST_NAME:
        raise EventError(f"{what} {shown(name)} is over {LONGEST_NAME:,} characters: shorten it")
    return 0


@cython.final
cdef class Classes:
    def __init__(self, ModelContext context):
        self.context, self.labels, self.index = context, [], {}
        self.weights = CountTable(context, 1)

    cdef Py_ssize_t find(self, label) except -2:
        """The label's index, or -1 if it is new."""
        cdef PyObject* found
        cdef Py_ssize_t c
        for c in range(min(4, len(self.labels))):
            if self.labels[c] is label:
                return c
        try:
            found = PyDict_GetItemWithError(self.index, label)
        except TypeError:
            raise EventError(
                f"the label is {shown(label)}: give one string, number or boolean"
            ) from None
        return -1 if found is NULL else <Py_ssize_t><object>found

    cdef int check_new(self, label, Py_ssize_t others) except -1:
        """Refuse a label that cannot become a class, after `others` that are about to."""
        if spelling.is_missing(label):
            raise EventError(f"the label is missing ({shown(label)}): learn only labelled events")
        if isinstance(label, float) and fabs(label) == INFINITY:
            raise EventError(f"the label is {shown(label)}: give a finite one")
        check_name("the label", label)
        if isinstance(self.priors, dict) and label not in self.priors:
            raise EventError(f"the label {shown(label)} has no prior: add it to priors")
        if len(self.labels) + others >= MAX_CLASSES:
            raise EventError(
                f"the label {shown(label)} would pass the limit of {MAX_CLASSES:,} classes: "
                "check that the label is not an id or a measurement"
            )
        if (len(self.labels) + others) * self.context.full_rows * 8 > self.context.budget:
            raise EventError(
                f"the label {shown(label)} would pass the model's limit of "
                f"{MAX_MODEL_BYTES >> 20:,} MiB: use fewer classes or fewer features"
            )
        return 0

    cdef int set_labels(self, list labels) except -1:
        self.labels = labels
        self.index = {label: c for c, label in enumerate(labels)}
        self.context.classes = len(labels)
        return self.set_priors(self.priors)

    cdef Py_ssize_t index_of(self, label) except -1:
        """The label's index. A new label is added."""
        if self.find(label) < 0:
            self.set_labels([*self.labels, label])
        return self.find(label)

    cdef int set_priors(self, priors) except -1:
        if isinstance(priors, dict):
            for label in self.labels:
                if label not in priors:
                    raise ValueError(f"priors lacks the class {shown(label)}: add it")
            self.fixed = np.array([priors[label] for label in self.labels], float)
        elif priors is not None:
            self.fixed = np.full(len(self.labels), 1.0 / max(1, len(self.labels)))
        self.priors = priors
        return 0

    cdef void prior(self, Scores scores) noexcept:
        """Leave the prior's probabilities in scores.logs."""
        cdef Py_ssize_t c
        scores.clear()
        self.score(scores)
        scores.settle()
        if not normalise(&scores.logs[0], self.context.classes):
            # Every class seen so far was given a prior of zero.
            for c in range(self.context.classes):
                scores.logs[c] = 1.0 / self.context.classes

    cdef dict by_label(self, const double* values):
        cdef Py_ssize_t c
        cdef dict result = self.index.copy()  # sized and hashed already
        for c in range(self.context.classes):
            result[self.labels[c]] = values[c]
        return result
