# A whole model: its classes and features, and what one event does to them. Callers hold the lock.


@cython.final
cdef class Statistics:
    cdef Context context
    cdef Clock clock
    cdef Classes classes
    cdef Schema schema
    cdef Scores scores
    cdef int64_t events

    def __init__(self, dict declared, str numeric, double half_life, bint timed):
        self.clock = Clock(half_life, timed)
        self.context = Context(self.clock)
        self.classes = Classes(self.context)
        self.schema = Schema(self.context, declared, numeric)
        self.scores = Scores(self.context)

    cdef inline int read(self, x, bint learning) except -1:
        self.schema.begin()
        return self.schema.read(x, learning)

    cdef inline Feature feature(self, Py_ssize_t i):
        """The i-th feature of the event held."""
        return <Feature>self.schema.present[i]

    cdef double* joint(self) except NULL:
        """ln P(class) + the sum of ln P(value | class), for the event held."""
        cdef Py_ssize_t i
        cdef Feature feature
        self.scores.clear()
        self.classes.score(self.scores)
        for i in range(self.schema.size):
            feature = self.feature(i)
            if feature.known:
                feature.score(self.scores)
        self.scores.settle()
        return &self.scores.logs[0]

    cdef inline double* posterior(self) except NULL:
        if not normalise(self.joint(), self.context.classes):
            self.classes.prior(self.scores)
        return &self.scores.logs[0]

    cdef dict explain(self):
        cdef Py_ssize_t i, winner, rival, classes = self.context.classes
        result = {"prediction": None, "versus": None, "prior": 0.0, "features": {}}
        if not classes:
            return result
        winner = highest(self.posterior(), classes)
        result["prediction"] = self.classes.labels[winner]
        if classes == 1:
            return result
        cdef double* logs = self.joint()
        cdef bint possible = logs[winner] > -INFINITY
        if not possible:
            self.classes.prior(self.scores)
        logs[winner] = -INFINITY
        rival = highest(logs, classes)
        rival += rival == winner  # all others are impossible
        result["versus"] = self.classes.labels[rival]
        self.scores.clear()
        self.classes.score(self.scores)
        result["prior"] = self.scores.points(winner, rival)
        reasons, points = [], {}
        for i in range(self.schema.size if possible else 0):
            self.feature(i).explain(self.scores, winner, rival, reasons)
        for name, amount in reasons:
            points[name] = points.get(name, 0.0) + amount
        result["features"] = dict(sorted(points.items(), key=strength))
        return result

    cdef inline Py_ssize_t check_label(self, label) except -2:
        cdef Py_ssize_t c = self.classes.find(label)
        if c < 0:
            self.classes.check_new(label, 0)
        return c

    cdef int learn(self, Py_ssize_t c, label, double w, double when) except -1:
        """Learn the event held. Everything has been checked; c is -1 for a new label."""
        cdef Py_ssize_t i
        cdef Feature feature
        if w == 0:
            return 0
        if c < 0:
            c = self.add_class(label)
        self.events += 1
        self.context.changes += 1
        w = self.clock.admit(w, when)
        if w == 0:  # so late that it is forgotten already
            return 0
        self.classes.weights.add(0, c, w)
        for i in range(self.schema.size):
            feature = self.feature(i)
            if not feature.known:
                self.schema.adopt(feature)
            feature.learn(c, w)
        return 0

    cdef Py_ssize_t add_class(self, label) except -1:
        cdef Py_ssize_t c = self.context.classes
        if c == self.context.width:
            self.context.width += max(2, c // 4 * 2)
            self.arrange(list(range(c)))
        self.classes.set_labels([*self.classes.labels, label])
        return c

    cdef int arrange(self, list keep) except -1:
        cdef Feature feature
        self.classes.weights.arrange(keep)
        for feature in self.schema.all():
            feature.arrange(keep)
        self.scores = Scores(self.context)
        self.context.changes += 1
        return 0

    cdef int unlearn(self, label, double w, double when) except -1:
        """Take back the event held, which was read as for learning."""
        cdef Py_ssize_t i, c = self.classes.find(label)
        cdef Feature feature
        if w == 0:
            return 0
        w = self.clock.recall(w, when)
        if c < 0 or not self.classes.weights.holds(0, c, w):
            raise EventError(f"class {shown(label)} holds less than this event: {NEVER_LEARNED}")
        for i in range(self.schema.size):
            feature = self.feature(i)
            if not feature.known or not feature.can_unlearn(c, w):
                raise EventError(
                    f"feature {shown(feature.name)} would have a negative count in class "
                    f"{shown(label)}: {NEVER_LEARNED}",
                    feature.name,
                )
        self.context.changes += 1
        self.events = max(0, self.events - 1)
        self.classes.weights.remove(0, c, w)
        for i in range(self.schema.size):
            feature = self.feature(i)
            feature.unlearn(c, w)
            if feature.is_empty():
                self.schema.drop(feature)
        if self.classes.weights.cells[0, c] == 0:
            keep = [i for i in range(self.context.classes) if i != c]
            self.arrange(keep)
            self.classes.set_labels([self.classes.labels[i] for i in keep])
        if self.clock.half_life and not self.clock.timed:
            self.clock.move(fmax(0, self.clock.now - 1))
        elif not self.context.classes:
            self.clock.move(-INFINITY if self.clock.timed else 0)
        return 0

    cdef int absorb(self, Statistics other) except -1:
        """Add another model with the same settings. An error can leave this one half-changed."""
        cdef Feature theirs, ours
        for label in other.classes.labels:
            if self.check_label(label) < 0:
                self.add_class(label)
        cdef Py_ssize_t[::1] classes = np.array(
            [self.classes.index[label] for label in other.classes.labels], np.intp
        )
        cdef double factor = self.clock.absorb(other.clock)
        self.classes.weights.absorb_row(0, other.classes.weights, 0, classes, factor)
        for theirs in other.schema.all():
            ours = self.schema.features.get(theirs.name)
            if ours is None:
                ours = self.schema.create(theirs.name, theirs.kind)
            if ours.kind != theirs.kind:
                raise ValueError(
                    f"feature {shown(ours.name)} is {ours.kind} in one model and {theirs.kind} in "
                    "the other: declare its kind in both"
                )
            if not ours.known:
                self.schema.adopt(ours)
            ours.absorb(theirs, classes, factor)
        if len(self.schema.features) > MAX_FEATURES:
            raise ValueError(f"together the models pass the limit of {MAX_FEATURES:,} features")
        self.events += other.events
        self.context.changes += 1
        return 0

    cdef dict export(self):
        cdef Feature feature
        return {
            "events": self.events,
            "now": self.clock.now,
            "labels": self.classes.labels.copy(),
            "weights": self.classes.weights.export(),
            "features": [
                {"name": feature.name, "kind": feature.kind} | feature.export()
                for feature in self.schema.all()
            ],
        }

    cdef int restore(self, dict state) except -1:
        """Fill an empty model."""
        cdef Feature feature
        self.events = state["events"]
        self.clock.move(state["now"])
        self.context.width = max(2, len(state["labels"]))
        self.arrange([])
        self.classes.set_labels(list(state["labels"]))
        self.classes.weights.restore(state["weights"])
        for entry in state["features"]:
            feature = self.schema.create(entry["name"], entry["kind"])
            self.schema.adopt(feature)
            feature.restore(entry)
        return 0


NEVER_LEARNED = "unlearn only what was learned, with the same label, weight and time"


def strength(reason):
    return -abs(reason[1])
