# What Python sees of a blend. It has the same per-event methods as Kernel.


cdef class BlendKernel:
    cdef Lock lock
    cdef Blending blending
    cdef Memos memos

    def __cinit__(self):
        self.lock, self.memos = Lock(), Memos()
        self.lock.bar()

    cdef inline void release(self) noexcept:
        self.blending.release()
        self.lock.release()

    cdef int learn(self, x, y, w, t, bytes memo) except -1:
        """With the lock held. Without a memo, the members are asked now."""
        cdef Blending blending = self.blending
        blending.read(x, True)
        if y is None:
            blending.classes.check_new(y, 0)
        blending.check(y, t)
        cdef double weight = read_weight(w)
        if weight:
            if memo:
                blending.recall(memo)
            elif blending.context.classes:
                blending.poll(x)
            blending.learn(x, y, weight, t)
        return 0

    cdef double* predict(self, x) except? NULL:
        """With the lock held. NULL before any event."""
        self.blending.read(x, False)
        if not self.blending.context.classes:
            self.memos.put(x, b"")
            return NULL
        self.blending.poll(x)
        self.memos.put(x, self.blending.memo())
        return self.blending.posterior()

    def learn_one(self, x, y, w=1.0, t=None):
        """Learn the features `x` with the label `y`, as `w` events at time `t`."""
        self.lock.acquire()
        try:
            self.learn(x, y, w, t, self.memos.take(x))
        finally:
            self.release()

    def predict_proba_one(self, x, **kwargs):
        """The probability of each label, or {} before any event."""
        cdef double* posterior
        self.lock.acquire()
        try:
            posterior = self.predict(x)
            return {} if posterior is NULL else self.blending.classes.by_label(posterior)
        finally:
            self.release()

    def predict_one(self, x, **kwargs):
        """The most probable label, or None before any event."""
        cdef double* posterior
        self.lock.acquire()
        try:
            posterior = self.predict(x)
            return None if posterior is NULL else self.blending.classes.best(posterior)
        finally:
            self.release()

    def explain_one(self, x, **kwargs):
        """Why the winner beats the runner-up, in the form that NaiveBayes gives."""
        self.lock.acquire()
        try:
            self.blending.read(x, False)
            if self.blending.context.classes:
                self.blending.poll(x)
            return self.blending.explain()
        finally:
            self.release()

    def _learner(self):
        self.lock.require_model()
        return BlendLearner(self)

    def _learn_rows(self, list events):
        """Learn (x, y, w, t) in turn: all of them, or none."""
        with self.lock:
            if fault := self._check(events):
                raise in_row(fault[1], fault[0])
            for row, (_, y, _, _) in enumerate(events):
                if y is None:
                    raise EventError(f"row {row}: the label is missing: learn only labelled events")
            for x, y, w, t in events:
                try:
                    self.learn(x, y, w, t, self.memos.take(x))
                finally:
                    self.blending.release()

    def _score_rows(self, list rows, ordered):
        cdef double* posterior
        cdef double[:, ::1] out = np.empty((len(rows), 0))
        cdef Py_ssize_t row, c
        with self.lock:
            try:
                self.blending.read({}, False)  # takes in the classes of members that came trained
            finally:
                self.blending.release()
            out = np.empty((len(rows), self.blending.context.classes))
            for row in range(len(rows)):
                try:
                    posterior = self.predict(rows[row])
                except EventError as error:
                    raise in_row(error, row) from None
                finally:
                    self.blending.release()
                for c in range(out.shape[1]):
                    out[row, c] = posterior[c]
            labels = ordered(self.blending.classes.labels)
            return labels, np.asarray(out)[:, [self.blending.classes.index[y] for y in labels]]

    def _check(self, list events):
        cdef Member member
        self.lock.require_model()
        faults = [
            member.kernel._check(events) for member in self.blending.members if member.kernel is not None
        ]
        return min(filter(None, faults), key=itemgetter(0), default=None)

    def _reset(self, list models):
        blending = Blending(models)
        self.lock.unbar()
        with self.lock:
            self.blending, self.memos = blending, Memos()

    def _export(self, member_state):
        """The blending's state, with what `member_state` gives for each model at the same moment."""
        cdef Member member
        with self.lock:
            members = [member_state(member.model) for member in self.blending.members]
            return self.blending.export() | {"members": members}

    def _restore(self, dict state):
        with self.lock:
            self.blending.restore(state)

    def _weights(self):
        self.lock.require_model()
        return [(<Member>member).weight.value for member in self.blending.members]

    def _labels(self):
        self.lock.require_model()
        return self.blending.classes.labels.copy()

    @property
    def _events(self):
        self.lock.require_model()
        return self.blending.events
