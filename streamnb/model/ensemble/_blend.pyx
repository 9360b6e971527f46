"""Blends several models: a softmax over the weighted logarithms of their probabilities, plus a bias
per class. The weights are learned from what the members said when the event was first scored.
"""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int64_t, uint64_t

from streamnb.model._kernel cimport Kernel, ModelLock, SingleLearner
from streamnb.model._protocol cimport Learner, Memo
from streamnb.model._statistics cimport Statistics, explanation, runner_up
from streamnb.model.core._context cimport DecayClock, ModelContext, in_row, read_weight
from streamnb.model.core._counts cimport Classes, normalise
from streamnb.model.core._vectors cimport add_scaled, bits_of, dot, highest, take_logs
from streamnb.model.heads._calibration cimport STEP, Biases, descend, to_errors
from streamnb.model.heads._corrections cimport Corrections
from streamnb.model.heads._head cimport Head
from streamnb.model.likelihoods._feature cimport Weight
from streamnb.model.likelihoods._schema cimport as_dict
from streamnb.records._cells cimport Row

from bisect import bisect
from operator import itemgetter

import numpy as np

from streamnb.errors import EventError, shown

cdef double LEAST_TRUSTED = 1e-4  # added to each probability, so that no member has a veto
# What fits labels that are d events old may no longer fit the present, so they move the weights
# by STEP / sqrt(1 + d), but by at least this much.
cdef double LEAST_STEP = 0.01
cdef int64_t GROWN_EVENTS = 100  # a late label says nothing of the members, if they had fewer when they voted


@cython.final
cdef class BlendMember:
    """A model in a blend. Those of other libraries are reached through River's interface."""

    cdef object model
    cdef Kernel kernel       # or None
    cdef list labels         # the kernel's, as of when `places` was made
    cdef Py_ssize_t[::1] places  # the blend's index for each of them
    cdef Weight weight
    cdef int64_t moment  # the kernel's, when it had read the blend's latest event

    def __init__(self, model, double weight):
        self.model, self.weight = model, Weight(weight, 0)
        self.kernel = model if isinstance(model, Kernel) else None

    cdef int read(self, x, bint learning, bint again) except -1:
        """An event that is learned right after it was scored is still held."""
        cdef Statistics model = self.kernel.model
        if not (again and model.schema.familiar and self.moment == model.moment()):
            model.read(x, learning)
            self.moment = model.moment()
        return 0

    cdef int match(self, Classes classes) except -1:
        if self.labels is not self.kernel.model.classes.labels:
            self.labels = self.kernel.model.classes.labels
            self.places = np.array([classes.index_of(label) for label in self.labels], np.intp)
        return 0

    cdef int vote(self, x, Classes classes, double* votes) except -1:
        """Write its trusted probability of each of the blend's classes, for the event read."""
        cdef Py_ssize_t c
        cdef double* posterior
        for c in range(classes.context.classes):
            votes[c] = LEAST_TRUSTED
        if self.kernel is None:
            for label, probability in self.model.predict_proba_one(x).items():
                if label in classes.index:
                    votes[<Py_ssize_t>classes.index[label]] += probability
        elif self.labels:
            posterior = self.kernel.model.posterior()
            for c in range(self.places.shape[0]):
                votes[self.places[c]] += posterior[c]
        return 0


@cython.final
cdef class Stacking:
    def __init__(self, list models):
        self.context = ModelContext(DecayClock(0, False))
        self.classes, self.biases = Classes(self.context), Biases()
        self.members = [BlendMember(model, 1.0 / len(models)) for model in models]
        self.votes, self.logs, self.wary = np.zeros(0), np.zeros(0), True

    cdef int read(self, x, bint learning) except -1:
        """Lock the members and have them check the event. `release` must follow, even on error."""
        cdef BlendMember member
        cdef bint again = learning and is_same_event(x, self.latest)
        self.latest = None
        for member in self.members:
            if member.kernel is not None:
                member.kernel.lock.acquire()
            self.locked += 1
            if member.kernel is not None:
                member.read(x, learning, again)
                member.match(self.classes)
        if not learning and type(x) is dict:
            self.latest = (<dict>x).copy()
        return 0

    cdef void release(self) noexcept:
        cdef BlendMember member
        while self.locked:
            self.locked -= 1
            member = <BlendMember>self.members[self.locked]
            if member.kernel is not None:
                member.kernel.lock.release()

    cdef int check(self, label, t) except -1:
        """The label, unless it is None, and the time."""
        cdef BlendMember member
        if label is not None and self.classes.find(label) < 0:
            self.classes.check_new(label, 0)
        for member in self.members:
            if member.kernel is not None:
                member.kernel.model.clock.read(t)
                if label is not None and member.kernel.model.classes.priors is not None:
                    member.kernel.model.check_label(label)
        return 0

    cdef inline double* votes_of(self, Py_ssize_t i) noexcept:
        return &self.votes[i * self.context.classes]

    cdef int fit_arrays(self) except -1:
        if self.logs.shape[0] != self.context.classes:
            self.logs = np.zeros(self.context.classes)
            self.votes = np.zeros(len(self.members) * self.context.classes)
        return 0

    cdef int poll(self, x) except -1:
        cdef Py_ssize_t i
        self.fit_arrays()
        for i in range(len(self.members)):
            (<BlendMember>self.members[i]).vote(x, self.classes, self.votes_of(i))
        take_logs(&self.votes[0], self.votes.shape[0])
        self.voted, self.candidates = self.events, self.context.classes
        return 0

    cdef Head head(self):
        """That of the first corrected member, whose own memo goes with the blend's."""
        cdef BlendMember member
        for member in self.members:
            if member.kernel is not None and isinstance(member.kernel.model.head, Corrections):
                return member.kernel.model.head

    cdef bytes memo(self):
        """Doubles: `voted`, then the votes. With a head, its memo follows, and then a byte for that one's size."""
        cdef Head head = self.head()
        cdef Memo own
        cdef double voted = self.voted
        votes = (<char*>&self.votes[0])[:self.votes.shape[0] * sizeof(double)]
        if head is not None:
            own = head.memo()
            votes += own.data[:own.size] + bytes([own.size])
        return (<char*>&voted)[:sizeof(double)] + votes

    cdef int recall(self, bytes memo) except -1:
        """Take the votes from a memo. Nobody voted for classes that have come since."""
        cdef Head head = self.head()
        cdef Py_ssize_t i, c, size = len(memo)
        if head is not None:
            size -= 1 + memo[size - 1]
            head.recall(Memo(<const char*>memo + size, len(memo) - 1 - size))
        cdef Py_ssize_t then = (size // sizeof(double) - 1) // len(self.members)
        cdef const double* votes = <const double*><const char*>memo
        self.voted, self.candidates, votes = <int64_t>votes[0], then, votes + 1
        self.fit_arrays()
        for i in range(len(self.members)):
            for c in range(self.context.classes):
                self.votes_of(i)[c] = votes[i * then + c] if c < then else log(LEAST_TRUSTED)
        return 0

    cdef double* scores(self) noexcept:
        cdef Py_ssize_t i, c
        cdef double weight
        for c in range(self.context.classes):
            self.logs[c] = self.biases.value(c)
        for i in range(len(self.members)):
            weight = (<BlendMember>self.members[i]).weight.value
            add_scaled(&self.logs[0], self.votes_of(i), self.context.classes, weight)
        return &self.logs[0]

    cdef inline double* posterior(self) noexcept:
        normalise(self.scores(), self.context.classes)
        return &self.logs[0]

    cdef int learn(self, x, label, double w, t) except -1:
        """The event has been read and checked, and `votes` holds what was said of it."""
        cdef Py_ssize_t c = self.classes.find(label)
        cdef BlendMember member
        cdef Statistics model
        cdef double step = max(LEAST_STEP, STEP / sqrt(1 + max(0, self.events - self.voted)))
        for member in self.members:  # these come first, as only they can still fail
            if member.kernel is None:
                member.model.learn_one(x, label, **({} if w == 1 else {"w": w}))
        if c >= 0 and not self.wary:
            self.review(c, w, step)
        # They are judged only on classes that they had met, and less on what they said when younger.
        elif 0 <= c < self.candidates and self.voted >= min(self.events, GROWN_EVENTS):
            self.review(c, w, step * min(1, (self.voted + 1.0) / (self.events + 1)))
        self.classes.index_of(label)
        self.events += 1
        for member in self.members:
            if member.kernel is not None:
                model = member.kernel.model
                model.learn(model.classes.find(label), label, w, model.clock.read(t))
        return 0

    cdef int review(self, Py_ssize_t c, double w, double step) except -1:
        cdef Py_ssize_t i, classes = self.context.classes
        cdef double* errors = self.posterior()
        to_errors(errors, classes, c, w)
        for i in range(len(self.members)):
            descend(&(<BlendMember>self.members[i]).weight, dot(errors, self.votes_of(i), classes), step)
        return self.biases.descend(errors, classes, step)

    cdef int unlearn(self, x, label, double w, t) except -1:
        """The event has been read. A member whose half-life is in events cannot tell its age, and just forgets."""
        cdef BlendMember member
        cdef Statistics model
        if any([member.kernel is None for member in self.members]):
            raise ValueError("only a blend of NaiveBayes models can unlearn")
        if not w:
            return 0
        if self.classes.find(label) < 0:
            raise EventError(f"class {shown(label)} has not been learned: unlearn only what was")
        self.poll(x)
        for member in self.members:
            model = member.kernel.model
            if model.clock.timed or not model.clock.half_life:
                model.unlearn(label, w, model.clock.read(t))
        self.events = max(0, self.events - 1)
        return self.review(self.classes.find(label), -w, LEAST_STEP)

    cdef dict explain(self):
        """Each member's part of the log odds is shared out as its own explanation is."""
        cdef Py_ssize_t i, winner, rival
        cdef BlendMember member
        cdef double part, own, prior
        if self.context.classes < 2:
            return explanation(self.classes.labels[:1], 0, [])
        winner = highest(self.posterior(), self.context.classes)
        rival = runner_up(self.scores(), self.context.classes, winner)
        labels = [self.classes.labels[winner], self.classes.labels[rival]]
        prior, reasons = self.biases.value(winner) - self.biases.value(rival), []
        for i in range(len(self.members)):
            member = <BlendMember>self.members[i]
            part = member.weight.value * (self.votes_of(i)[winner] - self.votes_of(i)[rival])
            own, its_prior, its_reasons = 0, 0, []
            if member.kernel is not None and all([label in member.labels for label in labels]):
                index = member.kernel.model.classes.index
                its_prior = member.kernel.model.reasons(index[labels[0]], index[labels[1]], its_reasons)
                own = its_prior + sum([points for _, points in its_reasons])
            if 1e-9 < fabs(own) < INFINITY:
                prior += its_prior * part / own
                reasons += [(name, points * part / own) for name, points in its_reasons]
            elif part:
                reasons.append((f"({member.model})", part))
        return explanation(labels, prior, reasons)

    cdef dict export(self):
        cdef BlendMember member
        return {
            "events": self.events,
            "wary": self.wary,
            "labels": self.classes.labels.copy(),
            "weights": [[member.weight.value, member.weight.energy] for member in self.members],
            "biases": np.array(self.biases.weights),
        }

    cdef int restore(self, dict state) except -1:
        cdef BlendMember member
        self.events, self.biases, self.wary = state["events"], Biases(state["biases"]), state.get("wary", False)
        for member, (value, energy) in zip(self.members, state["weights"], strict=True):
            member.weight, member.labels = Weight(value, energy), None
        return self.classes.set_labels(list(state["labels"]))


# What a blend's members said of the events that it scored lately, found again by the features.
# It lets `learn_one` judge the members by their predictions at the time, however late the label
# is. It is a bounded cache: copies and files leave it out.
#
# Among events with equal features, labels are taken to come in the order of the predictions. So one
# that was predicted before the event that was labelled last is passed over: it may never get a label.

cdef enum:
    MEMO_BYTES = 1 << 25  # in each of two generations
    MEMO_OVERHEAD_BYTES = 280


cdef inline uint64_t scrambled(uint64_t bits) noexcept:
    bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL
    return bits ^ (bits >> 29)


cdef uint64_t fingerprint(x) except? 0:
    """Equal for equal events, in whatever order their features come."""
    cdef uint64_t total = 0, bits
    for name, value in (<dict>x if type(x) is dict else as_dict(x)).items():
        if type(value) is float:
            bits = bits_of(PyFloat_AS_DOUBLE(value))
        elif type(value) is str or (type(value) is int and value != -1):  # hash(-1) is hash(-2)
            bits = <uint64_t>hash(value)
        else:
            bits = <uint64_t>hash(repr(value))
        total += scrambled(scrambled(bits) + <uint64_t>hash(name))
    return total


cdef bint is_same_event(x, dict earlier) except -1:
    """Whether it has the very same values, and none that could have changed inside."""
    if earlier is None or type(x) is not dict or len(<dict>x) != len(earlier):
        return False
    for name, value in (<dict>x).items():
        if PyDict_GetItemWithError(earlier, name) != <PyObject*>value:
            return False
        if not (type(value) is float or type(value) is str or isinstance(value, int)):
            return False
    return True


@cython.final
cdef class VoteCache:
    def __init__(self):
        self.young, self.old = {}, {}

    cdef int put(self, x, bytes memo) except -1:
        if self.held * (len(memo) + MEMO_OVERHEAD_BYTES) > MEMO_BYTES:
            self.young, self.old, self.held = {}, self.young, 0
        cdef list queue = self.young.setdefault(fingerprint(x), [])
        if x is self.asked and queue and queue[len(queue) - 1] == (self.numbered, memo):
            return 0  # it is asked twice
        self.numbered, self.held, self.asked = self.numbered + 1, self.held + 1, x
        queue.append((self.numbered, memo))
        return 0

    cdef bytes take(self, x):
        key = fingerprint(x)
        cdef dict generation = self.young
        cdef bint latest = x is self.asked
        cdef list queue = self.old.get(key) if self.old else None
        if queue and (key not in self.young or not latest and queue[len(queue) - 1][0] > self.answered):
            generation = self.old
        queue, self.asked = generation.get(key), None
        if queue is None:
            return None
        cdef Py_ssize_t place = len(queue) - 1
        if place and not latest:
            place = min(place, bisect(queue, (self.answered + 1,)))
        self.answered, memo = queue[place]
        del queue[:place + 1]
        self.held -= (place + 1) * (generation is self.young)
        if not queue:
            del generation[key]
        return memo


# What Python sees of a blend. It has the same per-event methods as Kernel.


cdef class BlendKernel:
    def __cinit__(self):
        self.lock, self.memos = ModelLock(), VoteCache()
        self.lock.bar()

    cdef inline void release(self) noexcept:
        self.blending.release()
        self.lock.release()

    cdef int learn(self, x, y, w, t, bytes memo) except -1:
        """With the lock held. Without a memo, the members are asked now."""
        cdef Stacking blending = self.blending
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
                if memo is not None:  # it was predicted before there was a class
                    blending.candidates = 0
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

    def unlearn_one(self, x, y, w=1.0, t=None):
        """Take back an event that was learned with these same arguments."""
        self.lock.acquire()
        try:
            self.blending.read(x, True)
            self.blending.unlearn(x, y, read_weight(w), t)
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
        cdef BlendMember member
        self.lock.require_model()
        faults = [
            member.kernel._check(events) for member in self.blending.members if member.kernel is not None
        ]
        return min(filter(None, faults), key=itemgetter(0), default=None)

    def _reset(self, list models):
        blending = Stacking(models)
        self.lock.unbar()
        with self.lock:
            self.blending, self.memos = blending, VoteCache()

    def _export(self, member_state):
        """The blending's state, with what `member_state` gives for each model at the same moment."""
        cdef BlendMember member
        with self.lock:
            members = [member_state(member.model) for member in self.blending.members]
            return self.blending.export() | {"members": members}

    def _restore(self, dict state):
        with self.lock:
            self.blending.restore(state)

    def _weights(self):
        self.lock.require_model()
        return [(<BlendMember>member).weight.value for member in self.blending.members]

    def _labels(self):
        self.lock.require_model()
        return self.blending.classes.labels.copy()

    @property
    def _events(self):
        self.lock.require_model()
        return self.blending.events


# A blend, as the engine drives it. Its members are all streamnb's own.


@cython.final
cdef class BlendLearner(Learner):
    cdef BlendKernel kernel
    cdef Stacking blending
    cdef Row x
    cdef bint polled  # the votes are on the record held
    cdef bytes votes
    cdef list members  # a SingleLearner for each

    def __init__(self, BlendKernel kernel):
        self.kernel, self.blending = kernel, kernel.blending
        self.members = [SingleLearner((<BlendMember>member).kernel) for member in self.blending.members]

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
            self.blending.candidates = 0
        self.polled = False
        return self.blending.learn(self.x, label, w, t)

    cdef int unlearn(self, label, double w, double t, Memo memo) except -1:
        self.polled = False
        return self.blending.unlearn(self.x, label, w, t)
