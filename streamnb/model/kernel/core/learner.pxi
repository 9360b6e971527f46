# A single model, as the engine drives it.


@cython.final
cdef class SingleLearner(Learner):
    cdef Kernel kernel
    cdef Statistics model
    cdef set rehearsed  # the new labels

    def __init__(self, Kernel kernel):
        self.kernel, self.model = kernel, kernel.model

    cdef int acquire(self) except -1:
        self.kernel.lock.acquire()
        self.model = self.kernel.model
        return 0

    cdef void release(self) noexcept:
        self.kernel.lock.release()

    cdef int read(self, Row x, bint learning) except -1:
        return self.model.read(x, learning)

    cdef int check(self, label) except -1:
        self.model.check_label(label)
        return 0

    cdef int rehearse(self, Row x, label, bint first) except -1:
        if first:
            self.model.schema.begin()
            self.rehearsed = set()
        self.model.schema.read(x, True)
        if label is not None and self.model.classes.find(label) < 0 and label not in self.rehearsed:
            self.model.classes.check_new(label, len(self.rehearsed))
            self.rehearsed.add(label)
        return 0

    cdef int64_t events(self) noexcept:
        return self.model.events

    cdef list labels(self):
        return self.model.classes.labels

    cdef const double* score(self) except? NULL:
        return self.model.posterior() if self.model.context.classes else NULL

    cdef dict explain(self):
        return self.model.explain()

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        return self.model.learn(self.model.check_label(label), label, w, t)

    cdef int unlearn(self, label, double w, double t) except -1:
        return self.model.unlearn(label, w, t)
