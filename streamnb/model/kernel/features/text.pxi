# The base of the kinds whose value is a bag of words.

cdef enum:
    # The rows of Text.totals.
    MESSAGES
    WORDS


cdef class Text(Feature):
    cdef Vocabulary vocabulary
    cdef Table totals, counts
    cdef bint binary  # a word counts once per message
    # The message held: its words, and how often each occurs (None if once per entry).
    cdef list words, amounts
    # The same after `resolve`: `size` distinct rows with their amounts.
    cdef Py_ssize_t size
    cdef bint all_known
    cdef Py_ssize_t[::1] rows
    cdef double[::1] repeats
    cdef Py_ssize_t[::1] places  # where a row is in `rows`; valid only if `rows` agrees

    def __init__(self, Context context, name, str kind):
        Feature.__init__(self, context, name, kind)
        self.totals, self.counts = Table(context, 2), Table(context, 0)
        title = "(word counts)" if name is None else name
        self.vocabulary = Vocabulary(title, MAX_WORDS, self.counts)
        self.rows, self.repeats = np.zeros(0, np.intp), np.zeros(0)
        self.places = np.zeros(0, np.intp)

    cdef bint read(self, value) except -1:
        if isinstance(value, str):
            self.words, self.amounts = tokens(str.__str__(value), self.context.revised), None
        elif isinstance(value, Mapping):
            self.begin()
            for word, amount in value.items():
                self.include_word(self.token(word), amount)
        elif isinstance(value, tuple) or spelling.is_collection(value):
            self.words, self.amounts = [self.token(word) for word in value], None
        elif spelling.is_missing(value):
            return False
        else:
            raise bad_value(
                self.name, value,
                "not text: give a string, a list of tokens or a dict of counts "
                f"(numbers that are word counts need numeric={self.kind!r} instead)",
            )
        return True

    cdef object token(self, word):
        if type(word) is str or (type(word) is tuple and all([type(w) is str for w in word])):
            return one_word(self.context, word)
        if isinstance(word, str) or isinstance(word, (int, np.integer)):
            return one_word(self.context, spelling.as_text(word))
        raise EventError(
            f"feature {shown(self.name)} has the token {shown(word)}: give strings or integers",
            self.name,
        )

    cdef void begin(self) noexcept:
        self.words, self.amounts = [], []

    cdef int include_word(self, word, amount) except -1:
        cdef double number = read_amount(amount)
        if isnan(number):
            name = word if self.name is None else self.name
            raise EventError(
                f"feature {shown(name)} counts {shown(word)} {shown(amount)} times: "
                f"give a count from 0 to {LARGEST_WEIGHT:g}",
                name,
            )
        if number:
            self.words.append(word)
            self.amounts.append(number)
        return 0

    cdef int resolve(self, bint learning) except -1:
        cdef Py_ssize_t i, row, place, length = len(self.words)
        cdef double amount
        if length > self.rows.shape[0]:
            self.rows, self.repeats = np.zeros(2 * length, np.intp), np.zeros(2 * length)
        if self.counts.rows + length > self.places.shape[0]:
            self.places = np.zeros(2 * (self.counts.rows + length), np.intp)
        self.size, self.all_known = 0, True
        for i in range(length):
            if learning:
                row = self.vocabulary.place(self.words[i], self.counts)
            else:
                row = self.vocabulary.find(self.words[i])
            if row < 0:
                self.all_known = False
                continue
            amount = 1 if self.binary or self.amounts is None else self.amounts[i]
            place = self.places[row]
            if place >= self.size or self.rows[place] != row:
                self.places[row] = self.size
                self.rows[self.size], self.repeats[self.size] = row, amount
                self.size += 1
            elif not self.binary:
                self.repeats[place] += amount
        return 0

    cdef void score_word(self, Scores scores, Py_ssize_t row, double repeats) noexcept:
        pass

    cdef bint score(self, Scores scores) except -1:
        cdef Py_ssize_t i
        self.resolve(False)
        for i in range(self.size):
            self.score_word(scores, self.rows[i], self.repeats[i])
        return self.size > 0

    cdef object title(self, word):
        """How an explanation names a word."""
        if type(word) is tuple and not word:
            word = "(other words)"
        return word if self.name is None else f"{self.name}:{word}"

    cdef list parts(self, Scores scratch, Py_ssize_t winner, Py_ssize_t rival):
        cdef Py_ssize_t i
        points = []
        self.resolve(False)
        for i in range(self.size):
            scratch.clear()
            self.score_word(scratch, self.rows[i], self.repeats[i])
            word = self.vocabulary.keys[self.rows[i]]
            points.append((self.title(word), scratch.points(winner, rival)))
        return points

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        self.resolve(True)
        return self.change(c, w)

    cdef int change(self, Py_ssize_t c, double w) except -1:
        """Add the resolved message, or take it back if w is negative."""
        cdef Py_ssize_t i
        cdef double length = 0
        for i in range(self.size):
            shift(self.counts, self.rows[i], c, w * self.repeats[i])
            length += self.repeats[i]
        shift(self.totals, MESSAGES, c, w)
        shift(self.totals, WORDS, c, w * length)
        return 0

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t i
        self.resolve(False)
        for i in range(self.size):
            if not self.counts.holds(self.rows[i], c, w * self.repeats[i]):
                return False
        return self.all_known and self.totals.holds(MESSAGES, c, w)

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t i
        self.change(c, -w)
        for i in range(self.size):
            if self.counts.total(self.rows[i]) == 0:
                self.vocabulary.release(self.rows[i])
        return 0

    cdef bint is_empty(self) except -1:
        return self.totals.total(MESSAGES) == 0

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        cdef Text other = <Text>feature
        self.totals.absorb_row(MESSAGES, other.totals, MESSAGES, classes, factor)
        self.totals.absorb_row(WORDS, other.totals, WORDS, classes, factor)
        for word, theirs in other.vocabulary.rows.items():
            row = self.vocabulary.place(one_word(self.context, word), self.counts)
            self.counts.absorb_row(row, other.counts, theirs, classes, factor)
        self.vocabulary.overflows += other.vocabulary.overflows
        return 0

    cdef int arrange(self, keep) except -1:
        self.totals.arrange(keep)
        return self.counts.arrange(keep)

    cdef dict export(self):
        tables = {"totals": self.totals.export(), "counts": self.counts.export()}
        return tables | self.vocabulary.export()

    cdef int restore(self, dict state) except -1:
        self.vocabulary.restore(state)
        self.totals.restore(state["totals"])
        self.counts.restore(state["counts"])
        return self.counts.extend(len(self.vocabulary.keys))

    cdef dict describe(self):
        tables = {"weights": self.totals.weights()[MESSAGES]} | self.counts.describe()
        return tables | self.vocabulary.export()

    cdef int64_t overflows(self) noexcept:
        return self.vocabulary.overflows


cdef inline int shift(Table table, Py_ssize_t row, Py_ssize_t c, double w) except -1:
    return table.count(row, c, w) if w >= 0 else table.remove(row, c, -w)
