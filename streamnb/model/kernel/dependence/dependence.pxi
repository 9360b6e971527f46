# What lets features depend on one another. A dependence takes some features as its members and
# scores them together; the others stay naive. Its state is quadratic in the members, so they are
# capped.


cdef class Dependence:
    cdef Context context
    cdef list members
    cdef bint turned_away
    # The members in the event held, in the order of `members`, and their places in that event.
    cdef Py_ssize_t size
    cdef Py_ssize_t[::1] held, places

    def __init__(self, Context context):
        self.context, self.members = context, []
        self.held, self.places = np.zeros((2, MAX_DEPENDENT), np.intp)

    cdef bint wants(self, Feature feature) except -1:
        raise NotImplementedError

    cdef bint make_room(self, Feature feature) except -1:
        """Allocate for one more member, if that is within bounds."""
        raise NotImplementedError

    cdef int enrol(self, Feature feature) except -1:
        if not self.wants(feature):
            return 0
        if len(self.members) < MAX_DEPENDENT and self.make_room(feature):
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

    cdef void expect(self) noexcept:
        """Called before the members gathered learn their own values."""

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        """Called once the members gathered have learned their own values."""
        raise NotImplementedError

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
