# Keys beside a shared model. There are three views of a key: it is like everyone; it has a mix of
# classes of its own; all of it is its own. The posterior is their average, by how likely each has
# made the key's labels. A new key starts from how the other keys have turned out.

cdef enum:
    ALIKE, OWN_MIX, OWN

cdef enum:
    PROBED = 16  # one label in so many tests the strength

# The strength is the m of the m-estimate, in events of a class. It is learned from all keys.
cdef double FIRST_STRENGTH = 4, LEAST_STRENGTH = 0.25, MOST_STRENGTH = 256, STRENGTH_STEP = 0.5
cdef double MIX_STRENGTH = 2  # for the mix, in events
cdef double DOUBT = 0.25      # added to a label's probability, as Naive Bayes is too sure of itself
cdef double LEAST_FIT = 1e-4  # so that a view can win its place back
cdef double LEAST_VOTE = 0.01


@cython.final
cdef class Shrunk(Keys):
    cdef Shared shared
    cdef Learner model
    cdef double votes[VIEWS]
    cdef double strength
    cdef list shared_labels
    cdef dict columns
    cdef Lift lift
    # Of the record held.
    cdef str name
    cdef bint scored
    cdef bint lifted  # the views differ, and are in `views`
    cdef vector[double] views, posterior, mix  # `mix` is the lift of each class's prior
    cdef double trust[VIEWS]

    def __init__(self, Shared shared, store, field, place, budget, stored):
        Keys.__init__(self, store, field, place, budget, stored)
        self.shared, self.model, self.lift = shared, shared.learner, Lift()
        self.strength = stored["strength"] if stored else FIRST_STRENGTH
        if stored:
            self.votes = stored["votes"]

    def export(self):
        return Keys.export(self) | {"votes": list(self.votes), "strength": self.strength}

    cdef Key make(self, const char* data, Py_ssize_t size):
        cdef Counts key = Counts.__new__(Counts)
        if data != NULL:
            key.decode(data, size)
        else:
            key.labels, key.standing = [], Standing(self.shared.epoch, [1, 1, 1], [0, 0, 0])
        return key

    cdef int acquire(self) except -1:
        return self.model.acquire()

    cdef void release(self) noexcept:
        self.model.release()

    cdef int read(self, Row x, bint learning) except -1:
        self.name, self.scored = self.name_in(x.named), False
        self.key = None if self.name is None else self.find(self.name)
        if self.key is not None:
            (<Counts>self.key).warm()
        return self.model.read(x, learning)

    cdef int check(self, label) except -1:
        return self.model.check(label)

    cdef int rehearse(self, Row x, label, bint first) except -1:
        return self.model.rehearse(x, label, first)

    cdef int64_t events(self) noexcept:
        return self.model.events()

    cdef list labels(self):
        return self.model.labels()

    cdef int align(self, Counts key) except -1:
        labels = self.model.labels()
        if labels is not self.shared_labels:
            self.shared_labels, self.columns = labels, {label: c for c, label in enumerate(labels)}
        return 0 if key.shared_labels is labels else key.align(labels, self.columns)

    cdef double in_units(self, Counts key, double m) noexcept:
        """So many events, in the key's units. It is 0 if all that the key has learned is forgotten."""
        cdef double worth = self.shared.worth * self.shared.conversion(key.standing.epoch)
        return m / worth if worth > 1e-100 else 0

    cdef const double* score(self) except? NULL:
        cdef Counts key = <Counts>self.key
        cdef Py_ssize_t c, classes = len(self.model.labels())
        self.scored, self.lifted = True, False
        if key is None or not classes:
            return self.model.score()
        self.align(key)
        self.shared.gather(True)
        key.warm_ranges(self.shared.clues, self.shared.size)
        self.lifted = self.compare(key, classes, self.strength)
        if not self.lifted:
            return self.model.score()
        self.weigh(key)
        self.posterior.resize(classes)
        for c in range(classes):
            self.posterior[c] = (
                self.trust[ALIKE] * self.views[c]
                + self.trust[OWN_MIX] * self.views[classes + c]
                + self.trust[OWN] * self.views[2 * classes + c]
            )
        return self.posterior.data()

    cdef bint compare(self, Counts key, Py_ssize_t classes, double strength) noexcept:
        """Work out each view's posterior. False if they cannot be told apart."""
        cdef Shared shared = self.shared
        cdef double m = self.in_units(key, strength), total = 0
        cdef Py_ssize_t c
        cdef size_t k
        if not m:
            return False
        self.lift.clear(key.weights.size())
        self.lift.add(key, shared.clues, 0, shared.size, shared.width, m)
        self.lift.settle()
        self.views.resize(VIEWS * classes)
        self.mix.assign(classes, 1)
        cdef double* alike = self.views.data()
        cdef double* own = alike + 2 * classes
        for c in range(classes):
            alike[c] = own[c] = shared.joint[c]
            total += shared.weights[c] if shared.weights else 0
        total /= m * (MIX_STRENGTH / strength)
        for k in range(key.weights.size()):
            c = key.columns[k]
            if key.present[k]:
                own[c] += self.lift.logs[k]
                if shared.weights and shared.weights[c]:
                    self.mix[c] += key.weights[k] / shared.weights[c] * total
        if not (exponentiate(alike, classes) and exponentiate(own, classes)):
            return False
        for c in range(classes):
            alike[classes + c], own[c] = alike[c] * self.mix[c], own[c] * self.mix[c]
        return rescale(alike, classes) and rescale(alike + classes, classes) and rescale(own, classes)

    cdef void weigh(self, Counts key) noexcept:
        cdef double total = self.votes[0] + self.votes[1] + self.votes[2]
        cdef int view
        for view in range(VIEWS):
            self.trust[view] = (self.votes[view] + 1 + LEAST_VOTE * total) * key.standing.fit[view]
        rescale(self.trust, VIEWS)

    cdef void judge(self, Counts key, Py_ssize_t c, double w) noexcept:
        """The record held has turned out to be of this class. No label counts more than once."""
        cdef double* fit = key.standing.fit
        cdef double best = 0, given
        cdef int view
        for view in range(VIEWS):
            given = self.views[view * self.posterior.size() + c] + DOUBT
            fit[view] *= given if w >= 1 else pow(given, w)
            best = max(best, fit[view])
        for view in range(VIEWS):
            fit[view] = max(LEAST_FIT, fit[view] / best)
        self.weigh(key)
        for view in range(VIEWS):
            self.votes[view] += self.trust[view] - key.standing.vote[view]
            key.standing.vote[view] = self.trust[view]

    cdef void probe(self, Counts key, Py_ssize_t c, double w) noexcept:
        """Move the strength toward its half or its double, whichever made this class more likely."""
        cdef Py_ssize_t classes = self.posterior.size()
        if not self.compare(key, classes, self.strength / 2):
            return
        cdef double weaker = self.views[OWN * classes + c] + DOUBT, step
        if self.compare(key, classes, self.strength * 2):
            step = STRENGTH_STEP * self.trust[OWN] * min(w, 1)
            self.strength *= pow((self.views[OWN * classes + c] + DOUBT) / weaker, step)
            self.strength = max(LEAST_STRENGTH, min(MOST_STRENGTH, self.strength))

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        if not w or self.name is None:
            return self.model.learn(label, w, t, memo)
        if not self.scored:
            self.score()
        cdef Counts key = <Counts>self.key
        self.scored = False
        if self.lifted and (c := self.columns.get(label)) is not None:
            self.judge(key, c, w)
            if not self.model.events() % PROBED:
                self.probe(key, c, w)
        self.model.learn(label, w, t, memo)
        if not (self.lifted and self.shared.complete):
            self.shared.gather(False)
        if key is None:
            key = self.key = self.add(self.name, self.make(NULL, 0))
        key.tally.events += 1
        return self.count_in(key, label, self.shared.stored(w, t))

    cdef int unlearn(self, label, double w, double t) except -1:
        cdef Counts key = <Counts>self.key
        self.shared.gather(False)
        cdef double stored = self.shared.stored(w, t)
        self.model.unlearn(label, w, t)  # which leaves the clock of `shared` as it was
        if w and key is not None and label in key.labels:
            key.tally.events = max(0, key.tally.events - 1)
            self.count_in(key, label, -stored)
        return 0

    cdef int count_in(self, Counts key, str label, double w) except -1:
        cdef Py_ssize_t k = 0, size = key.size()
        self.touch(key)
        if not w:  # so late that it is forgotten already
            return 0
        if key.standing.epoch != self.shared.epoch:
            key.convert(self.shared.conversion(key.standing.epoch), self.shared.epoch)
        while k < len(key.labels) and <str>key.labels[k] != label:
            k += 1
        if k == len(key.labels):
            key.add_class(label)
        key.learn(self.shared.clues, self.shared.size, k, w)
        return 0 if key.size() == size else self.charge(key)

    cdef dict explain(self):
        """The average's odds lie among the views' odds. They are reached with a part of the lift of
        the mix, and a part of the features' lifts."""
        cdef Py_ssize_t i, classes = self.posterior.size()
        if not self.lifted or classes < 2:
            return self.model.explain()
        cdef Counts key = <Counts>self.key
        cdef Shared shared = self.shared
        order = sorted([(-self.posterior[i], i) for i in range(classes)])
        cdef Py_ssize_t winner = order[0][1], rival = order[1][1]
        cdef double alike = shared.joint[winner] - shared.joint[rival]
        cdef double mix = log(self.mix[winner] / self.mix[rival]), m = self.in_units(key, self.strength)
        lifts, reasons, points = [], [], {}
        for i, title in enumerate(shared.titles()):
            if shared.clues[i].shared != NULL:
                self.lift.clear(key.weights.size())
                self.lift.add(key, shared.clues, i, i + 1, shared.width, m)
                self.lift.settle()
                lifts.append((title, self.lift_of(key, winner) - self.lift_of(key, rival)))
        cdef double own = sum([amount for _, amount in lifts])
        cdef double odds = log(self.posterior[winner] / self.posterior[rival])
        cdef double mix_part = self.trust[OWN_MIX] + self.trust[OWN], own_part = self.trust[OWN]
        if isfinite(odds) and isfinite(alike):
            own_part = max(0, min(1, (odds - alike - mix_part * mix) / own)) if own else 0
            mix_part = (odds - alike - own_part * own) / mix if mix else 0
        prior = shared.reasons(winner, rival, reasons) + mix_part * mix
        for title, amount in reasons + [(title, own_part * amount) for title, amount in lifts]:
            points[title] = points.get(title, 0.0) + amount
        return {
            "prediction": self.shared_labels[winner], "versus": self.shared_labels[rival], "prior": prior,
            "features": dict(sorted(points.items(), key=weakness)),
        }

    cdef double lift_of(self, Counts key, Py_ssize_t c) noexcept:
        cdef size_t k
        for k in range(key.weights.size()):
            if key.present[k] and key.columns[k] == c:
                return self.lift.logs[k]
        return 0

    def part(self, str name):
        """The key's counts, what one of them is worth now, and the weight of each view."""
        cdef Counts key = <Counts>self.find(name)
        self.shared.stored(0, 0)
        self.weigh(key)
        return key.listed() | {
            "worth": self.shared.worth * self.shared.conversion(key.standing.epoch),
            "strength": self.strength,
            "views": dict(zip(("shared", "own_class_mix", "own"), list(self.trust))),
        }

    def without_value(self, uint64_t feature, int row, bytes stored):
        """For `rewrite`, once the shared model has freed this row for another value."""
        cdef Counts key = <Counts>self.make(stored, len(stored))
        key.drop_value(feature, row)
        self.value.clear()
        key.encode(self.value)
        return <bytes>self.value

    def forget(self, str name):
        cdef Counts key = <Counts>self.find(name)
        cdef int view
        for view in range(VIEWS):
            self.votes[view] = max(0, self.votes[view] - key.standing.vote[view])
        Keys.forget(self, name)


def weakness(reason):
    return -abs(reason[1])


cdef inline bint exponentiate(double* logs, Py_ssize_t size) noexcept:
    """In place, relative to the largest. False if that is not finite."""
    cdef double top = largest(logs, size)
    cdef Py_ssize_t c
    for c in range(size):
        logs[c] -= top
    take_exps(logs, size)
    return isfinite(top)


cdef inline bint rescale(double* values, Py_ssize_t size) noexcept:
    """To add up to 1. False if they cannot."""
    cdef double total = 1 / total_of(values, size)
    cdef Py_ssize_t c
    for c in range(size):
        values[c] *= total
    return 0 < total < INFINITY
