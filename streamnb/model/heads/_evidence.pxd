cimport cython

from streamnb.model.dependence._dependence cimport CodedDependence

cdef enum:
    STRONGEST_RATIO = 55


cdef struct Sightings:  # by member, what its counts say of the value held
    double* counts[2]  # for each class: the events that had this value
    double* seen[2]    # and those that had any
    double* smoothing
    int* positions     # of a number's bin
    int* lasts         # and of its last bin


@cython.final
cdef class Evidence:
    cdef double[:, ::1] room
    cdef Sightings sightings
    cdef Py_ssize_t size

    cdef int allocate(self, Py_ssize_t members) except -1
    # Fill the sightings from the members gathered, and `picked` with each one's code among those of all.
    cdef void collect(self, CodedDependence head, int* picked) noexcept
    # Each member has two `inputs`: its log ratio, and its rank from -1 to 1 times the second of its `strengths`.
    cdef void weigh(self, const float* strengths, float* inputs) noexcept nogil


cdef inline void sight(Sightings* to, Py_ssize_t i, const double* counts, const double* seen) noexcept nogil:
    to.counts[0][i], to.counts[1][i], to.seen[0][i], to.seen[1][i] = counts[0], counts[1], seen[0], seen[1]


cdef inline void sight_nothing(Sightings* to, Py_ssize_t i) noexcept nogil:
    to.counts[0][i] = to.counts[1][i] = to.seen[0][i] = to.seen[1][i] = 0
    to.positions[i] = to.lasts[i] = 0
