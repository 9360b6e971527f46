# The columns of a frame. Gaussian ones depend on nothing else, so they are run down in blocks, on
# the vector units and without the GIL.

cdef enum:
    BLOCK = 512  # rows; a block of a wide row-major array still fits the cache
    LANES = 8    # columns that are learned side by side


@cython.final
cdef class Column:
    cdef Feature feature
    cdef const double[:] numbers
    cdef list objects  # None if the column is in `numbers`

    cdef inline bint hold(self, Py_ssize_t row) except -1:
        if self.objects is None:
            return self.feature.hold(self.numbers[row])
        value = self.objects[row]
        return value is not None and self.feature.read(value)

    cdef int check(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef Py_ssize_t row = start
        try:
            for row in range(start, stop):
                if self.objects is not None:
                    self.hold(row)
                elif fabs(self.numbers[row]) > NUMBER_LIMIT:
                    self.feature.read(self.numbers[row])
        except EventError as error:
            raise in_row(error, row) from None
        return 0

    cdef inline int copy(
        self, Py_ssize_t start, Py_ssize_t size, double* out, Py_ssize_t step
    ) except -1:
        """Write some of the numbers `step` apart, and refuse any that is out of range."""
        cdef const char* source = <const char*>&self.numbers[start]
        cdef Py_ssize_t row, stride = self.numbers.strides[0]
        cdef double number, limit = NUMBER_LIMIT
        for row in range(size):
            memcpy(&number, source + row * stride, sizeof(double))
            out[row * step] = number
            if fabs(number) > limit:
                self.check(start + row, start + size)
        return 0


cdef object in_row(error, Py_ssize_t row):
    return EventError(f"row {row}: {error}", error._field)


ctypedef struct Lanes:  # one class's moments of several columns
    double[LANES] n, origin, mean, m2


cdef vectorised learn_lanes(
    Lanes* moments, const double* tile, const Py_ssize_t* classes, const double* weights,
    Py_ssize_t size,
) noexcept nogil:
    cdef Py_ssize_t row, j
    cdef double[LANES] x
    cdef double w
    cdef Lanes* own
    for row in range(size):
        w = weights[row]
        if w:
            own = &moments[classes[row]]
            memcpy(x, &tile[row * LANES], sizeof(x))
            for j in range(LANES):
                welford(&own.n[j], &own.origin[j], &own.mean[j], &own.m2[j], x[j], w)


cdef object moments_after(
    list columns, const Py_ssize_t[::1] classes, const double[::1] weights, Py_ssize_t width
):
    """By column, the rows N to M2 that learning would give, for `width` classes."""
    cdef Py_ssize_t i, start, size, group, count = len(columns), rows = classes.shape[0]
    cdef Py_ssize_t groups = (count + LANES - 1) // LANES
    cdef Gaussian feature
    cdef double[:, ::1] tile = np.zeros((BLOCK, LANES))
    array = np.zeros((groups, width, SLACK, LANES))
    cdef double[:, :, :, ::1] lanes = array
    views = [array[i // LANES, :, :, i % LANES].T for i in range(count)]
    for i in range(count):
        feature = <Gaussian>(<Column>columns[i]).feature
        size = feature.context.classes if feature.known else 0
        views[i][:, :size] = np.asarray(feature.moments)[:SLACK, :size]
    for start in range(0, rows, BLOCK):
        size = min(BLOCK, rows - start)
        for group in range(groups):
            for i in range(group * LANES, min(count, (group + 1) * LANES)):
                (<Column>columns[i]).copy(start, size, &tile[0, i % LANES], LANES)
            if width:
                with nogil:
                    learn_lanes(
                        <Lanes*>&lanes[group, 0, 0, 0], &tile[0, 0], &classes[start],
                        &weights[start], size,
                    )
    return views


cdef vectorised add_densities(
    double* logs, const double* values, Py_ssize_t size,
    double base, double centre, double precision,
) noexcept nogil:
    cdef double density, height = 0.5 * log(precision * (0.5 / M_PI))
    cdef Py_ssize_t row
    for row in range(size):
        density = height + exponent(values[row], base, centre, precision)
        logs[row] += density if density == density else 0


cdef int score_column(
    Column column, Py_ssize_t start, Py_ssize_t size, double[:, ::1] logs
) except -1:
    """Add its log likelihoods to a block that has a row for each class."""
    cdef Gaussian feature = <Gaussian>column.feature
    cdef double[BLOCK] values
    cdef Py_ssize_t c
    column.copy(start, size, values, 1)
    if feature.fit():
        with nogil:
            for c in range(logs.shape[0]):
                add_densities(
                    &logs[c, 0], values, size,
                    feature.curves[BASE, c], feature.curves[CENTRE, c], feature.curves[PRECISION, c],
                )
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
