"""The base of what the engine drives. _protocol.pxd gives the contract."""


cdef class Learner:
    cdef int acquire(self) except -1:
        raise NotImplementedError

    cdef void release(self) noexcept:
        pass

    cdef int read(self, Row x, bint learning) except -1:
        raise NotImplementedError

    cdef int check(self, label) except -1:
        raise NotImplementedError

    cdef int rehearse(self, Row x, label, bint first) except -1:
        raise NotImplementedError

    cdef int64_t events(self) noexcept:
        return 0

    cdef list labels(self):
        raise NotImplementedError

    cdef const double* score(self) except? NULL:
        raise NotImplementedError

    cdef Memo memo(self) except *:
        return Memo(NULL, 0)

    cdef dict explain(self):
        raise NotImplementedError

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        raise NotImplementedError

    cdef int unlearn(self, label, double w, double t, Memo memo) except -1:
        raise NotImplementedError


cdef extern from *:
    """
    #ifdef __OPTIMIZE__
    #define OPTIMISED 1
    #else
    #define OPTIMISED 0
    #endif
    """
    const bint OPTIMISED

IS_OPTIMISED = OPTIMISED
