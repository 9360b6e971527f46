cimport cython

from streamnb.model.dependence._dependence cimport CodedDependence

cdef enum:
    STRONGEST_RATIO = 55


@cython.final
cdef class Evidence:
    # A column for each member, of what its counts say of the value held.
    cdef double[:, ::1] likelihoods  # under the first class and the second, times one factor
    cdef int[:, ::1] bins            # a number's position, and the last position

    # Of the first so many members: each one's code among those of all, in `picked`, and two `inputs`.
    # They are its log ratio, and its rank from -1 to 1 times the second of its `strengths`.
    cdef int read(
        self, CodedDependence head, Py_ssize_t members, const float* strengths, int* picked, float* inputs
    ) except -1
