# What Python sees of a blend. It has the same per-event methods as Kernel.


cdef class BlendKernel:
    cdef Lock lock
    cdef Mixture mixture
    cdef Memos memos

    def __cinit__(self):
        self.lock, self.memos = Lock(), Memos()

    cdef inline void release(self) noexcept:
        self.mixture.release()
        self.lock.release()

    cdef int learn(self, x, y, w, t, bytes memo) except -1:
        """With the lock held. Without a memo, the members are asked now."""
        cdef Mixture mixture = self.mixture
        mixture.read(x, True)
        if y is None:
            mixture.classes.check_new(y, 0)
        mixture.check(y, t)
        cdef double weight = read_weight(w)
        if weight:
            if memo:
                mixture.recall(memo)
            elif mixture.context.classes:
                mixture.poll(x)
            mixture.learn(x, y, weight, t)
        return 0

    cdef double* predict(self, x) except? NULL:
        """With the lock held. NULL before any event."""
        self.mixture.read(x, False)
        if not self.mixture.context.classes:
            return NULL
        self.mixture.poll(x)
        self.memos.put(fingerprint(x), self.mixture.memo())
        return self.mixture.posterior()

    def learn_one(self, x, y, w=1.0, t=None):
        """Learn the features `x` with the label `y`, as `w` events at time `t`."""
        self.lock.acquire()
        try:
            self.learn(x, y, w, t, self.memos.take(fingerprint(x)))
        finally:
            self.release()

    def predict_proba_one(self, x, **kwargs):
        """The probability of each label, or {} before any event."""
        cdef double* posterior
        self.lock.acquire()
        try:
            posterior = self.predict(x)
            return {} if posterior is NULL else self.mixture.classes.by_label(posterior)
        finally:
            self.release()

    def predict_one(self, x, **kwargs):
        """The most probable label, or None before any event."""
        cdef double* posterior
        self.lock.acquire()
        try:
            posterior = self.predict(x)
            return None if posterior is NULL else self.mixture.classes.best(posterior)
        finally:
            self.release()

    def explain_one(self, x, **kwargs):
        """Why the winner beats the runner-up, in the form that NaiveBayes gives."""
        return self._step(x, None, 1.0, None, False, True)[3]

    def _step(self, x, y, w, t, bint learning, bint explaining):
        cdef Mixture mixture = self.mixture
        cdef double* posterior
        cdef double weight = 0
        prediction, probabilities, memo = None, {}, None
        self.lock.acquire()
        try:
            mixture.read(x, learning)
            if learning:
                weight = read_weight(w)
                mixture.check(y, t)
            if mixture.context.classes:
                mixture.poll(x)
                posterior = mixture.posterior()
                prediction = mixture.classes.best(posterior)
                probabilities = mixture.classes.by_label(posterior)
                memo = mixture.memo() if y is None else None
            why = mixture.explain() if explaining else None
            result = prediction, probabilities, mixture.events, why, memo
            if y is not None and weight:
                mixture.learn(x, y, weight, t)
            return result
        finally:
            self.release()

    def _learn_late(self, x, y, w, t, memo):
        self.lock.acquire()
        try:
            self.learn(x, y, w, t, memo)
        finally:
            self.release()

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
                    self.learn(x, y, w, t, self.memos.take(fingerprint(x)))
                finally:
                    self.mixture.release()

    def _score_rows(self, list rows, ordered):
        cdef double* posterior
        cdef double[:, ::1] out = np.empty((len(rows), 0))
        cdef Py_ssize_t row, c
        with self.lock:
            try:
                self.mixture.read({}, False)  # takes in the classes of members that came trained
            finally:
                self.mixture.release()
            out = np.empty((len(rows), self.mixture.context.classes))
            for row in range(len(rows)):
                try:
                    posterior = self.predict(rows[row])
                except EventError as error:
                    raise in_row(error, row) from None
                finally:
                    self.mixture.release()
                for c in range(out.shape[1]):
                    out[row, c] = posterior[c]
            labels = ordered(self.mixture.classes.labels)
            return labels, np.asarray(out)[:, [self.mixture.classes.index[y] for y in labels]]

    def _check(self, list events):
        cdef Member member
        faults = [
            member.kernel._check(events) for member in self.mixture.members if member.kernel is not None
        ]
        return min(filter(None, faults), key=itemgetter(0), default=None)

    def _reset(self, list models):
        with self.lock:
            self.mixture = Mixture(models)

    def _export(self, member_state):
        """The mixture's state, with what `member_state` gives for each model at the same moment."""
        cdef Member member
        with self.lock:
            members = [member_state(member.model) for member in self.mixture.members]
            return self.mixture.export() | {"members": members}

    def _restore(self, dict state):
        with self.lock:
            self.mixture.restore(state)

    def _weights(self):
        return [(<Member>member).weight.value for member in self.mixture.members]

    def _labels(self):
        return self.mixture.classes.labels.copy()

    @property
    def _events(self):
        return self.mixture.events
