# What all parts of one model share.

cdef enum:
    WARNINGS_OF_A_KIND = 20


@cython.final
cdef class Context:
    cdef Clock clock
    cdef Py_ssize_t classes  # in use
    cdef Py_ssize_t width    # allocated
    cdef double alpha, m, var_prior  # m is negative when alpha applies
    cdef int64_t changes     # moves on whenever derived values may have gone stale
    # Set by the engine, whose records come from text: the strings that mean "no value".
    cdef frozenset missing
    cdef dict declared  # {name: kind or cut points}
    # False in a model stored in format 1, which keeps its reading: there tokens are taken as they
    # are, 1 is not True, and a duration is a category.
    cdef bint revised
    # The estimate of memory: bytes, and rows that have a number for each class. It is stored, so
    # that the same value is the first to overflow with or without a restart.
    cdef int64_t spent, full_rows, budget
    cdef bint quiet  # another member of its blend gives the warnings
    cdef dict said   # {topic: names}

    def __init__(self, Clock clock):
        self.clock, self.width, self.changes = clock, 2, 1
        self.declared, self.said, self.revised, self.budget = {}, {}, True, MAX_MODEL_BYTES

    cdef inline bint is_full(self) noexcept:
        return self.spent + self.full_rows * self.width * <int64_t>sizeof(double) >= self.budget

    cdef bint is_news(self, str topic, name) except -1:
        """Whether to warn. It is true once for a topic and a name."""
        names = self.said.setdefault(topic, set())
        if self.quiet or name in names or len(names) >= WARNINGS_OF_A_KIND:
            return False
        names.add(name)
        return True

    cdef int report_full(self) except -1:
        if self.is_news("memory", None):
            logger.warning(
                "the model has reached its limit of %s MiB, so new values now share their feature's "
                "overflow cell, and new features are left out. Declare ids and times as 'ignore'.",
                f"{MAX_MODEL_BYTES >> 20:,}",
            )
        return 0

    cdef dict export(self):
        return {
            "reading": 2 if self.revised else 1,
            "missing": None if self.missing is None else sorted(self.missing),
            "memory": [self.spent, self.full_rows, self.width],
        }

    cdef int restore_reading(self, dict state) except -1:
        """Before the statistics are restored."""
        self.revised = state.get("reading", 1) > 1
        if state.get("missing") is not None:
            self.missing = frozenset(state["missing"])
        while "memory" in state and self.width < min(MAX_CLASSES, state["memory"][2]):
            self.widen()
        return 0

    cdef int restore_estimate(self, dict state) except -1:
        """After them. Without a stored one, it is what restoring has added up."""
        if "memory" in state:
            self.spent, self.full_rows, _ = state["memory"]
        return 0

    cdef void widen(self) noexcept:
        self.width += max(2, self.width // 4 * 2)

    cdef inline double smoothing(self, Py_ssize_t values) noexcept:
        """The pseudo-count of each value. The m-estimate is additive smoothing by m / V."""
        return self.alpha if self.m < 0 else self.m / values

    cdef str declaring(self, name, str kind):
        """How this user would declare a feature's kind."""
        if self.missing is None:
            return f"features={{{shown(name)}: {kind!r}}}"
        return "--feature " + shown(name).strip("'") + f"={kind}"


cdef object bad_value(name, value, str cause):
    return EventError(f"feature {shown(name)} is {shown(value)}, {cause}", name)
