"""A whole model: its classes and features, and what one event does to them. Callers hold the lock."""

cimport cython
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport INFINITY, fabs, fmax

from streamnb.model.core._context cimport DecayClock, ModelContext
from streamnb.model.core._counts cimport Classes, Scores, normalise
from streamnb.model.core._vectors cimport highest, total_of
from streamnb.model.dependence._covariance cimport Covariance
from streamnb.model.dependence._mixture cimport Mixture
from streamnb.model.dependence._pairs cimport AveragedOneDependence, TreeAugmented
from streamnb.model.heads._calibration cimport Biases, Calibration, to_errors
from streamnb.model.heads._corrections cimport Corrections
from streamnb.model.heads._residual cimport ResidualCorrections
from streamnb.model.heads._trees cimport CorrectedTrees
from streamnb.model.likelihoods._bins cimport learn_each
from streamnb.model.likelihoods._categorical cimport Categorical
from streamnb.model.likelihoods._feature cimport Feature, Terms, Weight
from streamnb.model.likelihoods._schema cimport Schema
from streamnb.model.trees._boosted cimport BoostedTrees
from streamnb.records._cells cimport Row

import numpy as np

from streamnb.errors import EventError, shown
from streamnb.model.limits import MAX_FEATURES

# To add a dependence or a head, write it and name it here. Those with an underscore are not public.
DEPENDENCES = {
    "tan": TreeAugmented,
    "aode": AveragedOneDependence,
    "covariance": Covariance,
    "mixture": Mixture,
    "corrections": Corrections,
    "trees": CorrectedTrees,
    "_residual": ResidualCorrections,
    "_trees": BoostedTrees,
}


@cython.final
cdef class Statistics:
    def __init__(
        self, dict declared, str numeric, double half_life, bint timed, dependence, bint calibrate
    ):
        self.clock = DecayClock(half_life, timed)
        self.context = ModelContext(self.clock)
        self.classes = Classes(self.context)
        self.schema = Schema(self.context, declared, numeric)
        self.scores, self.terms = Scores(self.context), Terms(self.context)
        self.calibration = Calibration(self.context) if calibrate else None
        if isinstance(dependence, dict):
            self.dependence = TreeAugmented(self.context, dependence)
            self.schema.binned = {*dependence, *dependence.values()}
        elif dependence is not None:
            self.dependence = DEPENDENCES[dependence](self.context)
            if dependence not in ("covariance", "mixture"):
                self.schema.binned = True
        self.head = self.dependence if isinstance(self.dependence, Head) else None

    cdef int read(self, x, bint learning) except -1:
        self.schema.begin()
        self.schema.read(x, learning)
        if self.head is not None and type(x) is Row:
            self.head.see(<Row>x, self.schema.readings)
        return 0

    cdef inline Feature feature(self, Py_ssize_t i):
        """The i-th feature of the event held."""
        return <Feature>self.schema.present[i]

    cdef double* joint(self) except NULL:
        """ln P(class) + the sum of ln P(value | class), for the event held."""
        return self.joint_with(False)

    cdef inline double* joint_with(self, bint learned_prior) except NULL:
        cdef Py_ssize_t i
        cdef Feature feature
        self.judged = 0
        if self.calibration is not None:
            self.itemise()
        self.scores.clear()
        if learned_prior:
            self.classes.score_shares(self.scores)
        else:
            self.classes.score(self.scores)
        if self.calibration is not None:
            self.calibration.score(self.scores, self.terms, self.schema)
        else:
            if self.dependence is not None:
                self.dependence.gather(self.schema)
            if self.dependence is None or self.dependence.size < self.schema.size:
                for i in range(self.schema.size):
                    feature = self.feature(i)
                    if feature.known and feature.member < 0:
                        feature.score(self.scores)
            if self.dependence is not None:
                self.dependence.score(self.scores)
        self.scores.settle()
        return &self.scores.logs[0]

    cdef double* posterior(self) except NULL:
        if normalise(self.joint(), self.context.classes):
            self.judged = self.moment()
        else:
            self.classes.prior(self.scores)
        return &self.scores.logs[0]

    cdef int itemise(self) except -1:
        """Fill `terms` for the event held. It uses `scores` as scratch."""
        cdef Py_ssize_t i
        cdef Feature feature
        if self.itemised == self.moment():
            return 0
        self.terms.clear(self.schema.size)
        for i in range(self.schema.size):
            feature = self.feature(i)
            if feature.known and feature.member < 0:
                self.terms.take(i, feature, self.scores)
        if self.dependence is not None:
            self.dependence.gather(self.schema)
            self.dependence.itemise(self.terms)
        if self.calibration is not None:
            self.calibration.bound(self.terms)
        self.itemised = self.moment()
        return 0

    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1:
        """Append (name, log odds) for each feature or word, and give the prior's log odds."""
        cdef Py_ssize_t i
        cdef Feature feature
        cdef double points, raw
        self.judged = 0
        self.itemise()
        for i in range(self.schema.size):
            if not self.terms.evident[i]:
                continue
            feature = self.feature(i)
            points = self.terms.points(i, winner, rival) * feature.gain.value
            parts = feature.parts(self.scores, winner, rival)
            if parts is None:
                parts = [(feature.name, points)]
            elif self.calibration is not None:
                raw = sum([amount for _, amount in parts])
                if 0 < fabs(raw) < INFINITY:
                    parts = [(name, amount * points / raw) for name, amount in parts]
                else:
                    parts = [(feature.name, points)]
            reasons += parts
        self.scores.clear()
        self.classes.score(self.scores)
        points = self.scores.points(winner, rival)
        if self.calibration is not None:
            points += self.calibration.biases.value(winner) - self.calibration.biases.value(rival)
        if self.head is not None:
            points += self.head.reasons(winner, rival, reasons)
        return points

    cdef dict explain(self):
        cdef Py_ssize_t winner, rival, classes = self.context.classes
        if classes < 2:
            return explanation(self.classes.labels[:1], 0, [])
        winner = highest(self.posterior(), classes)
        cdef double* logs = self.joint()
        cdef bint possible = logs[winner] > -INFINITY
        if not possible:  # the posterior is then the prior
            self.classes.prior(self.scores)
        rival, reasons = runner_up(logs, classes, winner), []
        prior = self.reasons(winner, rival, reasons)
        labels = [self.classes.labels[winner], self.classes.labels[rival]]
        return explanation(labels, prior, reasons if possible else [])

    cdef Py_ssize_t check_label(self, label) except -2:
        cdef Py_ssize_t c = self.classes.find(label)
        if c < 0:
            self.classes.check_new(label, 0)
        return c

    cdef int learn(self, Py_ssize_t c, label, double w, double when) except -1:
        """Learn the event held. Everything has been checked; c is -1 for a new label."""
        cdef Py_ssize_t i
        if w == 0:
            return 0
        if c < 0:
            c = self.add_class(label)
        elif self.calibration is not None or self.dependence is not None and self.dependence.reviews:
            self.review(c, w)
        self.events += 1
        self.context.changes += 1
        w = self.clock.admit(w, when)
        if w == 0:  # so late that it is forgotten already
            return 0
        self.classes.weights.add(0, c, w)
        if not self.schema.familiar:
            for i in range(self.schema.size):
                if not self.feature(i).known:
                    self.adopt_newcomers()
        if self.dependence is not None:
            self.dependence.gather(self.schema)
            self.dependence.expect()
        learn_each(PySequence_Fast_ITEMS(self.schema.present), self.schema.size, c, w, self.clock.half_life > 0)
        if self.dependence is not None:
            self.dependence.learn(c, w)
        return 0

    cdef int learn_labels(
        self, list fresh, const Py_ssize_t[::1] classes, const double[::1] weights
    ) except -1:
        """What `learn` does with each of many events that hold no features, if nothing fades."""
        cdef Py_ssize_t row
        for label in fresh:
            self.add_class(label)
        for row in range(classes.shape[0]):
            if weights[row]:
                self.classes.weights.cells[0, classes[row]] += weights[row]
                self.events += 1
        self.context.changes += 1
        return 0

    cdef int adopt_newcomers(self) except -1:
        cdef Feature feature
        newcomers = [f for f in self.schema.present[:self.schema.size] if not (<Feature>f).known]
        for feature in newcomers:
            self.schema.adopt(feature)
        if self.dependence is not None:
            if any([type(f) is Categorical and (<Categorical>f).values for f in newcomers]):
                # It has counts from while it was undecided, so no member may pass for gapless.
                self.dependence.places[:] = -1
                self.dependence.expect()
            # By name, so that the order of an event's keys does not choose the members or the root.
            for feature in sorted(newcomers, key=sorting_name):
                self.dependence.enrol(feature)
        return 0

    cdef int review(self, Py_ssize_t c, double w) except -1:
        """Learn from the errors. With the learned prior, or that would undo one that the user gave.

        A negative weight takes an event back, from the calibration and the head.
        """
        cdef const double* weights = &self.classes.weights.cells[0, 0]
        cdef double share = weights[c] / total_of(weights, self.context.classes)
        if self.dependence is not None and w > 0:
            w *= self.dependence.scrutiny(share)
        if w == 0:
            return 0
        cdef double* errors = &self.scores.logs[0]
        cdef bint anew = self.head is not None and self.head.begin_review()
        try:
            if anew or self.judged != self.moment() or self.classes.priors is not None:
                if not normalise(self.joint_with(True), self.context.classes):
                    return 0
        finally:
            if self.head is not None:
                self.head.end_review()
        to_errors(errors, self.context.classes, c, w)
        if self.calibration is not None:
            self.calibration.learn(errors, self.terms, self.schema)
        if self.dependence is None or w < 0 and self.head is None:
            return 0
        self.dependence.reviewed_at = self.context.changes
        return self.dependence.review(errors, c, w, share)

    cdef Py_ssize_t add_class(self, label) except -1:
        cdef Py_ssize_t c = self.context.classes
        if c == self.context.width:
            self.context.widen()
            self.arrange(list(range(c)))
        self.classes.set_labels([*self.classes.labels, label])
        return c

    cdef int arrange(self, list keep) except -1:
        cdef Feature feature
        self.classes.weights.arrange(keep)
        for feature in self.schema.all():
            feature.arrange(keep)
        if self.dependence is not None:
            self.dependence.arrange(keep)
        self.scores = Scores(self.context)
        self.context.changes += 1
        return 0

    cdef int unlearn(self, label, double w, double when) except -1:
        """Take back the event held, which was read as for learning."""
        cdef Py_ssize_t i, c = self.classes.find(label)
        cdef Feature feature
        if w == 0:
            return 0
        cdef double given = w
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
        if self.calibration is not None or self.head is not None:
            self.review(c, -given)
        if self.dependence is not None:
            self.dependence.gather(self.schema)
            self.dependence.unlearn(c, w)
        self.context.changes += 1
        self.events = max(0, self.events - 1)
        self.classes.weights.remove(0, c, w)
        for i in range(self.schema.size):
            feature = self.feature(i)
            feature.unlearn(c, w)
            if feature.is_empty() and feature.member < 0:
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
        state = {
            "events": self.events,
            "now": self.clock.now,
            "labels": self.classes.labels.copy(),
            "weights": self.classes.weights.export(),
            "features": [
                {"name": feature.name, "kind": feature.kind} | feature.export()
                for feature in self.schema.all()
            ],
        }
        if self.dependence is not None:
            state["dependence"] = self.dependence.export()
        if self.calibration is not None:
            state["biases"] = np.array(self.calibration.biases.weights)
            state["gains"] = [
                [feature.gain.value, feature.gain.energy] for feature in self.schema.all()
            ]
        return state

    cdef int restore(self, dict state) except -1:
        """Fill an empty model."""
        cdef Feature feature
        self.events = state["events"]
        self.clock.move(state["now"])
        while self.context.width < len(state["labels"]):
            self.context.widen()
        self.arrange([])
        self.classes.set_labels(list(state["labels"]))
        self.classes.weights.restore(state["weights"])
        for entry in state["features"]:
            feature = self.schema.create(entry["name"], entry["kind"])
            self.schema.adopt(feature)
            feature.restore(entry)
        if self.dependence is not None:
            self.dependence.restore(state["dependence"], self.schema.features)
        if self.calibration is not None:
            self.calibration.biases = Biases(state["biases"])
            for feature, (value, energy) in zip(self.schema.all(), state["gains"]):
                feature.gain = Weight(value, energy)
        return 0


NEVER_LEARNED = "unlearn only what was learned, with the same label, weight and time"


def sorting_name(Feature feature):
    return str(feature.name)


# The shape of what `explain_one` gives.


cdef Py_ssize_t runner_up(double* logs, Py_ssize_t size, Py_ssize_t winner) noexcept:
    logs[winner] = -INFINITY
    cdef Py_ssize_t rival = highest(logs, size)
    return rival + (rival == winner)  # where all others are impossible


cdef dict explanation(list labels, double prior, list reasons):
    """`labels` are the winner and its rival, as far as they exist."""
    points = {}
    for name, amount in reasons:
        points[name] = points.get(name, 0.0) + amount
    winner = labels[0] if labels else None
    rival = labels[1] if len(labels) > 1 else None
    features = dict(sorted(points.items(), key=strength))
    return {"prediction": winner, "versus": rival, "prior": prior, "features": features}


def strength(reason):
    return -abs(reason[1])
