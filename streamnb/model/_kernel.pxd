cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

from streamnb.model._protocol cimport Learner
from streamnb.model._statistics cimport Statistics


@cython.final
cdef class ModelLock:
    cdef unsigned long owner
    cdef list queue  # (thread, the system lock that it sleeps on)
    cdef bint barred
    cdef object borrower  # that keeps it between calls, until its `give_back`; or None

    cdef void bar(self) noexcept
    cdef void unbar(self) noexcept
    cdef int require_model(self) except -1
    cdef void hand_over(self) noexcept
    cdef int wait(self) except -1

    cdef inline int acquire(self) except -1:
        if self.owner:
            return self.wait()
        self.owner = PyThread_get_thread_ident()
        return 0

    cdef inline void release(self) noexcept:
        self.owner = 0
        if self.queue:
            self.hand_over()


cdef class Kernel:
    cdef ModelLock lock
    cdef Statistics model


@cython.final
cdef class SingleLearner(Learner):
    cdef Kernel kernel
    cdef Statistics model
    cdef set rehearsed  # the new labels
