# What a young entity has seen, which takes less room than the sums that it leads to.

cimport cython
from libcpp.string cimport string

cdef enum:
    TRACKED_NUMBERS = 16

cdef enum:  # the kinds of step
    RECORD = 1
    LABEL = 2


cdef struct Step:
    int kind
    double time
    # A record's numbers. NaN is one that it lacks.
    Py_ssize_t size
    double numbers[TRACKED_NUMBERS]
    # A label's class and the one that it corrects, each -1 if there is none.
    int label, was
    double since  # when that one came, or else when the record did


@cython.final
cdef class Journal:
    cdef string bytes  # as it is stored
    cdef size_t used, steps
    cdef double time   # of the step that was read or added last; before `next`, of the first
    cdef bint is_kept

    # Begin with a stored value, or with an empty one for a new entity. False if it is not a journal.
    cdef bint open(self, const char* value, size_t size) except -1 nogil
    cdef bint next(self, Step* step) noexcept nogil
    # Once all steps have been read. False if the entity has outgrown it: `most` is in bytes.
    cdef bint add(self, const Step* step, size_t most) except -1 nogil

    cdef double get(self, int width, double usual) noexcept nogil
    cdef int put(self, double number, double usual) except -1 nogil
