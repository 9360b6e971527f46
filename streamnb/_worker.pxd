cimport cython
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_type_lock


cdef class Job:
    cdef bint is_empty(self) noexcept
    # Whether it would often need the GIL, and so had better run on the thread that has that.
    cdef bint is_local(self) noexcept
    cdef int run(self) except -1 nogil


@cython.final
cdef class Worker:
    cdef PyThread_type_lock given, done
    cdef PyObject* job  # NULL ends the thread
    cdef Job running    # until `wait`; or None
    cdef object thread, error

    # Only one at a time. Until `wait` returns, the caller leaves alone all that the job touches.
    cdef int start(self, Job job) except -1
    # Raises what the job did.
    cdef int wait(self) except -1
    cdef int work(self) except -1 nogil
