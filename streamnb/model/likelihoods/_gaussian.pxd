cimport cython
from libc.stdint cimport int64_t

from streamnb.model.core._counts cimport Scores
from streamnb.model.likelihoods._feature cimport Feature

cdef enum:
    # The rows of Gaussian.moments. A mean is ORIGIN + MEAN, where the origin is a value near the
    # class's data, so that a large offset (a timestamp, say) costs no precision.
    N
    ORIGIN
    MEAN
    M2
    SLACK  # a bound on the rounding error that unlearning has left in M2
    MOMENT_ROWS

cdef enum:
    # The rows of Gaussian.curves, which are derived from the moments.
    BASE
    CENTRE
    PRECISION

cdef extern from *:
    const double EPSILON "2.220446049250313e-16"


cdef inline void welford(
    double* n, double* origin, double* mean, double* m2, double x, double w
) noexcept nogil:
    """Welford's step, as weighted by West: M2 grows by w * delta^2 * n / (n + w).

    A NaN changes nothing. There are only choices of values, which vector units can make.
    """
    cdef double before = n[0], share = w / (before + w), start = origin[0]
    cdef double first = x if x == x else start
    cdef double delta = (x - start) - mean[0]
    delta = delta if x == x else 0
    delta = delta if before else 0
    origin[0] = start if before else first
    n[0] = before + (w if x == x else 0)
    mean[0] += delta * share
    m2[0] += delta * delta * (share * before)


@cython.final
cdef class Gaussian(Feature):
    cdef double[:, ::1] moments, curves
    cdef int64_t epoch
    cdef double blur     # a bound on the rounding error that unlearning has left in the means
    cdef int64_t fitted  # the context's `changes` when the curves were derived
    cdef bint varies
    cdef double pooled   # the variance within classes, as of then
    cdef double x

    cdef void convert(self) noexcept
    cdef void recentre(self, Py_ssize_t c) noexcept
    cdef void clear(self, Py_ssize_t c) noexcept
    cdef inline double offset(self, Py_ssize_t c, double origin) noexcept
    cdef (double, double, double) overall(self, double n, double m2) noexcept
    cdef bint fit(self) noexcept
    cdef inline bint fit_for(self, Py_ssize_t classes) noexcept
    cdef inline void score_for(self, Scores scores, Py_ssize_t classes) noexcept
