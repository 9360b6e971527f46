"""A thread that runs jobs without the GIL. It sleeps between them, and starts only with the first."""

cimport cython
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
)

import threading


cdef class Job:
    cdef bint is_empty(self) noexcept:
        return True

    cdef bint is_local(self) noexcept:
        return False

    cdef int run(self) except -1 nogil:
        return 0


cdef PyThread_type_lock taken_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError
    PyThread_acquire_lock(lock, WAIT_LOCK)
    return lock


@cython.final
cdef class Worker:
    def __cinit__(self):
        self.given = taken_lock()
        self.done = taken_lock()

    def __dealloc__(self):
        if self.given != NULL:
            PyThread_free_lock(self.given)
        if self.done != NULL:
            PyThread_free_lock(self.done)

    cdef int start(self, Job job) except -1:
        if self.thread is None:
            thread = threading.Thread(target=self.serve, name="worker", daemon=True)
            thread.start()
            self.thread = thread
        self.running, self.job = job, <PyObject*>job
        PyThread_release_lock(self.given)
        return 0

    cdef int wait(self) except -1:
        if self.running is None:
            return 0
        if not PyThread_acquire_lock(self.done, NOWAIT_LOCK):
            with nogil:
                PyThread_acquire_lock(self.done, WAIT_LOCK)
        error, self.error, self.running = self.error, None, None
        if error is not None:
            raise error
        return 0

    cdef int work(self) except -1 nogil:
        while PyThread_acquire_lock(self.given, WAIT_LOCK) and self.job != NULL:
            (<Job>self.job).run()
            PyThread_release_lock(self.done)
        return 0

    def serve(self):
        while True:
            try:
                with nogil:
                    self.work()
                return
            except BaseException as error:
                self.error = error
                PyThread_release_lock(self.done)

    def close(self):
        try:
            self.wait()
        finally:
            thread, self.thread = self.thread, None
            if thread is not None:
                self.job = NULL
                PyThread_release_lock(self.given)
                thread.join()
