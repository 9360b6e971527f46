# What lets features depend on one another. A dependence takes some features as its members and
# scores them together; the others stay naive. Its state is quadratic in the members, so they are
# capped.

cdef double LEAST_LIKELIHOOD = 1e-9  # for those that cannot learn from an impossible event


cdef class Dependence:
    cdef Context context
    cdef list members
    cdef Py_ssize_t most  # members
    cdef bint turned_away
    cdef bint reviews  # it learns from the model's errors
    cdef int64_t reviewed_at  # the context's `changes`
    # The members in the event held, in the order of `members`, and their places in that event.
    cdef Py_ssize_t size
    cdef Py_ssize_t[::1] held, places

    def __init__(self, Context context, Py_ssize_t most=MAX_DEPENDENT):
        self.context, self.members, self.most = context, [], most
        self.held, self.places = np.zeros((2, most), np.intp)

    cdef bint wants(self, Feature feature) except -1:
        raise NotImplementedError

    cdef bint make_room(self, Feature feature) except -1:
        """Allocate for one more member, if that is within bounds."""
        raise NotImplementedError

    cdef int enrol(self, Feature feature) except -1:
        if not self.wants(feature):
            return 0
        if len(self.members) < self.most and self.make_room(feature):
            feature.member = len(self.members)
            self.members.append(feature)
        else:
            self.turn_away(feature)
        return 0

    cdef int turn_away(self, Feature feature) except -1:
        feature.member = -1
        if not self.turned_away:
            self.turned_away = True
            logger.warning(
                "dependence is limited to %d features here, to bound its memory: %s and later ones "
                "are treated as independent", len(self.members), shown(feature.name),
            )
        return 0

    cdef void gather(self, Schema schema) noexcept:
        """Find the members in the event held."""
        cdef Py_ssize_t i, member, members = len(self.members)
        for member in range(members):
            self.places[member] = -1
        for i in range(schema.size):
            member = (<Feature>schema.present[i]).member
            if member >= 0:
                self.places[member] = i
        self.size = 0
        for member in range(members):
            if self.places[member] >= 0:
                self.held[self.size] = member
                self.size += 1

    cdef int score(self, Scores scores) except -1:
        """Multiply in the joint likelihood of the members gathered."""
        raise NotImplementedError

    cdef int itemise(self, Terms terms) except -1:
        """The same as logarithms, shared out among the members."""
        raise NotImplementedError

    cdef double scrutiny(self, double share) noexcept:
        """The weight to review an event with, given its class's share. 0 passes it over."""
        return 1

    cdef int review(self, const double* errors, Py_ssize_t c, double w, double share) except -1:
        """Given the weighted gradient of the log loss, just after it has scored the event."""
        return 0

    cdef inline bint was_reviewed(self) noexcept:
        """While learning: whether `review` has seen this event. A class's first is never scored."""
        return self.reviewed_at == self.context.changes - 1

    cdef void expect(self) noexcept:
        """Called before the members gathered learn their own values."""

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        """Called once the members gathered have learned their own values."""
        raise NotImplementedError

    cdef int settle(self) except -1:
        """Let the learned bins among the members gathered move."""
        cdef Py_ssize_t i
        for i in range(self.size):
            if type(self.members[self.held[i]]) is LearnedBins:
                (<LearnedBins>self.members[self.held[i]]).settle()
        return 0

    cdef void split(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept:
        """Follow a member's bins: each class's share of one has gone to a new one."""

    cdef void join(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept:
        """Follow a member's bins: all of one has gone to its neighbour."""

    cdef int arrange(self, keep) except -1:
        raise NotImplementedError

    cdef dict export(self):
        return {
            "members": [(<Feature>feature).name for feature in self.members],
            "turned_away": self.turned_away,
        }

    cdef int restore(self, dict state, dict features) except -1:
        self.turned_away = state["turned_away"]
        for name in state["members"]:
            self.enrol(features[name])
        return 0

    cdef dict arcs(self):
        return {}
