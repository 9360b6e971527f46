"""A linear model and one small hidden layer, which give log odds.

The linear weights, those on the hidden units among them, are learned by an extended Kalman filter. That
is Newton's method one event at a time, so inputs that repeat one another do not slow it. The hidden
units' own weights move along the filter's gain too, and embeddings are learned by AdaGrad. A running
average of all weights is kept beside the latest ones.
"""

cimport cython
from libc.math cimport copysign, fabs, fabsf, sqrt, sqrtf
from libc.string cimport memcpy, memset

from streamnb.model.core._vectors cimport Floats, lengthened, uniform, vectorised

import numpy as np

cdef extern from *:
    """
    typedef float Lanes __attribute__((vector_size(32), aligned(4), may_alias));
    #define NO_LANES ((Lanes){0})
    """
    ctypedef float Lanes  # eight at once, so two for the units. Left to itself, gcc keeps such sums in memory
    const Lanes NO_LANES

cdef enum:
    BLOCK = 256  # inputs whose covariances are kept, so that the cost is linear in more of them

cdef float BIAS_INPUT = 3
cdef double UNIT_VARIANCE = 0.004
cdef double UNIT_WEIGHT = 0.1
cdef double HIDDEN_STEP = 22  # in steps of the filter
cdef float EMBEDDING_STEP = 0.02
ARRAYS = ("weights", "embeddings", "energies", "covariances", "variances", "trace")


cdef vectorised add_units(
    Lanes* out, const Lanes* weights, const float* inputs, Py_ssize_t size,
    const Lanes* embeddings, const int* picked, Py_ssize_t picks,
) noexcept:
    """Of the bias and the caller's inputs. There are four sums, as each addition waits for the one before."""
    cdef Lanes low = inputs[0] * weights[0], high = inputs[0] * weights[1], next_low = NO_LANES, next_high = NO_LANES
    cdef Py_ssize_t i
    for i in range(FIRST_INPUT, size):
        low, next_low = next_low, low + inputs[i] * weights[2 * i]
        high, next_high = next_high, high + inputs[i] * weights[2 * i + 1]
    for i in range(picks):
        low, next_low = next_low, low + embeddings[2 * picked[i]]
        high, next_high = next_high, high + embeddings[2 * picked[i] + 1]
    out[0], out[1] = low + next_low, high + next_high


cdef vectorised step_units(Lanes* weights, const float* gains, Py_ssize_t size, const Lanes* steps) noexcept:
    cdef Lanes low = steps[0], high = steps[1]
    cdef Py_ssize_t i
    for i in range(size):
        weights[2 * i] -= gains[i] * low
        weights[2 * i + 1] -= gains[i] * high


cdef vectorised step_embeddings(
    Lanes* embeddings, Floats energies, const int* picked, Py_ssize_t picks, const Lanes* errors, float energy
) noexcept:
    cdef Lanes low = errors[0], high = errors[1]
    cdef float step
    cdef Py_ssize_t i
    for i in range(picks):
        energies[picked[i]] += energy
        step = EMBEDDING_STEP / sqrtf(energies[picked[i]] + <float>0.001)
        embeddings[2 * picked[i]] -= step * low
        embeddings[2 * picked[i] + 1] -= step * high


cdef vectorised add_rows(
    Floats sums, const float* matrix, Py_ssize_t stride, const float* factors, Py_ssize_t size
) noexcept:
    """Four at a time, which spares most loads and stores of the sums."""
    cdef Py_ssize_t i, j
    cdef const float* row
    cdef float a, b, c, d
    for i in range(size // 4):
        row, (a, b, c, d) = matrix + 4 * i * stride, (factors[0], factors[1], factors[2], factors[3])
        factors += 4
        if a or b or c or d:
            for j in range(size):
                sums[j] += (a * row[j] + b * row[stride + j]) + (c * row[2 * stride + j] + d * row[3 * stride + j])
    for i in range(size % 4):
        row = matrix + (size // 4 * 4 + i) * stride
        for j in range(size):
            sums[j] += factors[i] * row[j]


cdef vectorised take_square(Floats matrix, Py_ssize_t stride, const float* row, Py_ssize_t size, float sign) noexcept:
    """`sign` is 1 or -1, so a symmetric matrix stays so."""
    cdef Py_ssize_t i, j
    cdef float left
    for i in range(size):
        left = sign * row[i]
        if left:
            for j in range(size):
                matrix[i * stride + j] -= left * row[j]


cdef inline double product(const float* left, const float* right, Py_ssize_t size) noexcept:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(size):
        even, odd = odd, even + <double>left[i] * right[i]
    return even + odd


cdef vectorised fade(Floats trace, const float* inputs, Py_ssize_t size, float echo) noexcept:
    cdef Py_ssize_t i
    for i in range(size):
        trace[i] = echo * (trace[i] + inputs[i]) + <float>1e-20


cdef vectorised approach(Floats values, const float* targets, Py_ssize_t size, float share) noexcept:
    cdef Py_ssize_t i
    for i in range(size):
        values[i] += share * (targets[i] - values[i])


cdef vectorised shrink(Floats weights, Py_ssize_t rows, float factor) noexcept:
    """Those of the hidden units. What is next to nothing goes, before it slows the arithmetic."""
    cdef float least = 1e-12, shrunk
    cdef int i
    for i in range(<int>rows * UNITS):
        shrunk = weights[i] * factor if fabsf(weights[i]) > least else least
        weights[i] = shrunk if i & (UNITS - 1) else weights[i]


@cython.final
cdef class Network:
    def __init__(self):
        self.weights, self.embeddings = np.zeros((2, 2, 0, UNITS), np.float32)
        self.energies, self.variances, self.trace = np.zeros((3, 0), np.float32)
        self.covariances = np.zeros((0, 0), np.float32)
        self.add_inputs([0] + [UNIT_WEIGHT * (-1) ** unit for unit in range(1, UNITS)], UNIT_VARIANCE, 0)

    cdef int add_inputs(self, first_weights, double variance, double spread) except -1:
        """Given the linear unit's weights and their variance. The others' are drawn within `spread`."""
        cdef Py_ssize_t i, old = self.weights.shape[1], size = old + len(first_weights)
        rows = [
            [weight] + [spread * (2 * uniform(&self.seed) - 1) for _ in range(1, UNITS)] for weight in first_weights
        ]
        self.weights = np.concatenate([self.weights, np.array([rows, rows], np.float32)], 1)
        covariances = np.zeros((size, min(size, BLOCK)), np.float32)
        covariances[:old, :self.covariances.shape[1]] = self.covariances
        self.covariances, self.variances = covariances, lengthened(self.variances, size)
        self.trace = lengthened(self.trace, size)
        for i in range(old, size):
            self.covariances[i, i % BLOCK] = self.variances[i] = variance
        self.inputs, self.gains = np.zeros((2, size), np.float32)
        self.picked = np.zeros(size, np.intc)
        return 0

    cdef int add_embeddings(self, Py_ssize_t count) except -1:
        self.embeddings = np.concatenate([self.embeddings, np.zeros((2, count, UNITS), np.float32)], 1)
        self.energies = lengthened(self.energies, self.embeddings.shape[1])
        return 0

    cdef void split(self, Py_ssize_t source, Py_ssize_t target) noexcept:
        """Two embeddings go on from one."""
        cdef Py_ssize_t copy
        self.energies[source] /= 2
        self.energies[target] = self.energies[source]
        for copy in range(2):
            memcpy(&self.embeddings[copy, target, 0], &self.embeddings[copy, source, 0], UNITS * sizeof(float))

    cdef void join(self, Py_ssize_t source, Py_ssize_t target) noexcept:
        """Average two embeddings by their energy."""
        cdef Py_ssize_t copy
        self.energies[target] += self.energies[source]
        cdef float share = self.energies[source] / (self.energies[target] + 1e-30)
        for copy in range(2):
            approach(&self.embeddings[copy, target, 0], &self.embeddings[copy, source, 0], UNITS, share)

    cdef double output(self, bint averaged) noexcept:
        cdef float* inputs = &self.inputs[0]
        cdef const float* weights = &self.weights[averaged, 0, 0]
        cdef float[UNITS] sums
        cdef Py_ssize_t j
        inputs[0] = BIAS_INPUT
        cdef const float* embeddings = &self.embeddings[averaged, 0, 0] if self.picks else NULL
        add_units(
            <Lanes*>sums, <Lanes*>weights, inputs, self.inputs.shape[0], <Lanes*>embeddings, &self.picked[0], self.picks
        )
        cdef double total = sums[0]
        for j in range(1, UNITS):
            inputs[j] = (sums[j] + fabsf(sums[j])) / 2
            total += <double>inputs[j] * weights[j * UNITS]
        return total

    cdef double slope(self, const float* row, bint averaged) noexcept:
        """After `output`: what a row of weights adds to it, with the units that are on."""
        cdef Py_ssize_t j
        cdef double total = row[0]
        for j in range(1, UNITS):
            if self.inputs[j] > 0:
                total += <double>row[j] * self.weights[averaged, j, 0]
        return total

    cdef double precondition(self) noexcept:
        """Set the gains to the covariances times the inputs, and give the variance of the output."""
        cdef Py_ssize_t i, start = 0, size = self.inputs.shape[0]
        memset(&self.gains[0], 0, size * sizeof(float))
        while start < size:
            add_rows(
                &self.gains[start], &self.covariances[start, 0], self.covariances.shape[1], &self.inputs[start],
                min(BLOCK, size - start),
            )
            start += BLOCK
        cdef double variance = product(&self.gains[0], &self.inputs[0], size)
        if variance > 0:
            return variance
        self.covariances[:, :] = 0  # rounding has spoiled them
        for i in range(size):
            self.covariances[i, i % BLOCK] = self.variances[i]
        return self.precondition()

    cdef void learn(self, double gradient, double curvature, double wander, double echo) noexcept:
        """After `output(False)`, given the loss's first two derivatives by it.

        Each variance gains `wander` times the curvature, which is negative for an event that is taken back. An
        event counts for less as it repeats the latest ones, whose trace fades by the factor `echo`.
        """
        cdef Py_ssize_t i, j, start = 0, size = self.inputs.shape[0]
        cdef double variance = self.precondition(), energy = 0
        cdef float* gains = &self.gains[0]
        cdef double worth = 1 / sqrt(1 + max(0, product(gains, &self.trace[0], size) / variance))
        fade(&self.trace[0], &self.inputs[0], size, echo)
        gradient, curvature = worth * gradient, worth * curvature
        cdef double spread = fabs(curvature) * variance
        cdef double hidden_step = HIDDEN_STEP / (1 + spread * HIDDEN_STEP)
        cdef float[UNITS] errors, steps
        cdef Lanes* embeddings
        errors[0], steps[0] = 0, gradient / (1 + spread)
        for j in range(1, UNITS):
            errors[j] = gradient * self.weights[0, j, 0] * <int>(self.inputs[j] > 0)
            steps[j], energy = errors[j] * hidden_step, energy + errors[j] * errors[j] / UNITS
        step_units(<Lanes*>&self.weights[0, 0, 0], gains, size, <Lanes*>steps)
        if self.picks:
            embeddings = <Lanes*>&self.embeddings[0, 0, 0]
            step_embeddings(embeddings, &self.energies[0], &self.picked[0], self.picks, <Lanes*>errors, energy)
        cdef float root = sqrt(fabs(curvature) / (1 + spread)), added = wander * fabs(curvature)
        cdef float sign = copysign(1, curvature)
        for i in range(size):
            gains[i] *= root
        while start < size:
            j = min(BLOCK, size - start)
            take_square(&self.covariances[start, 0], self.covariances.shape[1], gains + start, j, sign)
            start += BLOCK
        for i in range(size):
            if self.covariances[i, i & (BLOCK - 1)] < self.variances[i]:
                self.covariances[i, i & (BLOCK - 1)] += added
        self.steps += 1

    cdef void tidy(self, Py_ssize_t first_decayed, double decay, double share) noexcept:
        """Shrink the hidden units' weights, and move the average by a share of the way to the latest."""
        cdef Py_ssize_t inputs = self.weights.shape[1], embeddings = self.embeddings.shape[1]
        shrink(&self.weights[0, 0, 0] + first_decayed * UNITS, inputs - first_decayed, 1 - decay)
        shrink(&self.embeddings[0, 0, 0], embeddings, 1 - decay)
        approach(&self.weights[1, 0, 0], &self.weights[0, 0, 0], inputs * UNITS, share)
        approach(&self.embeddings[1, 0, 0], &self.embeddings[0, 0, 0], embeddings * UNITS, share)

    cdef dict export(self):
        arrays = [self.weights, self.embeddings, self.energies, self.covariances, self.variances, self.trace]
        return dict(zip(ARRAYS, map(np.array, arrays))) | {"steps": self.steps, "seed": self.seed}

    cdef int restore(self, dict state) except -1:
        self.weights, self.embeddings, self.energies, self.covariances, self.variances, self.trace = [
            np.array(state[name]) for name in ARRAYS
        ]
        self.steps, self.seed = state["steps"], state["seed"]
        self.inputs, self.gains = np.zeros((2, self.weights.shape[1]), np.float32)
        self.picked = np.zeros(self.weights.shape[1], np.intc)
        return 0
