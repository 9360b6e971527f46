# Makes each call atomic. Holding the GIL is not enough: a label's __hash__, a NumPy allocation or
# a batch loop can hand it to another thread in mid-call. The GIL does guard these fields, so the
# uncontended case costs a compare and a store. Threads that must wait sleep in a queue, and the
# lock is handed to the first of them, so none is starved.


@cython.final
cdef class Lock:
    cdef unsigned long owner
    cdef list queue  # (thread, the system lock that it sleeps on)
    cdef bint barred

    def __cinit__(self):
        self.queue = []

    cdef void bar(self) noexcept:
        """Refuse every call until `unbar`. It looks taken, so the usual case pays nothing."""
        self.barred, self.owner = True, 1

    cdef void unbar(self) noexcept:
        if self.barred:
            self.barred, self.owner = False, 0

    cdef int require_model(self) except -1:
        if self.barred:
            raise RuntimeError("the model is not initialised: call super().__init__() first")
        return 0

    cdef inline int acquire(self) except -1:
        if self.owner:
            return self.wait()
        self.owner = PyThread_get_thread_ident()
        return 0

    cdef inline void release(self) noexcept:
        self.owner = 0
        if self.queue:
            self.hand_over()

    cdef void hand_over(self) noexcept:
        self.owner, turn = self.queue.pop(0)
        turn.release()

    cdef int wait(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        self.require_model()
        if self.owner == thread:
            raise RuntimeError("the model was called from inside one of its own calls")
        turn = threading.Lock()
        turn.acquire()
        place = thread, turn
        if not self.owner:  # making those may have run a collection, and so another thread
            self.owner = thread
            return 0
        self.queue.append(place)
        try:
            turn.acquire()
        except BaseException:
            if self.owner == thread:
                self.release()
            else:
                self.queue.remove(place)
            raise
        return 0

    def __enter__(self):
        self.acquire()

    def __exit__(self, *error):
        self.release()
