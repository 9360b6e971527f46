# A count for each class and value. Values are kept as text, in one spelling.

cdef enum:
    REMEMBERED_SPELLINGS = 4096


@cython.final
cdef class Categorical(Counted):
    cdef Vocabulary vocabulary
    cdef dict spellings  # the text of numbers met lately; not part of the model
    cdef object key

    def __init__(self, Context context, name, str kind):
        Counted.__init__(self, context, name, kind)
        self.vocabulary, self.spellings = Vocabulary(name, MAX_VALUES), {}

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
        self.cell = self.vocabulary.find(self.key)
        return True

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
        self.count(c, w)
        return 0

    cdef int release(self, Py_ssize_t cell) except -1:
        self.values -= 1
        return self.vocabulary.release(cell)

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        cdef Categorical other = <Categorical>feature
        self.seen.absorb_row(0, other.seen, 0, classes, factor)
        self.vocabulary.absorb(self.counts, other.vocabulary, other.counts, classes, factor)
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


cdef object not_one_value(Context context, name, value):
    return bad_value(
        name, value,
        f"not a single value: use {context.declaring(name, 'multinomial')} to count its items, "
        f"or {context.declaring(name, 'ignore')}",
    )
