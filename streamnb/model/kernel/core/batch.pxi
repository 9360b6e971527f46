# Many events at once, from columns. Rows go through the same `learn` and `score` as single events,
# except for the columns that can be taken in blocks.


@cython.final
cdef class Batch:
    """A frame, matched to a model. A bad value is refused before anything changes."""

    cdef Statistics model
    cdef Schema schema
    cdef Py_ssize_t rows
    cdef list by_row, by_block
    # The bag's counts, as compressed sparse rows.
    cdef Py_ssize_t[::1] starts
    cdef list words, amounts

    def __init__(self, Statistics model, frame, weights):
        """`frame` is a frames.Frame. `weights` is None for scoring."""
        cdef Column column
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

    cdef Column column(self, Feature feature, values, weights):
        cdef Column column = Column()
        column.schema, column.name, column.learning = self.schema, feature.name, weights is not None
        if feature.undecided:
            column.objects = values.objects()
            for row in np.flatnonzero(weights == 0) if column.learning else ():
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
        cdef Column column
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
        cdef Py_ssize_t row, c, known = self.model.context.classes, width = known + len(fresh)
        cdef Column column
        learned = []
        for c in range(0, len(self.by_block), LANES):
            learned += moments_after(self.by_block[c:c + LANES], classes, weights, width)
        cdef bint only_blocks = self.by_block and not self.by_row and self.words is None
        if only_blocks:
            self.model.learn_labels(fresh, classes, weights)
        for row in range(0 if only_blocks else self.rows):
            if weights[row]:
                self.hold(row)
                c = classes[row]
                if c < self.model.context.classes:
                    self.model.learn(c, None, weights[row], times[row])
                else:
                    self.model.learn(-1, fresh[c - known], weights[row], times[row])
        for column, moments in zip(self.by_block, learned):
            if moments[N].any():  # a declared feature may still be without a value
                if not column.feature.known:
                    self.schema.adopt(column.feature)
                np.asarray((<Gaussian>column.feature).moments)[:SLACK, :width] = moments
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
            for row in range(0 if plain else size):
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
