# What every kind of feature provides. An event is handled in two steps, so that a bad one changes
# nothing: `read` checks each value and holds it, and only then do `score`, `learn` or `unlearn`
# act on the values held. The lock keeps the two steps together.


cdef struct Weight:  # learned by gradient descent
    double value
    double energy  # the sum of its squared gradients


cdef class Feature:
    cdef Context context
    cdef object name
    cdef object alias  # the object that named it in the latest event
    cdef str kind
    cdef bint numeric  # it can `hold` a number
    cdef bint undecided  # no value has settled its kind
    cdef bint known  # it is part of the model, and not only of an event that is being checked
    cdef Py_ssize_t member  # its index in the model's Dependence, or -1
    cdef Weight gain        # of its log likelihood, under calibration

    def __init__(self, Context context, name, str kind):
        self.context, self.name, self.kind = context, name, kind
        self.alias, self.numeric = name, kind in ("gaussian", "histogram")
        self.member, self.gain = -1, Weight(1, 0)

    cdef bint read(self, value) except -1:
        """Check a value and hold it. False if it counts as missing."""
        raise NotImplementedError

    cdef bint hold(self, double number) noexcept:
        """Hold a number that is known to be in range. Only the numeric kinds do."""
        return False

    cdef bint score(self, Scores scores) except -1:
        """Multiply in each class's likelihood of the value held. False if it is no evidence."""
        raise NotImplementedError

    cdef list parts(self, Scores scratch, Py_ssize_t winner, Py_ssize_t rival):
        """(name, log odds) for each part of the value held, or None if it has no parts."""
        return None

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        raise NotImplementedError

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        raise NotImplementedError

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        raise NotImplementedError

    cdef bint is_empty(self) except -1:
        raise NotImplementedError

    cdef int absorb(self, Feature other, Py_ssize_t[::1] classes, double factor) except -1:
        """Add another model's statistics, times `factor`. `classes` maps its classes to ours."""
        raise NotImplementedError

    cdef int arrange(self, keep) except -1:
        """Keep these classes, in this order, in rows as wide as the context says."""
        raise NotImplementedError

    cdef dict export(self):
        """A copy of the raw statistics. docs/internals/state.md describes the fields."""
        raise NotImplementedError

    cdef int restore(self, dict state) except -1:
        raise NotImplementedError

    cdef dict describe(self):
        """The present statistics, for people."""
        raise NotImplementedError

    cdef int64_t overflows(self) noexcept:
        """How many values were learned past a cap."""
        return 0
