# Blends several models: a softmax over the weighted logarithms of their probabilities, plus a bias
# per class. The weights are learned from what the members said when the event was first scored.

cdef double LEAST_TRUSTED = 1e-4  # added to each probability, so that no member has a veto
# What fits labels that are d events old may no longer fit the present, so they move the weights
# by STEP / sqrt(1 + d), but by at least this much.
cdef double LEAST_STEP = 0.01


@cython.final
cdef class Member:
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
cdef class Blending:
    cdef Context context
    cdef Classes classes
    cdef list members
    cdef Biases biases
    cdef double[::1] votes  # by member, then by class
    cdef double[::1] logs
    cdef int64_t events
    cdef int64_t voted  # `events`, when the votes were cast
    cdef Py_ssize_t locked  # how many members' locks are held
    cdef dict latest  # a copy of the event that the members hold, if it was only scored

    def __init__(self, list models):
        self.context = Context(Clock(0, False))
        self.classes, self.biases = Classes(self.context), Biases()
        self.members = [Member(model, 1.0 / len(models)) for model in models]
        self.votes, self.logs = np.zeros(0), np.zeros(0)

    cdef int read(self, x, bint learning) except -1:
        """Lock the members and have them check the event. `release` must follow, even on error."""
        cdef Member member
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
        cdef Member member
        while self.locked:
            self.locked -= 1
            member = <Member>self.members[self.locked]
            if member.kernel is not None:
                member.kernel.lock.release()

    cdef int check(self, label, t) except -1:
        """The label, unless it is None, and the time."""
        cdef Member member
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
            (<Member>self.members[i]).vote(x, self.classes, self.votes_of(i))
        take_logs(&self.votes[0], self.votes.shape[0])
        self.voted = self.events
        return 0

    cdef bytes memo(self):
        """Doubles: `voted`, then the votes."""
        cdef double voted = self.voted
        votes = (<char*>&self.votes[0])[:self.votes.shape[0] * sizeof(double)]
        return (<char*>&voted)[:sizeof(double)] + votes

    cdef int recall(self, bytes memo) except -1:
        """Take the votes from a memo. Nobody voted for classes that have come since."""
        cdef Py_ssize_t i, c, then = (len(memo) // sizeof(double) - 1) // len(self.members)
        cdef const double* votes = <const double*><const char*>memo
        self.voted, votes = <int64_t>votes[0], votes + 1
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
            weight = (<Member>self.members[i]).weight.value
            add_scaled(&self.logs[0], self.votes_of(i), self.context.classes, weight)
        return &self.logs[0]

    cdef inline double* posterior(self) noexcept:
        normalise(self.scores(), self.context.classes)
        return &self.logs[0]

    cdef int learn(self, x, label, double w, t) except -1:
        """The event has been read and checked, and `votes` holds what was said of it."""
        cdef Py_ssize_t i, c = self.classes.find(label), classes = self.context.classes
        cdef Member member
        cdef Statistics model
        cdef double* errors
        cdef double step = max(LEAST_STEP, STEP / sqrt(1 + max(0, self.events - self.voted)))
        for member in self.members:  # these come first, as only they can still fail
            if member.kernel is None:
                member.model.learn_one(x, label, **({} if w == 1 else {"w": w}))
        if c >= 0:
            errors = self.posterior()
            to_errors(errors, classes, c, w)
            for i in range(len(self.members)):
                member = <Member>self.members[i]
                descend(&member.weight, dot(errors, self.votes_of(i), classes), step)
            self.biases.descend(errors, classes, step)
        self.classes.index_of(label)
        self.events += 1
        for member in self.members:
            if member.kernel is not None:
                model = member.kernel.model
                model.learn(model.classes.find(label), label, w, model.clock.read(t))
        return 0

    cdef dict explain(self):
        """Each member's part of the log odds is shared out as its own explanation is."""
        cdef Py_ssize_t i, winner, rival
        cdef Member member
        cdef double part, own, prior
        if self.context.classes < 2:
            return explanation(self.classes.labels[:1], 0, [])
        winner = highest(self.posterior(), self.context.classes)
        rival = runner_up(self.scores(), self.context.classes, winner)
        labels = [self.classes.labels[winner], self.classes.labels[rival]]
        prior, reasons = self.biases.value(winner) - self.biases.value(rival), []
        for i in range(len(self.members)):
            member = <Member>self.members[i]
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
        cdef Member member
        return {
            "events": self.events,
            "labels": self.classes.labels.copy(),
            "weights": [[member.weight.value, member.weight.energy] for member in self.members],
            "biases": np.array(self.biases.weights),
        }

    cdef int restore(self, dict state) except -1:
        cdef Member member
        self.events, self.biases = state["events"], Biases(state["biases"])
        for member, (value, energy) in zip(self.members, state["weights"], strict=True):
            member.weight, member.labels = Weight(value, energy), None
        return self.classes.set_labels(list(state["labels"]))
