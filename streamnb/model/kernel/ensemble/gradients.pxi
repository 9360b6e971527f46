# The log loss of many rows at once. A row of margins, and of a node's values or sums, is `width` long.


cdef inline void add_floats(
    float* sums, const float* values, Py_ssize_t size, float sign
) noexcept:
    cdef Py_ssize_t c
    if size == 2:  # the commonest, for which a loop costs more than its work
        sums[0], sums[1] = sums[0] + sign * values[0], sums[1] + sign * values[1]
    else:
        for c in range(size):
            sums[c] += sign * values[c]


cdef vectorised add_leaves(
    float* margins, Py_ssize_t size, Py_ssize_t width, const float* values,
    const unsigned char* leaves, float sign,
) noexcept:
    cdef Py_ssize_t i
    for i in range(size):
        add_floats(margins + i * width, values + leaves[i] * width, width, sign)


cdef vectorised posteriors_of(
    Out out, const int* rows, Py_ssize_t size, const float* margins, Py_ssize_t width,
    const double* priors, Py_ssize_t classes,
) noexcept:
    """Steps are bounded, so margins are too, and no exponential leaves the range."""
    cdef Py_ssize_t i, c
    cdef double share
    if classes == 2:
        for i in range(size):
            out[i] = priors[1] - priors[0] + margins[rows[i] * width + 1] - margins[rows[i] * width]
        exps_by_series(out, size)
        for i in range(size - 1, -1, -1):
            share = 1 / (1 + out[i])
            out[2 * i], out[2 * i + 1] = share, 1 - share
        return
    for i in range(size):
        for c in range(classes):
            out[i * classes + c] = priors[c] + margins[rows[i] * width + c]
    exps_by_series(out, size * classes)
    for i in range(size):
        share = 1 / total_of(out + i * classes, classes)
        for c in range(classes):
            out[i * classes + c] *= share


cdef vectorised add_gradients(
    Out sums, Py_ssize_t width, const unsigned char* leaves, Py_ssize_t size,
    const double* posteriors, Py_ssize_t classes, const short* labels, const float* weights,
) noexcept:
    """Each leaf has a row of gradients, and then one of curvatures."""
    cdef Py_ssize_t i, c, start
    cdef double p
    for i in range(size):
        start = 2 * width * leaves[i]
        for c in range(classes):
            p = posteriors[i * classes + c]
            sums[start + c] += weights[i] * p
            sums[start + width + c] += weights[i] * p * (1 - p)
        sums[start + labels[i]] -= weights[i]
