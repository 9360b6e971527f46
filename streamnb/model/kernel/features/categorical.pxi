# A count for each class and value. Values are kept as text, in one spelling.

cdef enum:
    REMEMBERED_SPELLINGS = 4096
    # The numbers of values at which they are looked over for times and for free text.
    FIRST_VALUES = 8
    SOME_VALUES = 64
    MANY_VALUES = 1024


@cython.final
cdef class Categorical(Counted):
    cdef Vocabulary vocabulary
    cdef dict spellings  # the text of numbers met lately; not part of the model
    cdef object key

    def __init__(self, Context context, name, str kind):
        Counted.__init__(self, context, name, kind)
        self.vocabulary, self.spellings = Vocabulary(name, MAX_VALUES, self.counts), {}

    cdef void inherit(self, Categorical other) noexcept:
        self.vocabulary, self.values = other.vocabulary, other.values
        self.seen, self.counts = other.seen, other.counts

    cdef bint read(self, value) except -1:
        if type(value) is str:
            self.key, self.cell = value, self.vocabulary.exact(value)
            if self.cell >= 0:
                return True
            self.key = spelling.category(value)
        elif type(value) is bool:
            self.key = "true" if value else "false"
        else:
            self.key = self.spell(value)
            if self.key is None:
                return False
        self.cell = self.vocabulary.exact(self.key)
        if self.cell < 0:
            self.key = self.as_learned(self.key)
            self.cell = self.vocabulary.find(self.key)
        return True

    cdef object as_learned(self, key):
        """True is 1, and is kept in the spelling that came first."""
        twin = TWINS.get(key) if self.context.revised else None
        return twin if twin is not None and twin in self.vocabulary.rows else key

    cdef object spell(self, value):
        cdef bint plain = type(value) is int or type(value) is float
        if plain and value in self.spellings:
            return self.spellings[value]
        if spelling.is_missing(value):
            return None
        if spelling.is_collection(value):
            raise not_one_value(self.context, self.name, value)
        if spelling.is_number(value):
            read_number(self.context, self.name, value)
        key = spelling.category(value)
        if plain:
            if len(self.spellings) >= REMEMBERED_SPELLINGS:
                self.spellings.clear()
            self.spellings[value] = key
        return key

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        if self.cell < 0 or self.cell == self.vocabulary.overflow_row:
            self.cell = self.vocabulary.place(self.key, self.counts)
            self.values = len(self.vocabulary.rows)
            if self.values <= MANY_VALUES and self.name not in self.context.declared:
                self.review()
        return self.count(c, w)

    cdef int review(self) except -1:
        """Warn of values that seldom repeat, and so are of no use as categories."""
        cdef Context context = self.context
        if self.values <= FIRST_VALUES and spelling.written_time(self.key) is not None:
            if context.is_news("time", self.name):
                logger.warning(
                    "feature %s holds times, such as %s, and each is learned as a category of its "
                    "own. Use %s to learn them as seconds, %s to leave them out, or %s to keep this.",
                    shown(self.name), shown(self.key), context.declaring(self.name, "gaussian"),
                    context.declaring(self.name, "ignore"),
                    context.declaring(self.name, "categorical"),
                )
        if self.values != SOME_VALUES and self.values != MANY_VALUES:
            return 0
        if self.values < self.seen.total(0) * (0.9 if self.values == SOME_VALUES else 0.5):
            return 0
        sentences = sum([is_sentence(key) for key in self.vocabulary.rows if key])
        if 2 * sentences >= self.values and context.is_news("text", self.name):
            logger.warning(
                "feature %s is free text, but each whole text is learned as one category. "
                "To learn its words, start again with %s",
                shown(self.name), context.declaring(self.name, "multinomial"),
            )
        return 0

    cdef int release(self, Py_ssize_t cell) except -1:
        self.values -= 1
        return self.vocabulary.release(cell)

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        cdef Categorical other = <Categorical>feature
        self.seen.absorb_row(0, other.seen, 0, classes, factor)
        for key, theirs in other.vocabulary.rows.items():
            row = self.vocabulary.place(self.as_learned(key), self.counts)
            self.counts.absorb_row(row, other.counts, theirs, classes, factor)
        self.vocabulary.overflows += other.vocabulary.overflows
        self.values = len(self.vocabulary.rows)
        return 0

    cdef dict export(self):
        return Counted.export(self) | self.vocabulary.export()

    cdef int restore(self, dict state) except -1:
        self.vocabulary.restore(state)
        self.values = len(self.vocabulary.rows)
        Counted.restore(self, state)
        return self.counts.extend(len(self.vocabulary.keys))

    cdef dict describe(self):
        return Counted.describe(self) | self.vocabulary.export()

    cdef int64_t overflows(self) noexcept:
        return self.vocabulary.overflows


cdef bint is_sentence(str text) except -1:
    """Several words, with spaces between them or in a script that has none."""
    return len(text.split()) >= 4 or (not text.isascii() and len(tokens(text, True)) >= 12)


cdef object not_one_value(Context context, name, value):
    return bad_value(
        name, value,
        f"not a single value: use {context.declaring(name, 'multinomial')} to count its items, "
        f"or {context.declaring(name, 'ignore')}",
    )
