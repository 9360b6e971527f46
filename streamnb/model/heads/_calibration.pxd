cimport cython
from libc.math cimport sqrt

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport Scores
from streamnb.model.likelihoods._feature cimport Terms, Weight
from streamnb.model.likelihoods._schema cimport Schema

cdef extern from *:
    const double STEP "0.1"

cdef extern from *:
    const double ENERGY_DECAY "0.9995"  # AdaGrad's sum of squares fades, so that steps never vanish


cdef inline void descend(Weight* weight, double gradient, double step) noexcept:
    weight.energy = weight.energy * ENERGY_DECAY + gradient * gradient
    weight.value -= step * gradient / sqrt(weight.energy + 1e-2)


cdef inline void to_errors(double* posterior, Py_ssize_t size, Py_ssize_t c, double w) noexcept nogil:
    """The gradient of weighted log loss with respect to each class's score."""
    cdef Py_ssize_t k
    posterior[c] -= 1
    for k in range(size):
        posterior[k] *= w


@cython.final
cdef class Biases:
    cdef double[:, ::1] weights

    cdef int descend(self, const double* errors, Py_ssize_t size, double step) except -1

    cdef inline double value(self, Py_ssize_t c) noexcept:
        return self.weights[c, 0] if c < self.weights.shape[0] else 0


@cython.final
cdef class Calibration:
    cdef ModelContext context
    cdef Biases biases

    cdef void bound(self, Terms terms) noexcept
    cdef void score(self, Scores scores, Terms terms, Schema schema) noexcept
    cdef int learn(self, double* errors, Terms terms, Schema schema) except -1
