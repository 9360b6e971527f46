# The m-estimate. A key's likelihood is its own counts, plus m events that fall as the shared model
# says. Its lift is that likelihood over the shared one, and is 1 for a class that the key lacks.


@cython.final
cdef class Lift:
    """For the key's k-th class, the lift is exp(logs[k]) * factors[k] * sqrt(squares[k])."""

    cdef vector[double] logs, factors, squares, steps, inside, nothing
    cdef Py_ssize_t classes

    cdef void clear(self, size_t classes) noexcept:
        if classes > self.logs.size():
            self.logs = self.factors = self.squares = vector[double](classes)
            self.steps = self.inside = self.nothing = vector[double](classes)
        self.classes = classes
        fill(self.logs.data(), classes, 0)
        fill(self.factors.data(), classes, 1)
        fill(self.squares.data(), classes, 1)

    cdef void settle(self) noexcept:
        """Put all of it in `logs`. Only `clear` may follow."""
        cdef Py_ssize_t k
        for k in range(self.classes):
            self.factors[k] *= sqrt(self.squares[k])
        take_logs(self.factors.data(), self.classes)
        add_scaled(self.logs.data(), self.factors.data(), self.classes, 1)

    cdef void add(
        self, Counts key, const Clue* clues, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t width, double m
    ) noexcept:
        """Multiply in these clues. `m` is in the key's units."""
        cdef const Clue* clue
        cdef Head* head
        cdef Head* total = NULL
        cdef Py_ssize_t i, text = start
        cdef const Py_ssize_t* columns = key.columns.data()
        cdef const double* counts
        while text and start < stop and clues[text].kind == OF_WORD:
            text -= 1
        for i in range(text, stop):
            clue = &clues[i]
            if clue.kind == OF_TEXT:
                text, total = i, key.find(clue.feature, OF_TEXT, 0)
            if clue.shared == NULL or i < start:
                continue
            head = key.find(clue.feature, clue.kind, 0 if clue.kind == OF_BIN else clue.row)
            counts = sums_of(head) if head != NULL else self.nothing.data()
            if clue.kind == OF_NUMBER:
                if head != NULL:
                    self.add_number(columns, clue, counts, width, m)
            elif clue.kind == OF_BIN:
                if head != NULL:
                    self.count_ranges(head, clue.low, clue.high)
                    self.add_count(columns, clue, self.inside.data(), counts, m, 1)
            elif clue.kind == OF_VALUE:
                total = key.find(clue.feature, OF_VALUE, TOTAL)
                if total != NULL:
                    self.add_count(columns, clue, counts, sums_of(total), m, 1)
            elif total != NULL and clues[text].low:  # m is in messages
                self.add_count(
                    columns, clue, counts, sums_of(total) + self.classes, m * clues[text].low, clue.x
                )

    cdef inline void add_count(
        self, const Py_ssize_t* columns, const Clue* clue, const double* counts, const double* totals,
        double m, double power,
    ) noexcept:
        cdef double* steps = self.steps.data()
        if self.classes < SHORT_ROW:
            count_lifts(steps, clue.shared, columns, counts, totals, self.classes, m)
        else:
            many_count_lifts(steps, clue.shared, columns, counts, totals, self.classes, m)
        if power == 1:
            fold_row(self.factors.data(), steps, self.logs.data(), 1, self.classes)
        else:
            take_logs(steps, self.classes)
            add_scaled(self.logs.data(), steps, self.classes, power)

    cdef inline void add_number(
        self, const Py_ssize_t* columns, const Clue* clue, const double* sums, Py_ssize_t width, double m
    ) noexcept:
        cdef double* logs = self.logs.data()
        cdef double* steps = self.steps.data()
        if self.classes < SHORT_ROW:
            number_lifts(logs, steps, clue.shared, width, columns, sums, self.classes, clue.x, 1 / m)
        else:
            many_number_lifts(logs, steps, clue.shared, width, columns, sums, self.classes, clue.x, 1 / m)
        fold_row(self.squares.data(), steps, logs, 0.5, self.classes)

    cdef inline void count_ranges(self, Head* head, double low, double high) noexcept:
        """A range that lies across the bin's edge counts by how much of it is inside."""
        cdef const double* ranges = ranges_of(head, self.classes)
        cdef const double* lines = lines_of(head, self.classes)
        cdef double first, last, part
        cdef int i
        fill(self.inside.data(), self.classes, 0)
        for i in range(head.row):
            first, last = ranges[2 * i], ranges[2 * i + 1]
            if first >= high:
                break
            if last >= low:
                part = (min(last, high) - max(first, low)) / (last - first) if last > first else 1
                add_scaled(self.inside.data(), lines + i * self.classes, self.classes, part)


cdef inline void count_lifts(
    Out lifts, const double* shared, const Py_ssize_t* columns, const double* counts,
    const double* totals, Py_ssize_t classes, double m,
) noexcept:
    """(count + m p) / (total + m), over p."""
    cdef Py_ssize_t k
    cdef double p, lift
    for k in range(classes):
        p = shared[columns[k]]
        lift = (counts[k] + m * p) / ((totals[k] + m) * p)
        lifts[k] = lift if p > 0 else 1


cdef inline void number_lifts(
    Out logs, Out squares, const double* curves, Py_ssize_t width, const Py_ssize_t* columns,
    const double* sums, Py_ssize_t classes, double x, double unit,
) noexcept:
    """The curve with the mean and variance of the key's numbers and m of the shared curve's.

    Weights are in units of m. Its mean is n * gap / size past the shared one, and its variance is
    the shared one over size^2 * narrowing.
    """
    cdef Py_ssize_t k
    cdef double base, centre, precision, n, size, gap, z, moved, narrowing
    for k in range(classes):
        base, centre = curves[columns[k]], curves[width + columns[k]]
        precision, n = curves[2 * width + columns[k]], sums[k] * unit
        size, gap, z = 1 + n, (sums[classes + k] - base) - centre, (x - base) - centre
        narrowing = 1 / (size + precision * (sums[2 * classes + k] * unit * size + n * gap * gap))
        moved = size * z - n * gap
        logs[k] += 0.5 * precision * (z * z - moved * moved * narrowing)
        squares[k] = size * size * narrowing


cdef vectorised many_count_lifts(
    Out lifts, const double* shared, const Py_ssize_t* columns, const double* counts,
    const double* totals, Py_ssize_t classes, double m,
) noexcept:
    count_lifts(lifts, shared, columns, counts, totals, classes, m)


cdef vectorised many_number_lifts(
    Out logs, Out squares, const double* curves, Py_ssize_t width, const Py_ssize_t* columns,
    const double* sums, Py_ssize_t classes, double x, double unit,
) noexcept:
    number_lifts(logs, squares, curves, width, columns, sums, classes, x, unit)
