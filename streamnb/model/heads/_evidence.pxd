cimport cython

from streamnb.model.dependence._dependence cimport CodedDependence

cdef enum:
    STRONGEST_RATIO = 55


cdef struct Pair:  # for the first class and the second
    double first, second


@cython.final
cdef class Evidence:
    cdef Py_ssize_t size
    cdef object room
    # By member, what its counts say of the value held. Where the cell is -1, the others count for nothing.
    cdef int* cells
    cdef Pair* counts  # the events that had this value
    cdef Pair* seen    # and those that had any
    cdef double* smoothing
    cdef int* positions  # of a number's bin, or 0
    cdef int* lasts      # and of its last bin

    cdef int allocate(self, Py_ssize_t members) except -1
    # Fill all that from the members gathered.
    cdef void collect(self, CodedDependence head) noexcept
    # Give each member its code among those of all, in `picked`, and two `inputs`. They are its log ratio, and
    # its rank from -1 to 1 times the second of its `strengths`.
    cdef void weigh(self, int gap, const float* strengths, int* picked, float* inputs) noexcept nogil
