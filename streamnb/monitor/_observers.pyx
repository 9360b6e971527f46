"""The base of what measures a run."""


cdef class Observer:
    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        return 0

    cdef int labelled(self, Outcome outcome) except -1:
        return 0

    cdef int retracted(self, Outcome outcome) except -1:
        return 0

    cdef int rejected(self, str lane, int64_t place, double time, error) except -1:
        return 0

    cdef int64_t patience(self) noexcept:
        return 0

    cdef bint reads_history(self) noexcept:
        return False
