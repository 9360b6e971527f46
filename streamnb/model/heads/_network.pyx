"""A linear model and one small hidden layer, which give log odds.

The linear weights, those on the hidden units among them, are learned by an extended Kalman filter. That
is Newton's method one event at a time, so inputs that repeat one another do not slow it. The hidden
units' own weights move along the filter's gain too, and embeddings are learned by AdaGrad. A running
average of all weights is kept beside the latest ones.
"""

cimport cython
from libc.math cimport copysign, fabs, fabsf, sqrt, sqrtf
from libc.string cimport memcpy, memset

from streamnb.model.core._vectors cimport Floats, aligned, lengthened, uniform, vectorised

import numpy as np

cdef enum:
    STRIDE = 16  # rows of covariances are padded to a multiple of this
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
) noexcept nogil:
    """Of the bias and the caller's inputs. There are four sums, as each addition waits for the one before."""
    cdef Lanes low = inputs[0] * weights[0], high = inputs[0] * weights[1], next_low = NO_LANES, next_high = NO_LANES
    cdef const float* end = inputs + size
    cdef const int* last = picked + picks
    weights, inputs = weights + 2 * FIRST_INPUT, inputs + FIRST_INPUT
    while inputs + 1 < end:
        low, high = low + inputs[0] * weights[0], high + inputs[0] * weights[1]
        next_low, next_high = next_low + inputs[1] * weights[2], next_high + inputs[1] * weights[3]
        weights, inputs = weights + 4, inputs + 2
    if inputs < end:
        low, next_low = next_low, low + inputs[0] * weights[0]
        high, next_high = next_high, high + inputs[0] * weights[1]
    while picked + 1 < last:
        weights = embeddings + 2 * <size_t>picked[0]
        low, high = low + weights[0], high + weights[1]
        weights = embeddings + 2 * <size_t>picked[1]
        next_low, next_high, picked = next_low + weights[0], next_high + weights[1], picked + 2
    if picked < last:
        low, high = low + embeddings[2 * picked[0]], high + embeddings[2 * picked[0] + 1]
    out[0], out[1] = low + next_low, high + next_high


cdef vectorised step_units(Lanes* weights, const float* gains, Py_ssize_t size, const Lanes* steps) noexcept nogil:
    cdef Lanes low = steps[0], high = steps[1]
    cdef Py_ssize_t i
    for i in range(size):
        weights[2 * i] -= gains[i] * low
        weights[2 * i + 1] -= gains[i] * high


cdef vectorised step_embeddings(
    Lanes* embeddings, Floats energies, const int* picked, Py_ssize_t picks, const Lanes* errors, float energy
) noexcept nogil:
    cdef Lanes low = errors[0], high = errors[1]
    cdef float step
    cdef Py_ssize_t i
    for i in range(picks):
        energies[picked[i]] += energy
        step = EMBEDDING_STEP / sqrtf(energies[picked[i]] + <float>0.001)
        embeddings[2 * picked[i]] -= step * low
        embeddings[2 * picked[i] + 1] -= step * high


cdef vectorised add_rows(
    Lanes* sums, const Lanes* matrix, Py_ssize_t stride, const float* factors, Py_ssize_t size
) noexcept nogil:
    """Four at a time, which spares most loads and stores of the sums."""
    cdef Py_ssize_t i, j, width = (size + 7) // 8
    cdef const Lanes* row
    cdef float a, b, c, d
    for i in range(size // 4):
        row, (a, b, c, d) = matrix + 4 * i * stride, (factors[0], factors[1], factors[2], factors[3])
        factors += 4
        if a or b or c or d:
            for j in range(width):
                sums[j] += (a * row[j] + b * row[stride + j]) + (c * row[2 * stride + j] + d * row[3 * stride + j])
    for i in range(size % 4):
        row, a = matrix + (size // 4 * 4 + i) * stride, factors[i]
        for j in range(width):
            sums[j] += a * row[j]


cdef vectorised take_square(
    Lanes* matrix, Py_ssize_t stride, const float* factors, Py_ssize_t size, float sign
) noexcept nogil:
    """`sign` is 1 or -1, so a symmetric matrix stays so."""
    cdef const Lanes* row = <const Lanes*>factors
    cdef Py_ssize_t i, j, pairs = (size + STRIDE - 1) // STRIDE
    cdef float left
    for i in range(size):
        left = -sign * factors[i]
        if left:
            for j in range(pairs):
                matrix[2 * j] += left * row[2 * j]
                matrix[2 * j + 1] += left * row[2 * j + 1]
        matrix += stride


cdef inline double product(const float* left, const float* right, Py_ssize_t size) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(size):
        even, odd = odd, even + <double>left[i] * right[i]
    return even + odd


cdef vectorised fade(Floats trace, const float* inputs, Py_ssize_t size, float echo) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        trace[i] = echo * (trace[i] + inputs[i]) + <float>1e-20


cdef vectorised approach(Floats values, const float* targets, Py_ssize_t size, float share) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        values[i] += share * (targets[i] - values[i])


cdef vectorised shrink(Floats weights, Py_ssize_t rows, float factor) noexcept nogil:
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
        weights = np.concatenate([self.weights, np.array([rows, rows], np.float32)], 1)
        self.lay_out(weights, self.covariances)
        self.variances, self.trace = lengthened(self.variances, size), lengthened(self.trace, size)
        for i in range(old, size):
            self.covariances[i, i % BLOCK] = self.variances[i] = variance
        return 0

    cdef int lay_out(self, weights, covariances) except -1:
        """Rows begin at cache lines, and are padded with zeros, so that the loops on them have no remainders."""
        cdef Py_ssize_t size = weights.shape[1], padded = (size + STRIDE - 1) // STRIDE * STRIDE
        wide = aligned(np.zeros((size, min(padded, BLOCK)), np.float32))
        wide[:covariances.shape[0], :covariances.shape[1]] = covariances
        self.weights, self.covariances = aligned(weights), wide
        self.inputs, self.gains = np.zeros(size, np.float32), aligned(np.zeros(padded, np.float32))
        self.picked = np.zeros(size, np.intc)
        return 0

    cdef int add_embeddings(self, Py_ssize_t count) except -1:
        self.embeddings = aligned(np.concatenate([self.embeddings, np.zeros((2, count, UNITS), np.float32)], 1))
        self.energies = lengthened(self.energies, self.embeddings.shape[1])
        return 0

    cdef void split(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        """Two embeddings go on from one."""
        cdef Py_ssize_t copy
        self.energies[source] /= 2
        self.energies[target] = self.energies[source]
        for copy in range(2):
            memcpy(&self.embeddings[copy, target, 0], &self.embeddings[copy, source, 0], UNITS * sizeof(float))

    cdef void join(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        """Average two embeddings by their energy."""
        cdef Py_ssize_t copy
        self.energies[target] += self.energies[source]
        cdef float share = self.energies[source] / (self.energies[target] + 1e-30)
        for copy in range(2):
            approach(&self.embeddings[copy, target, 0], &self.embeddings[copy, source, 0], UNITS, share)

    cdef double output(self, bint averaged) noexcept nogil:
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

    cdef double precondition(self) noexcept nogil:
        """Set the gains to the covariances times the inputs, and give the variance of the output."""
        cdef Py_ssize_t i, start = 0, size = self.inputs.shape[0]
        memset(&self.gains[0], 0, self.gains.shape[0] * sizeof(float))
        while start < size:
            add_rows(
                <Lanes*>&self.gains[start], <Lanes*>&self.covariances[start, 0], self.covariances.shape[1] // 8,
                &self.inputs[start], min(BLOCK, size - start),
            )
            start += BLOCK
        cdef double variance = product(&self.gains[0], &self.inputs[0], size)
        if variance > 0:
            return variance
        # Rounding has spoiled them.
        memset(&self.covariances[0, 0], 0, size * self.covariances.shape[1] * sizeof(float))
        for i in range(size):
            self.covariances[i, i % BLOCK] = self.variances[i]
        return self.precondition()

    cdef void learn(self, double gradient, double curvature, double wander, double echo) noexcept nogil:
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
            take_square(<Lanes*>&self.covariances[start, 0], self.covariances.shape[1] // 8, gains + start, j, sign)
            start += BLOCK
        for i in range(size):
            if self.covariances[i, i & (BLOCK - 1)] < self.variances[i]:
                self.covariances[i, i & (BLOCK - 1)] += added
        self.steps += 1

    cdef void tidy(self, Py_ssize_t first_decayed, double decay, double share) noexcept nogil:
        """Shrink the hidden units' weights, and move the average by a share of the way to the latest."""
        cdef Py_ssize_t inputs = self.weights.shape[1], embeddings = self.embeddings.shape[1]
        shrink(&self.weights[0, 0, 0] + first_decayed * UNITS, inputs - first_decayed, 1 - decay)
        shrink(&self.embeddings[0, 0, 0], embeddings, 1 - decay)
        approach(&self.weights[1, 0, 0], &self.weights[0, 0, 0], inputs * UNITS, share)
        approach(&self.embeddings[1, 0, 0], &self.embeddings[0, 0, 0], embeddings * UNITS, share)

    cdef dict export(self):
        covariances = np.asarray(self.covariances)[:, :self.weights.shape[1]]
        arrays = [self.weights, self.embeddings, self.energies, covariances, self.variances, self.trace]
        return dict(zip(ARRAYS, map(np.array, arrays))) | {"steps": self.steps, "seed": self.seed}

    cdef int restore(self, dict state) except -1:
        weights, embeddings, self.energies, covariances, self.variances, self.trace = [
            np.array(state[name]) for name in ARRAYS
        ]
        self.embeddings, self.steps, self.seed = aligned(embeddings), state["steps"], state["seed"]
        return self.lay_out(weights, covariances)
