# A weight for each feature's log likelihood and a bias for each class, learned by gradient descent
# on the log loss of the score that each event gets before it is learned.

cdef double STEP = 0.1
cdef double ENERGY_DECAY = 0.9995  # AdaGrad's sum of squares fades, so that steps never vanish
cdef double DEEPEST = 20  # how far one feature may put a class below the one that it favours


cdef inline void descend(Weight* weight, double gradient, double step) noexcept:
    weight.energy = weight.energy * ENERGY_DECAY + gradient * gradient
    weight.value -= step * gradient / sqrt(weight.energy + 1e-2)


@cython.final
cdef class Biases:
    """A Weight for each class."""

    cdef double[:, ::1] weights

    def __init__(self, weights=np.zeros((0, 2))):
        self.weights = np.array(weights)

    cdef inline double value(self, Py_ssize_t c) noexcept:
        return self.weights[c, 0] if c < self.weights.shape[0] else 0

    cdef int descend(self, const double* errors, Py_ssize_t size, double step) except -1:
        cdef Py_ssize_t c
        if size > self.weights.shape[0]:
            self.weights = lengthened(self.weights, size)
        for c in range(size):
            descend(<Weight*>&self.weights[c, 0], errors[c], step)
        return 0


cdef inline void to_errors(double* posterior, Py_ssize_t size, Py_ssize_t c, double w) noexcept:
    """The gradient of weighted log loss with respect to each class's score."""
    cdef Py_ssize_t k
    posterior[c] -= 1
    for k in range(size):
        posterior[k] *= w


cdef inline double dot(const double* left, const double* right, Py_ssize_t size) noexcept:
    cdef double total = 0
    cdef Py_ssize_t c
    for c in range(size):
        total += left[c] * right[c]
    return total


@cython.final
cdef class Calibration:
    cdef Context context
    cdef Biases biases

    def __init__(self, Context context):
        self.context, self.biases = context, Biases()

    cdef void bound(self, Terms terms) noexcept:
        """Measure each feature's terms from its largest, and keep an outlier from dominating."""
        cdef Py_ssize_t i, c, classes = self.context.classes
        cdef double top, deepest = DEEPEST
        cdef double* logs
        for i in range(terms.size):
            if terms.evident[i]:
                logs = &terms.logs[i, 0]
                top = largest(logs, classes)
                terms.evident[i] = top > -INFINITY
                for c in range(classes):
                    logs[c] = max(logs[c] - top, -deepest)

    cdef void score(self, Scores scores, Terms terms, Schema schema) noexcept:
        cdef Py_ssize_t i, c
        cdef double gain
        for c in range(self.context.classes):
            scores.logs[c] += self.biases.value(c)
        for i in range(terms.size):
            if terms.evident[i]:
                gain = (<Feature>schema.present[i]).gain.value
                add_scaled(&scores.logs[0], &terms.logs[i, 0], self.context.classes, gain)

    cdef int learn(self, double* errors, Terms terms, Schema schema) except -1:
        cdef Py_ssize_t i
        for i in range(terms.size):
            if terms.evident[i]:
                descend(
                    &(<Feature>schema.present[i]).gain,
                    dot(errors, &terms.logs[i, 0], self.context.classes),
                    STEP,
                )
        return self.biases.descend(errors, self.context.classes, STEP)
