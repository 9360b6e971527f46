# A blend, as the engine drives it. Its members are all streamnb's own.


@cython.final
cdef class BlendLearner(Learner):
    cdef BlendKernel kernel
    cdef Blending blending
    cdef Row x
    cdef bint polled  # the votes are on the record held
    cdef bytes votes
    cdef list members  # a SingleLearner for each

    def __init__(self, BlendKernel kernel):
        self.kernel, self.blending = kernel, kernel.blending
        self.members = [SingleLearner((<Member>member).kernel) for member in self.blending.members]

    cdef int acquire(self) except -1:
        return self.kernel.lock.acquire()

    cdef void release(self) noexcept:
        self.kernel.release()

    cdef int read(self, Row x, bint learning) except -1:
        self.x, self.polled = x, False
        self.blending.release()
        return self.blending.read(x, learning)

    cdef int check(self, label) except -1:
        return self.blending.check(label, 0)

    cdef int rehearse(self, Row x, label, bint first) except -1:
        cdef SingleLearner member
        self.blending.release()
        for member in self.members:
            member.acquire()
            try:
                member.rehearse(x, label, first)
            finally:
                member.release()
        return 0

    cdef int64_t events(self) noexcept:
        return self.blending.events

    cdef list labels(self):
        return self.blending.classes.labels

    cdef const double* score(self) except? NULL:
        if not self.blending.context.classes:
            return NULL
        self.blending.poll(self.x)
        self.polled = True
        return self.blending.posterior()

    cdef Memo memo(self) except *:
        self.votes = self.blending.memo() if self.polled else b""
        return Memo(self.votes, len(self.votes))

    cdef dict explain(self):
        return self.blending.explain()

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        self.check(label)
        if not w:
            return 0
        if memo.size:
            self.blending.recall(memo.data[:memo.size])
        elif not self.polled:
            self.score()
        self.polled = False
        return self.blending.learn(self.x, label, w, t)
