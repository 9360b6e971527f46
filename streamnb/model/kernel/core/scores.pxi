# One event's log score for each class. A logarithm costs as much as twenty multiplications, so
# likelihoods are multiplied up, and one logarithm is taken per class at the end.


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

    cdef inline void times_each(self, const double* factors) noexcept:
        fold_row(&self.factors[0], factors, &self.logs[0], 1, self.context.classes)

    cdef inline void times_roots(self, const double* squares, Py_ssize_t classes) noexcept:
        fold_row(&self.squares[0], squares, &self.logs[0], 0.5, classes)

    cdef inline void times_power(self, Py_ssize_t c, double factor, double power) noexcept:
        if power == 1:
            self.times(c, factor)
        else:
            self.logs[c] += power * log(factor)

    cdef inline void settle(self) noexcept:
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

    cdef double points(self, Py_ssize_t winner, Py_ssize_t rival) noexcept:
        """Settle, and give the log odds of one class against another."""
        self.settle()
        if self.logs[winner] == self.logs[rival]:  # also when both are impossible
            return 0
        return self.logs[winner] - self.logs[rival]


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
