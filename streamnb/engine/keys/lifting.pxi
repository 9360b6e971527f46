# The m-estimate. A key's likelihood is its own counts, plus m events that fall as the shared model
# says. Its lift is that likelihood over the shared one, and is 1 for a class that the key lacks.


@cython.final
cdef class Lift:
    """For the key's k-th class, the lift is exp(logs[k]) * factors[k] / sqrt(spreads[k])."""

    cdef vector[double] logs, factors, spreads, inside, seen

    cdef void clear(self, size_t classes) noexcept:
        self.logs.assign(classes, 0)
        self.factors.assign(classes, 1)
        self.spreads.assign(classes, 1)

    cdef void settle(self) noexcept:
        """Leave all of it in `logs`."""
        cdef size_t k
        for k in range(self.logs.size()):
            self.logs[k] += 0.5 * log(self.factors[k] * self.factors[k] / self.spreads[k])
            self.factors[k] = self.spreads[k] = 1

    cdef inline void times(self, size_t k, double factor) noexcept:
        cdef double product = self.factors[k] * factor
        if not 1e-75 < product < 1e75:
            self.logs[k], product = self.logs[k] + log(self.factors[k]) + log(factor), 1
        self.factors[k] = product

    cdef void add(
        self, Counts key, const Clue* clues, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t width, double m
    ) noexcept:
        """Multiply in these clues. `m` is in the key's units."""
        cdef const Clue* clue
        cdef Head* head
        cdef Head* total = NULL
        cdef Py_ssize_t i, text = start
        cdef size_t classes = key.weights.size()
        while text and start < stop and clues[text].kind == OF_WORD:
            text -= 1
        for i in range(text, stop):
            clue = &clues[i]
            if clue.kind == OF_TEXT:
                text, total = i, key.find(clue.feature, OF_TEXT, 0)
            if clue.shared == NULL or i < start:
                continue
            head = key.find(clue.feature, clue.kind, 0 if clue.kind == OF_BIN else clue.row)
            if clue.kind == OF_NUMBER:
                if head != NULL:
                    self.add_number(key.columns.data(), classes, clue, sums_of(head), width, m)
            elif clue.kind == OF_BIN:
                if head != NULL:
                    self.count_ranges(head, classes, clue.low, clue.high)
                    self.add_count(key, clue, self.inside.data(), self.seen.data(), m, 1)
            elif clue.kind == OF_VALUE:
                total = key.find(clue.feature, OF_VALUE, TOTAL)
                if total != NULL:
                    self.add_count(key, clue, sums_of(head) if head else NULL, sums_of(total), m, 1)
            elif total != NULL and clues[text].low:  # m is in messages
                self.add_count(
                    key, clue, sums_of(head) if head else NULL, sums_of(total) + classes,
                    m * clues[text].low, clue.x,
                )

    cdef inline void add_count(
        self, Counts key, const Clue* clue, const double* counts, const double* totals, double m,
        double power,
    ) noexcept:
        """(count + m p) / (total + m), over p."""
        cdef size_t k
        cdef double p, lift
        for k in range(key.weights.size()):
            p = clue.shared[key.columns[k]]
            if p > 0:
                lift = ((counts[k] if counts else 0) + m * p) / ((totals[k] + m) * p)
                if power == 1:
                    self.times(k, lift)
                else:
                    self.logs[k] += power * log(lift)

    cdef inline void add_number(
        self, const Py_ssize_t* columns, size_t classes, const Clue* clue, const double* sums,
        Py_ssize_t width, double m,
    ) noexcept:
        """The curve with the mean and variance of the key's numbers and m of the shared curve's."""
        cdef size_t k
        cdef const double* curve
        cdef double unit, own, precision, gap, z, moved, spread, product
        for k in range(classes):
            curve = clue.shared + columns[k]
            unit, precision = 1 / (sums[k] + m), curve[2 * width]
            own = sums[k] * unit
            gap, z = (sums[classes + k] - curve[0]) - curve[width], (clue.x - curve[0]) - curve[width]
            spread = unit * (m + precision * (sums[2 * classes + k] + m * own * gap * gap))
            moved = z - own * gap
            self.logs[k] += 0.5 * precision * (z * z - moved * moved / spread)
            product = self.spreads[k] * spread
            if not 1e-75 < product < 1e75:
                self.logs[k], product = self.logs[k] - 0.5 * (log(self.spreads[k]) + log(spread)), 1
            self.spreads[k] = product

    cdef void count_ranges(self, Head* head, size_t classes, double low, double high) noexcept:
        """A range that lies across the bin's edge counts by how much of it is inside."""
        cdef const double* sums = sums_of(head)
        cdef const double* ranges = sums + head.lines * classes
        cdef double first, last, part, total
        cdef size_t k
        cdef int i
        self.inside.assign(classes, 0)
        self.seen.resize(classes)
        for k in range(classes):
            total = 0
            for i in range(head.row):
                total += sums[i * classes + k]
            self.seen[k] = total
        for i in range(head.row):
            first, last = ranges[2 * i], ranges[2 * i + 1]
            if first >= high:
                break
            if last >= low:
                part = (min(last, high) - max(first, low)) / (last - first) if last > first else 1
                for k in range(classes):
                    self.inside[k] += part * sums[i * classes + k]
