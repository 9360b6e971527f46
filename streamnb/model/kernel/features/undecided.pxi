# A feature that has had only doubtful words, such as "none" or "-". They are counted as a category
# until another value decides: a word keeps these counts, and a number shows that they meant no value.

UNDECIDED = "undecided"  # its kind in a stored model


@cython.final
cdef class Undecided(Feature):
    cdef Categorical words
    cdef dict features  # the model's
    cdef bint leaving   # the value held is a count of the bag, which has no feature to replace this

    def __init__(self, Context context, name, dict features):
        Feature.__init__(self, context, name, "categorical")
        self.words, self.features = Categorical(context, name, "categorical"), features
        self.undecided = True

    cdef int give_way(self, Feature heir) except -1:
        """`heir` has learned nothing yet, or else is not a category."""
        self.known = False
        if type(heir) is Categorical:
            (<Categorical>heir).inherit(self.words)
            heir.gain = self.gain
            return 0
        for word in self.words.vocabulary.rows:
            read_as_missing(self.context, self.name, word)
        return 0

    cdef bint read(self, value) except -1:
        self.leaving = False
        return self.words.read(value)

    cdef bint score(self, Scores scores) except -1:
        return not self.leaving and self.words.score(scores)

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        if not self.leaving:
            return self.words.learn(c, w)
        del self.features[self.name]
        return self.give_way(None)

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        return not self.leaving and self.words.can_unlearn(c, w)

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        return self.words.unlearn(c, w)

    cdef bint is_empty(self) except -1:
        return self.words.is_empty()

    cdef int absorb(self, Feature other, Py_ssize_t[::1] classes, double factor) except -1:
        return self.words.absorb((<Undecided>other).words, classes, factor)

    cdef int arrange(self, keep) except -1:
        return self.words.arrange(keep)

    cdef dict export(self):
        return self.words.export() | {"kind": UNDECIDED}

    cdef int restore(self, dict state) except -1:
        return self.words.restore(state)

    cdef dict describe(self):
        return self.words.describe()
