cimport cython
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    UNITS = 16  # the first is linear, and the others are rectified
    # The inputs are the units' own outputs, of which the first stands for the bias, and then the caller's.
    FIRST_INPUT = UNITS

cdef extern from *:
    """
    #ifndef NO_LANES
    typedef float Lanes __attribute__((vector_size(32), aligned(4), may_alias));
    #define NO_LANES ((Lanes){0})
    #endif
    """
    ctypedef float Lanes  # eight at once, so two for the units. Left to itself, gcc keeps such sums in memory
    const Lanes NO_LANES


@cython.final
cdef class Network:
    # By copy (the latest, or the average), by input or embedding, and by unit.
    cdef float[:, :, ::1] weights, embeddings
    cdef float[::1] energies        # by embedding: the sum of its squared gradients
    cdef float[:, ::1] covariances  # of the linear unit's weights: by input, and by input of the same block, padded
    cdef float[::1] variances       # by input: at the start
    cdef float[::1] trace           # by input: a fading sum of the latest events
    cdef int64_t steps
    cdef uint64_t seed
    # The event held, which the caller sets.
    cdef float[::1] inputs
    cdef int[::1] picked  # embeddings
    cdef Py_ssize_t picks
    cdef float[::1] gains  # scratch

    cdef int add_inputs(self, first_weights, double variance, double spread) except -1
    cdef int lay_out(self, weights, covariances) except -1
    cdef int add_embeddings(self, Py_ssize_t count) except -1
    cdef void split(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    cdef void join(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    cdef double output(self, bint averaged) noexcept nogil
    cdef double slope(self, const float* row, bint averaged) noexcept
    cdef void learn(self, double gradient, double curvature, double wander, double echo) noexcept nogil
    cdef double precondition(self) noexcept nogil
    cdef void tidy(self, Py_ssize_t first_decayed, double decay, double share) noexcept nogil
    cdef dict export(self)
    cdef int restore(self, dict state) except -1
