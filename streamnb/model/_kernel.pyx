"""The compiled face of NaiveBayes, for Python and for the engine."""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t

from streamnb.model._batch cimport FrameBatch
from streamnb.model._protocol cimport Learner, Memo
from streamnb.model._statistics cimport Statistics
from streamnb.model.core._context cimport read_weight
from streamnb.model.likelihoods._feature cimport Feature
from streamnb.model.likelihoods._schema cimport reconcile
from streamnb.records._cells cimport Row

import threading

import numpy as np

from streamnb.errors import EventError
from streamnb.model.limits import MAX_MODEL_BYTES


# Makes each call atomic. Holding the GIL is not enough: a label's __hash__, a NumPy allocation or
# a batch loop can hand it to another thread in mid-call. The GIL does guard these fields, so the
# uncontended case costs a compare and a store. Threads that must wait sleep in a queue, and the
# lock is handed to the first of them, so none is starved.


@cython.final
cdef class ModelLock:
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

    cdef void hand_over(self) noexcept:
        self.owner, turn = self.queue.pop(0)
        turn.release()

    cdef int wait(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        self.require_model()
        if self.owner == thread and self.borrower is not None:
            self.borrower.give_back()
            return self.acquire()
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


# What Python sees of the kernel. Every method takes the lock. NaiveBayes inherits the per-event
# methods, which saves a Python frame on each call.


cdef class Kernel:
    def __cinit__(self):
        self.lock = ModelLock()
        self.lock.bar()

    def learn_one(self, x, y, w=1.0, t=None):
        """Learn the features `x` with the label `y`, as `w` events at time `t`."""
        self.lock.acquire()
        try:
            self.model.read(x, True)
            self.model.learn(
                self.model.check_label(y), y, read_weight(w), self.model.clock.read(t)
            )
        finally:
            self.lock.release()

    def unlearn_one(self, x, y, w=1.0, t=None):
        """Take back an event that was learned with these same arguments."""
        self.lock.acquire()
        try:
            self.model.read(x, True)
            self.model.unlearn(y, read_weight(w), self.model.clock.read(t))
        finally:
            self.lock.release()

    def predict_proba_one(self, x, **kwargs):
        """The probability of each label, or {} before any event."""
        self.lock.acquire()
        try:
            self.model.read(x, False)
            if not self.model.context.classes:
                return {}
            return self.model.classes.by_label(self.model.posterior())
        finally:
            self.lock.release()

    def predict_one(self, x, **kwargs):
        """The most probable label, or None before any event."""
        self.lock.acquire()
        try:
            self.model.read(x, False)
            if not self.model.context.classes:
                return None
            return self.model.classes.best(self.model.posterior())
        finally:
            self.lock.release()

    def joint_log_likelihood(self, x, **kwargs):
        """{label: ln P(label) + the sum of ln P(value | label)}."""
        self.lock.acquire()
        try:
            self.model.read(x, False)
            if not self.model.context.classes:
                return {}
            return self.model.classes.by_label(self.model.joint())
        finally:
            self.lock.release()

    def explain_one(self, x, **kwargs):
        """Why the winner beats the runner-up, in points of natural-log odds, strongest first.

        The result is {"prediction", "versus", "prior", "features": {name: points}}.
        """
        self.lock.acquire()
        try:
            self.model.read(x, False)
            return self.model.explain()
        finally:
            self.lock.release()

    def _learner(self):
        self.lock.require_model()
        return SingleLearner(self)

    def _check(self, events):
        """Give (index, error) for the first (x, y, w, t) that could not be learned in turn."""
        cdef Statistics model
        labels = set()
        with self.lock:
            model = self.model
            model.schema.begin()
            for index, (x, y, w, t) in enumerate(events):
                try:
                    model.schema.read(x, True)
                    read_weight(w)
                    model.clock.read(t)
                    if y is not None and model.classes.find(y) < 0 and y not in labels:
                        model.classes.check_new(y, len(labels))
                        labels.add(y)
                except EventError as error:
                    return index, error
        return None

    def _learn_frame(self, frame, list labels, weights, times):
        with self.lock:
            FrameBatch(self.model, frame, weights).learn(labels, weights, times)

    def _score_frame(self, frame, ordered):
        """The labels as `ordered` arranges them, and an array with a column for each."""
        with self.lock:
            labels = ordered(self.model.classes.labels)
            order = np.array([self.model.classes.index[label] for label in labels], np.intp)
            if frame.rows:
                self.model.schema.expect_any(frame.columns)
            return labels, FrameBatch(self.model, frame, None).posteriors(order, frame.layout)

    def _reset(self, declared, numeric, half_life, timed, dependence, calibrate):
        model = Statistics(declared, numeric, half_life, timed, dependence, calibrate)
        self.lock.unbar()
        with self.lock:
            self.model = model

    def _join(self, Py_ssize_t place, Py_ssize_t members):
        """Be one of a blend's members. The first gives the warnings, and has half of the memory."""
        with self.lock:
            self.model.context.quiet = self.model.schema.narrow = place > 0
            shares = 2 * (members - 1) if place else min(2, members)
            self.model.context.budget = MAX_MODEL_BYTES // shares

    def _tune(self, double alpha, m, double var_prior, priors):
        """Set the parameters that affect scoring alone."""
        with self.lock:
            self.model.classes.set_priors(priors)
            self.model.context.alpha, self.model.context.var_prior = alpha, var_prior
            self.model.context.m = -1 if m is None else m
            self.model.context.changes += 1

    def _read_as_text(self, missing):
        """Treat values as the engine does: text may spell a number, or one of `missing`."""
        missing = frozenset(missing)
        with self.lock:
            self.model.context.missing = missing
            self.model.context.changes += 1

    def _declare(self, dict kinds):
        with self.lock:
            self.model.schema.declared.update(kinds)

    def _export(self):
        with self.lock:
            return self.model.export() | self.model.context.export()

    def _restore(self, dict state):
        with self.lock:
            self.model.context.restore_reading(state)
            self.model.restore(state)
            self.model.context.restore_estimate(state)

    def _absorb(self, Kernel other not None):
        """Add a model that no other thread can reach."""
        other.lock.require_model()
        with self.lock:
            reconcile(self.model.schema, other.model.schema)
            self.model.absorb(other.model)

    def _describe(self, names=None):
        """The present statistics of the named features, or of all, in arrays ordered by class."""
        cdef Feature feature
        with self.lock:
            weights = self.model.classes.weights.weights()[0].tolist()
            return {
                "events_learned": self.model.events,
                "classes": dict(zip(self.model.classes.labels, weights)),
                "arcs": {} if self.model.dependence is None else self.model.dependence.arcs(),
                "features": {
                    feature.name: {"kind": feature.kind} | feature.describe()
                    for feature in self.model.schema.all()
                    if names is None or feature.name in names
                },
            }

    def _kinds(self):
        cdef Feature feature
        with self.lock:
            return {feature.name: feature.kind for feature in self.model.schema.all()}

    def _overflows(self):
        cdef Feature feature
        with self.lock:
            return {
                feature.name: feature.overflows()
                for feature in self.model.schema.all()
                if feature.overflows()
            }

    def _strangers(self, names):
        """The names of its features and counts if it knows none of these, and otherwise None."""
        with self.lock:
            schema = self.model.schema
            if schema.knows_any(names):
                return None
            return [*schema.features, *(() if schema.bag is None else schema.bag.vocabulary.rows)]

    def _numeric_in_use(self):
        with self.lock:
            numeric = self.model.schema.numeric
            return "histogram" if numeric == "gaussian" and self.model.schema.binned is True else numeric

    def _forget_rows(self):
        with self.lock:
            return 0 if self.model.head is None else self.model.head.forget_rows()

    def _forget_entity(self, str field, str value):
        with self.lock:
            if self.model.head is not None:
                self.model.head.forget_entity(field, value)
                self.model.context.changes += 1

    def _labels(self):
        self.lock.require_model()
        return self.model.classes.labels.copy()

    @property
    def _events(self):
        self.lock.require_model()
        return self.model.events

    @property
    def _feature_count(self):
        self.lock.require_model()
        return len(self.model.schema.features)


# A single model, as the engine drives it.


@cython.final
cdef class SingleLearner(Learner):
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

    cdef Memo memo(self) except *:
        return Memo(NULL, 0) if self.model.head is None else self.model.head.memo()

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        cdef Py_ssize_t c = self.model.check_label(label)
        if self.model.head is not None:
            self.model.head.recall(memo)
        return self.model.learn(c, label, w, t)

    cdef int unlearn(self, label, double w, double t, Memo memo) except -1:
        if self.model.head is not None:
            self.model.head.recall(memo)
        return self.model.unlearn(label, w, t)
