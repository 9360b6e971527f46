# What all parts of one model share.


@cython.final
cdef class Context:
    cdef Clock clock
    cdef Py_ssize_t classes  # in use
    cdef Py_ssize_t width    # allocated
    cdef double alpha, m, var_prior  # m is negative when alpha applies
    cdef int64_t changes     # moves on whenever derived values may have gone stale
    # Set by the engine, whose records come from text: the strings that mean "no value".
    cdef frozenset missing

    def __init__(self, Clock clock):
        self.clock, self.width, self.changes = clock, 2, 1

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
