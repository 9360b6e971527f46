"""A weight for each feature's log likelihood and a bias for each class, learned by gradient descent
on the log loss of the score that each event gets before it is learned.
"""

cimport cython
from libc.math cimport INFINITY

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport Scores
from streamnb.model.core._vectors cimport add_scaled, dot, largest, lengthened
from streamnb.model.likelihoods._feature cimport Feature, Terms, Weight
from streamnb.model.likelihoods._schema cimport Schema

import numpy as np

cdef double DEEPEST = 20  # how far one feature may put a class below the one that it favours


@cython.final
cdef class Biases:
    """A Weight for each class."""

    def __init__(self, weights=np.zeros((0, 2))):
        self.weights = np.array(weights)

    cdef int descend(self, const double* errors, Py_ssize_t size, double step) except -1:
        cdef Py_ssize_t c
        if size > self.weights.shape[0]:
            self.weights = lengthened(self.weights, size)
        for c in range(size):
            descend(<Weight*>&self.weights[c, 0], errors[c], step)
        return 0


@cython.final
cdef class Calibration:
    def __init__(self, ModelContext context):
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
