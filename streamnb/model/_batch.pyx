"""Learning and scoring a frame."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from libc.math cimport M_PI, fabs
from libc.string cimport memcpy, memset

from streamnb.model._statistics cimport Statistics
from streamnb.model.core._context cimport NUMBER_LIMIT, WEIGHT_LIMIT, in_row, read_number
from streamnb.model.core._vectors cimport Out, fill, prefetch, take_exps, vectorised
from streamnb.model.likelihoods._categorical cimport one_word
from streamnb.model.likelihoods._feature cimport Feature
from streamnb.model.likelihoods._gaussian cimport M2, MEAN, N, ORIGIN, PRECISION, SLACK, Gaussian, welford

import numpy as np

from streamnb.errors import EventError


# The columns of a frame. Gaussian ones depend on nothing else, so they are run down in blocks, on
# the vector units and without the GIL.

cdef enum:
    BLOCK = 512  # rows; a block of a wide row-major array still fits the cache
    LANES = 32  # columns that are learned side by side,
    TILE_ROWS = 128  # so many rows at a time


@cython.final
cdef class BatchColumn:
    cdef inline bint hold(self, Py_ssize_t row) except -1:
        if self.objects is None:
            return self.feature.hold(self.numbers[row])
        value = self.objects[row]
        if self.feature is None:
            self.schema.read_value(self.name, value, self.learning)
            return False  # the schema has enlisted it
        return not self.schema.is_blank(value) and self.feature.read(value)

    cdef int check(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef Py_ssize_t row = start
        try:
            for row in range(start, stop):
                if self.objects is not None:
                    self.schema.next_event()
                    self.hold(row)
                elif fabs(self.numbers[row]) > NUMBER_LIMIT:
                    self.feature.read(self.numbers[row])
        except EventError as error:
            raise in_row(error, row) from None
        if self.feature is None:  # the rows are to decide again, as they are learned
            self.schema.fresh.pop(self.name, None)
        return 0

    cdef inline const char* address(self, Py_ssize_t row) noexcept:
        return <const char*>&self.numbers[0] + row * self.numbers.strides[0]

    cdef inline void copy(
        self, Py_ssize_t start, Py_ssize_t size, double* out, Py_ssize_t step
    ) noexcept:
        """Write some of the numbers `step` apart."""
        cdef const char* source = self.address(start)
        cdef Py_ssize_t row, stride = self.numbers.strides[0]
        if step == 1 and stride == sizeof(double):
            memcpy(out, source, size * sizeof(double))
            return
        for row in range(size):
            prefetch(<const double*>(source + (row + size) * stride))
            memcpy(&out[row * step], source + row * stride, sizeof(double))


cdef vectorised count_too_large(
    Py_ssize_t* count, const double* values, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    cdef double limit = NUMBER_LIMIT
    for i in range(size):
        found += fabs(values[i]) > limit
    count[0] = found


cdef inline bint in_range(const double* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t count
    count_too_large(&count, values, size)
    return count == 0


cdef inline void learn_row(
    Out n, Out origin, Out mean, Out m2, const double* x, Py_ssize_t lanes, double w
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(lanes):
        welford(&n[j], &origin[j], &mean[j], &m2[j], x[j], w)


cdef vectorised learn_tile(
    Out moments, const double* tile, Py_ssize_t size, Py_ssize_t lanes,
    const Py_ssize_t* classes, const double* weights,
) noexcept nogil:
    """`moments` are by class, then N to M2, then lane. `tile` is by row, then lane."""
    cdef Py_ssize_t row
    cdef double* own
    for row in range(size):
        if weights[row]:
            own = &moments[classes[row] * SLACK * LANES]
            learn_row(
                &own[N * LANES], &own[ORIGIN * LANES], &own[MEAN * LANES], &own[M2 * LANES],
                &tile[row * lanes], lanes, weights[row],
            )


cdef bint are_whole_rows(list columns) except -1:
    """Whether their numbers lie in memory as a tile would hold them."""
    cdef BatchColumn column
    cdef Py_ssize_t i
    cdef const char* first = (<BatchColumn>columns[0]).address(0)
    for i, column in enumerate(columns):
        if column.address(0) != first + i * sizeof(double):
            return False
        if column.numbers.strides[0] != len(columns) * <Py_ssize_t>sizeof(double):
            return False
    return <size_t>first % sizeof(double) == 0


cdef object moments_after(
    list columns, const Py_ssize_t[::1] classes, const double[::1] weights, Py_ssize_t width
):
    """For each of up to LANES columns, the rows N to M2 that learning would give."""
    cdef Py_ssize_t i, start, size, lanes = len(columns), rows = classes.shape[0]
    cdef BatchColumn column
    cdef double[TILE_ROWS * LANES] copied
    cdef const double* tile = copied
    array = np.zeros((max(1, width), SLACK, LANES))
    cdef double[:, :, ::1] moments = array
    views = [array[:width, :, i].T for i in range(lanes)]
    for i, column in enumerate(columns):
        size = column.feature.context.classes if column.feature.known else 0
        views[i][:, :size] = np.asarray((<Gaussian>column.feature).moments)[:SLACK, :size]
    cdef bint in_place = rows and are_whole_rows(columns)
    for start in range(0, rows, TILE_ROWS):
        size = min(TILE_ROWS, rows - start)
        if in_place:
            tile = <const double*>(<BatchColumn>columns[0]).address(start)
        else:
            for i in range(lanes):
                (<BatchColumn>columns[i]).copy(start, size, &copied[i], lanes)
        if not in_range(tile, size * lanes):
            for column in columns:
                column.check(start, start + size)
        with nogil:
            learn_tile(&moments[0, 0, 0], tile, size, lanes, &classes[start], &weights[start])
    return views


cdef struct Curve:  # its log density is height + slope * ((x - base) - centre)^2
    double base, centre, slope, height


cdef inline double descent(double x, Curve curve) noexcept nogil:
    cdef double delta = (x - curve.base) - curve.centre
    return curve.slope * delta * delta


cdef vectorised count_odd(Py_ssize_t* count, const double* values, Py_ssize_t size) noexcept nogil:
    """Those that are missing or too large."""
    cdef Py_ssize_t i, usual = 0
    cdef double limit = NUMBER_LIMIT
    for i in range(size):
        usual += fabs(values[i]) <= limit
    count[0] = size - usual


cdef vectorised add_descents(
    Out logs, const double* values, Py_ssize_t size, Curve curve
) noexcept nogil:
    """The height is in `logs` already, so a missing value takes it out again."""
    cdef Py_ssize_t row
    cdef double term
    for row in range(size):
        term = descent(values[row], curve)
        logs[row] += term if term == term else -curve.height


cdef vectorised add_four_descents(
    Out logs, const double** values, Py_ssize_t size, const Curve* curves
) noexcept nogil:
    """The same to the last bit, where none is missing, in a quarter of the passes over `logs`."""
    cdef Py_ssize_t row
    cdef Curve p = curves[0], q = curves[1], r = curves[2], s = curves[3]
    cdef const double* a = values[0]
    cdef const double* b = values[1]
    cdef const double* c = values[2]
    cdef const double* d = values[3]
    for row in range(size):
        logs[row] = (
            ((logs[row] + descent(a[row], p)) + descent(b[row], q)) + descent(c[row], r)
        ) + descent(d[row], s)


@cython.final
cdef class Densities:
    """The log likelihoods of a frame's Gaussian columns, a block of rows at a time."""

    cdef list columns, constant
    cdef double[:, :, ::1] curves  # by class, then column: a Curve
    cdef double[::1] heights       # each class's sum of them

    def __init__(self, list columns, Py_ssize_t classes):
        cdef BatchColumn column
        cdef Py_ssize_t i
        self.columns, self.constant = [], []
        for column in columns:
            (self.columns if (<Gaussian>column.feature).fit() else self.constant).append(column)
        curves = np.empty((classes, len(self.columns), 4))
        for i, column in enumerate(self.columns):
            curves[:, i, :3] = np.asarray((<Gaussian>column.feature).curves)[:, :classes].T
        curves[..., 3] = 0.5 * np.log(curves[..., PRECISION] * (0.5 / M_PI))
        curves[..., PRECISION] *= -0.5
        self.curves, self.heights = curves, curves[..., 3].sum(axis=1)

    cdef int add(self, Py_ssize_t start, Py_ssize_t size, double[:, ::1] logs) except -1:
        """To a block that has a row for each class, and holds the heights."""
        cdef BatchColumn column
        cdef Py_ssize_t first
        for column in self.constant:
            column.check(start, start + size)
        for first in range(0, len(self.columns), 4):
            self.add_group(first, min(4, len(self.columns) - first), start, size, logs)
        return 0

    cdef int add_group(
        self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t start, Py_ssize_t size,
        double[:, ::1] logs,
    ) except -1:
        cdef BatchColumn column
        cdef double[4][BLOCK] copied
        cdef const double* values[4]
        cdef const Curve* curves
        cdef Py_ssize_t i, c, row, odd, classes = logs.shape[0]
        cdef bint whole = count == 4
        for i in range(count):
            column = <BatchColumn>self.columns[first + i]
            values[i] = <const double*>column.address(start)
            if column.numbers.strides[0] != sizeof(double) or <size_t>values[i] % sizeof(double):
                column.copy(start, size, copied[i], 1)
                values[i] = copied[i]
            count_odd(&odd, values[i], size)
            if odd and not in_range(values[i], size):
                column.check(start, start + size)
            whole &= not odd
        with nogil:
            for c in range(classes):
                # The next block arrives from memory bit by bit, while this one is worked on.
                for i in range(count):
                    if values[i] != copied[i]:
                        for row in range(BLOCK * c // classes, BLOCK * (c + 1) // classes, 8):
                            prefetch(values[i] + size + row)
                curves = <const Curve*>&self.curves[c, first, 0]
                if whole:
                    add_four_descents(&logs[c, 0], values, size, curves)
                else:
                    for i in range(count):
                        add_descents(&logs[c, 0], values[i], size, curves[i])
        return 0


cdef vectorised from_the_top(double* logs, Py_ssize_t classes) noexcept nogil:
    """Take each event's largest score from all its scores. That gives NaN if none is possible."""
    cdef double[BLOCK] top
    cdef Py_ssize_t c, row
    memcpy(top, logs, sizeof(top))
    for c in range(1, classes):
        for row in range(BLOCK):
            top[row] = max(top[row], logs[c * BLOCK + row])
    for c in range(classes):
        for row in range(BLOCK):
            logs[c * BLOCK + row] -= top[row]


cdef vectorised to_shares(double* odds, Py_ssize_t classes, const double* prior) noexcept nogil:
    cdef double[BLOCK] total
    cdef Py_ssize_t c, row
    cdef double share, fallback
    memcpy(total, odds, sizeof(total))
    for c in range(1, classes):
        for row in range(BLOCK):
            total[row] += odds[c * BLOCK + row]
    for c in range(classes):
        fallback = prior[c]
        for row in range(BLOCK):
            share = odds[c * BLOCK + row] / total[row]
            odds[c * BLOCK + row] = share if share == share else fallback


# Many events at once, from columns. Rows go through the same `learn` and `score` as single events,
# except for the columns that can be taken in blocks.


@cython.final
cdef class FrameBatch:
    """A frame, matched to a model. A bad value is refused before anything changes."""

    def __init__(self, Statistics model, frame, weights):
        """`frame` is a frames.Frame. `weights` is None for scoring."""
        cdef BatchColumn column
        self.model, self.schema, self.rows = model, model.schema, frame.rows
        self.by_row, self.by_block = [], []
        self.schema.begin()
        if self.schema.bag is not None:
            self.schema.bag.begin()
        counts, naive = [], model.dependence is None and model.calibration is None
        for name, values in frame.columns.items():
            feature = self.schema.features.get(name)
            if feature is None:
                feature = self.newcomer(name, values, weights)
            if feature is None:
                continue
            if feature is self.schema.bag:
                counts.append((one_word(model.context, name), *self.counts(name, values)))
                continue
            column = self.column(feature, values, weights)
            blockwise = naive and type(feature) is Gaussian and column.objects is None
            if blockwise and (weights is None or not model.clock.half_life):
                self.by_block.append(column)
            else:
                self.by_row.append(column)
        for column in self.by_row:
            column.check(0, self.rows)
        if self.schema.bag is not None and (weights is not None or self.schema.bag.known):
            self.starts, self.words, self.amounts = frame.compress(counts)

    cdef Feature newcomer(self, name, values, weights):
        """The feature that the first value to count would make."""
        if self.schema.declared.get(name) == "ignore" or (weights is None and self.schema.bag is None):
            return None
        for row, value in values.present():
            if (weights is None or weights[row]) and not self.schema.is_blank(value):
                try:
                    feature = self.schema.newcomer(name, value, weights is not None)
                except EventError as error:
                    raise in_row(error, row) from None
                if feature is not None:
                    return feature
        return None

    cdef BatchColumn column(self, Feature feature, values, weights):
        cdef BatchColumn column = BatchColumn()
        column.schema, column.name, column.learning = self.schema, feature.name, weights is not None
        if feature.undecided:
            column.objects = values.objects()
            if column.learning:
                for row in np.flatnonzero(weights == 0):
                    column.objects[row] = None
            return column
        column.feature, values = feature, values.dense()
        if isinstance(values, list):
            column.objects = values
        elif feature.numeric:
            column.numbers = values.astype(float, copy=False)
        else:
            column.objects = values.tolist()
        return column

    cdef tuple counts(self, name, values):
        rows, amounts = values.nonzero()
        if isinstance(amounts, list):
            amounts = [None if self.schema.is_blank(x) else x for x in amounts]
        if isinstance(amounts, list) or not ((amounts >= 0) & (amounts <= WEIGHT_LIMIT)).all():
            for row, amount in zip(rows, amounts if isinstance(amounts, list) else amounts.tolist()):
                self.schema.bag.begin()
                try:
                    self.schema.read_count(name, amount)
                except EventError as error:
                    raise in_row(error, row) from None
            amounts = np.array([read_number(self.model.context, name, x) for x in amounts])
        return rows[amounts > 0], amounts[amounts > 0]

    cdef inline int hold(self, Py_ssize_t row) except -1:
        cdef BatchColumn column
        self.schema.next_event()
        if self.words is not None:
            self.schema.bag.words = self.words[self.starts[row]:self.starts[row + 1]]
            self.schema.bag.amounts = self.amounts[self.starts[row]:self.starts[row + 1]]
        for column in self.by_row:
            if column.hold(row):
                self.schema.enlist(column.feature)
        if self.words is not None:
            self.schema.enlist(self.schema.bag)
        return 0

    cdef Py_ssize_t[::1] classify(self, list labels, const double[::1] weights, list fresh):
        """Each row's class, numbering new labels as they will be. Those are added to `fresh`."""
        cdef Py_ssize_t[::1] classes = np.empty(self.rows, np.intp)
        cdef Py_ssize_t row = 0, c
        cdef dict coming = {}
        # Most rows repeat an earlier label's very object, so these spare them the look-up.
        cdef PyObject* objects[61]
        cdef Py_ssize_t[61] found
        cdef size_t slot
        memset(objects, 0, sizeof(objects))
        try:
            for row in range(self.rows):
                slot = <size_t>PyList_GET_ITEM(labels, row) // 16 % 61
                if objects[slot] == PyList_GET_ITEM(labels, row):
                    classes[row] = found[slot]
                    continue
                label = labels[row]
                c = self.model.classes.find(label)
                if c < 0:
                    c = coming.get(label, -1)
                if c < 0:
                    self.model.classes.check_new(label, len(fresh))
                    if weights[row]:
                        c = coming[label] = self.model.context.classes + len(fresh)
                        fresh.append(label)
                classes[row] = c
                if c >= 0:
                    objects[slot], found[slot] = <PyObject*>label, c
        except EventError as error:
            raise in_row(error, row) from None
        return classes

    cdef int learn(self, list labels, const double[::1] weights, const double[::1] times) except -1:
        cdef list fresh = []
        cdef Py_ssize_t[::1] classes = self.classify(labels, weights, fresh)
        cdef Py_ssize_t c, width = self.model.context.classes + len(fresh)
        cdef BatchColumn column
        learned = []
        for c in range(0, len(self.by_block), LANES):
            learned += moments_after(self.by_block[c:c + LANES], classes, weights, width)
        cdef bint only_blocks = self.by_block and not self.by_row and self.words is None
        if only_blocks:
            self.model.learn_labels(fresh, classes, weights)
        else:
            self.learn_rows(classes, fresh, weights, times)
        for column, moments in zip(self.by_block, learned):
            if moments[N].any():  # a declared feature may still be without a value
                if not column.feature.known:
                    self.schema.adopt(column.feature)
                np.asarray((<Gaussian>column.feature).moments)[:SLACK, :width] = moments
        return 0

    cdef int learn_rows(
        self, Py_ssize_t[::1] classes, list fresh, const double[::1] weights, const double[::1] times
    ) except -1:
        cdef Py_ssize_t row, c, known = self.model.context.classes
        for row in range(self.rows):
            if weights[row]:
                self.hold(row)
                c = classes[row]
                if c < self.model.context.classes:
                    self.model.learn(c, None, weights[row], times[row])
                else:
                    self.model.learn(-1, fresh[c - known], weights[row], times[row])
        return 0

    cdef object posteriors(self, const Py_ssize_t[::1] order, str layout):
        """An array with a column for each class in `order`."""
        cdef Py_ssize_t row, c, start, size, classes = self.model.context.classes
        result = np.empty((self.rows, classes), order=layout)
        if not classes:
            return result
        array = np.zeros((classes, BLOCK))
        cdef double[:, :] out = result
        cdef double[:, ::1] block = array
        cdef Densities densities = Densities(self.by_block, classes)
        cdef bint plain = not self.by_row and self.words is None
        cdef double* logs
        self.model.classes.prior(self.model.scores)
        cdef double[::1] prior = np.array(self.model.scores.logs)
        self.schema.next_event()
        self.model.joint()
        cdef double[::1] base = np.add(self.model.scores.logs[:classes], densities.heights)
        for start in range(0, self.rows, BLOCK):
            size = min(BLOCK, self.rows - start)
            for c in range(classes):
                fill(&block[c, 0], BLOCK, base[c])
            if not plain:
                for row in range(size):
                    self.hold(start + row)
                    logs = self.model.joint()
                    for c in range(classes):
                        block[c, row] = logs[c] + densities.heights[c]
            densities.add(start, size, block)
            from_the_top(&block[0, 0], classes)
            take_exps(&block[0, 0], classes * BLOCK)
            to_shares(&block[0, 0], classes, &prior[0])
            for c in range(classes):
                logs = &block[order[c], 0]
                if out.strides[0] == sizeof(double):
                    memcpy(&out[start, c], logs, size * sizeof(double))
                    continue
                for row in range(size):
                    out[start + row, c] = logs[row]
        return result
