# One event's log score for each class. A logarithm costs as much as twenty multiplications, so
# likelihoods are multiplied up, and one logarithm is taken per class at the end.


cdef inline double folded(double product, double factor, double* logs, double power) noexcept:
    """product * factor, or 1 after moving both into `logs` if the result would leave the range."""
    cdef double result = product * factor
    if 1e-150 < result < 1e150:
        return result
    logs[0] += power * (log(product) + log(factor))
    return 1


@cython.final
cdef class Scores:
    """The score of class c is logs[c] + ln(factors[c] * sqrt(squares[c]))."""

    cdef Context context
    cdef double[::1] logs, factors, squares
    cdef double[::1] row  # for a feature to work in

    def __init__(self, Context context):
        self.context = context
        self.logs, self.factors, self.squares, self.row = np.zeros((4, context.width))

    cdef inline void clear(self) noexcept:
        cdef Py_ssize_t c
        for c in range(self.context.classes):
            self.logs[c], self.factors[c], self.squares[c] = 0, 1, 1

    cdef inline void times(self, Py_ssize_t c, double factor) noexcept:
        self.factors[c] = folded(self.factors[c], factor, &self.logs[c], 1)

    cdef inline void times_root(self, Py_ssize_t c, double square) noexcept:
        self.squares[c] = folded(self.squares[c], square, &self.logs[c], 0.5)

    cdef inline void times_power(self, Py_ssize_t c, double factor, double power) noexcept:
        if power == 1:
            self.times(c, factor)
        else:
            self.logs[c] += power * log(factor)

    cdef inline void settle(self) noexcept:
        """Leave the whole score in `logs`."""
        cdef Py_ssize_t c
        for c in range(self.context.classes):
            self.logs[c] += log(self.factors[c] * sqrt(self.squares[c]))
            self.factors[c], self.squares[c] = 1, 1

    cdef double points(self, Py_ssize_t winner, Py_ssize_t rival) noexcept:
        """Settle, and give the log odds of one class against another."""
        self.settle()
        if self.logs[winner] == self.logs[rival]:  # also when both are impossible
            return 0
        return self.logs[winner] - self.logs[rival]


cdef inline Py_ssize_t highest(const double* values, Py_ssize_t size) noexcept nogil:
    """The index of the largest value. The earliest wins a tie."""
    cdef Py_ssize_t c, best = 0
    for c in range(1, size):
        if values[c] > values[best]:
            best = c
    return best


cdef inline bint normalise(double* logs, Py_ssize_t size) noexcept nogil:
    """Turn log scores into probabilities in place. False if every class is impossible."""
    cdef double top = logs[highest(logs, size)], total = 0
    cdef Py_ssize_t c
    if top == -INFINITY:
        return False
    for c in range(size):
        logs[c] = 1 if logs[c] == top else exp(logs[c] - top)
        total += logs[c]
    for c in range(size):
        logs[c] /= total
    return True
