# What Python sees of the kernel. Every method takes the lock. NaiveBayes inherits the per-event
# methods, which saves a Python frame on each call.


cdef class Kernel:
    cdef Lock lock
    cdef Statistics model

    def __cinit__(self):
        self.lock = Lock()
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
        self.lock.require_model()
        if self.model.dependence is not None or self.model.calibration is not None:
            raise ValueError("a model with dependence or calibrate cannot unlearn exactly")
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
            Batch(self.model, frame, weights).learn(labels, weights, times)

    def _score_frame(self, frame, ordered):
        """The labels as `ordered` arranges them, and an array with a column for each."""
        with self.lock:
            labels = ordered(self.model.classes.labels)
            order = np.array([self.model.classes.index[label] for label in labels], np.intp)
            if frame.rows:
                self.model.schema.expect_any(frame.columns)
            return labels, Batch(self.model, frame, None).posteriors(order, frame.layout)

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
            dependence = self.model.dependence
            return (<Boosted>dependence).forget_rows() if type(dependence) is Boosted else 0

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
