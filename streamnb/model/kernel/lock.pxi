# Makes each call atomic. Holding the GIL is not enough: a label's __hash__, a NumPy allocation or
# a batch loop can hand it to another thread in mid-call. The GIL does guard these fields, so the
# uncontended case costs a compare and a store.

cdef double RETRY_SECONDS = 2e-5


@cython.final
cdef class Lock:
    cdef unsigned long owner
    cdef int waiting

    cdef inline int acquire(self) except -1:
        if self.owner:
            self.wait()
        self.owner = PyThread_get_thread_ident()
        return 0

    cdef inline void release(self) noexcept:
        self.owner = 0

    cdef int wait(self) except -1:
        if self.owner == PyThread_get_thread_ident():
            raise RuntimeError("the model was called from inside one of its own calls")
        self.waiting += 1
        try:
            while self.owner:
                time.sleep(RETRY_SECONDS)
        finally:
            self.waiting -= 1
        return 0

    def __enter__(self):
        # Long calls come this way. They let waiting threads go first, or a loop of them would
        # starve the others.
        while self.waiting and not self.owner:
            time.sleep(RETRY_SECONDS)
        self.acquire()

    def __exit__(self, *error):
        self.release()
