# Each word of the vocabulary is present in a message, or absent from it.
#
# The absent words need the sum of ln(1 - count / (n + alpha)) over the whole vocabulary, and every
# term changes with n. For a rare word, ln(1 - u) = -(u + u^2/2 + u^3/3 + ...) converges fast, so a
# few running sums of powers stand for all rare words. Common words are taken one by one: there can
# be at most 1 / DEMOTE of them for each word of an average message.

cdef enum:
    TERMS = 16  # the first term left out is below 4e-15, at a share of REBUILD
    EVERY_CLASS = -1

# Shares of the class's messages that have the word.
cdef double PROMOTE = 1 / 8.0, DEMOTE = 1 / 12.0, REBUILD = 1 / 6.0


@cython.final
cdef class Absence:
    """The sums for one class, or for all of them together."""

    cdef double[TERMS] powers  # the sum of (count / n)^(k + 1) over the rare words
    cdef double largest        # no rare word's share is above this
    cdef dict common           # rows, as an ordered set

    def __init__(self, powers=(0,) * TERMS, double largest=0, common=()):
        self.powers, self.largest, self.common = list(powers), largest, dict.fromkeys(common)

    cdef list export(self):
        return [list(self.powers), self.largest, list(self.common)]

    cdef void rescale(self, double ratio) noexcept:
        cdef double power = 1
        cdef Py_ssize_t k
        for k in range(TERMS):
            power *= ratio
            self.powers[k] *= power
        self.largest *= ratio

    cdef inline void tally(self, double share, double sign) noexcept:
        cdef Py_ssize_t k
        self.largest = fmax(self.largest, share)
        for k in range(TERMS):
            sign *= share
            self.powers[k] += sign

    cdef inline int enter(self, Py_ssize_t row, double share) except -1:
        if share > PROMOTE:
            self.common[row] = None
        else:
            self.tally(share, 1)
        return 0

    cdef inline int leave(self, Py_ssize_t row, double share) except -1:
        if share > DEMOTE / 2 and row in self.common:
            del self.common[row]
        else:
            self.tally(share, -1)
        return 0


@cython.final
cdef class Bernoulli(Text):
    cdef list absences  # by class, and last the one for all classes

    def __init__(self, Context context, name, str kind):
        Text.__init__(self, context, name, kind)
        self.binary = True
        self.absences = [Absence() for _ in range(context.width + 1)]

    cdef inline Absence absence(self, Py_ssize_t c):
        return <Absence>self.absences[c if c >= 0 else len(self.absences) - 1]

    cdef inline double messages(self, Py_ssize_t c) noexcept:
        return self.totals.weight(MESSAGES, c) if c >= 0 else self.totals.total(MESSAGES)

    cdef inline double having(self, Py_ssize_t row, Py_ssize_t c) noexcept:
        return self.counts.weight(row, c) if c >= 0 else self.counts.total(row)

    cdef inline Py_ssize_t standing_for(self, Py_ssize_t c) noexcept:
        return c if self.messages(c) > 0 else EVERY_CLASS

    cdef int change(self, Py_ssize_t c, double w) except -1:
        cdef double own = self.withdraw(c), overall = self.withdraw(EVERY_CLASS)
        Text.change(self, c, w)
        self.reinstate(c, own)
        return self.reinstate(EVERY_CLASS, overall)

    cdef double withdraw(self, Py_ssize_t c) except -1:
        """Take the message's words out of the sums, and give the weight that they are shares of."""
        cdef Absence absence = self.absence(c)
        cdef double n = self.messages(c)
        cdef Py_ssize_t i
        for i in range(self.size if n > 0 else 0):
            absence.leave(self.rows[i], self.having(self.rows[i], c) / n)
        return n

    cdef int reinstate(self, Py_ssize_t c, double before) except -1:
        cdef Absence absence = self.absence(c)
        cdef double n = self.messages(c)
        cdef Py_ssize_t i, row
        if n < before and (n == 0 or absence.largest * before / n > REBUILD or before > 2 * n):
            return self.rebuild(c)  # only unlearning makes a rare word common unnoticed
        if n == 0:
            return 0
        absence.rescale(before / n)
        for row in [row for row in absence.common if self.having(row, c) < DEMOTE * n]:
            del absence.common[row]
            absence.tally(self.having(row, c) / n, 1)
        for i in range(self.size):
            absence.enter(self.rows[i], self.having(self.rows[i], c) / n)
        return 0

    cdef int rebuild(self, Py_ssize_t c) except -1:
        cdef Absence absence = self.absence(c)
        cdef double n = self.messages(c)
        cdef Py_ssize_t row
        absence.__init__()
        for row in range(self.counts.rows if n > 0 else 0):
            absence.enter(row, self.having(row, c) / n)
        return 0

    cdef void score_word(self, Scores scores, Py_ssize_t row, double repeats) noexcept:
        cdef double alpha = self.context.smoothing(2)
        cdef Py_ssize_t c, source
        for c in range(self.context.classes):
            source = self.standing_for(c)
            scores.times(c, frequency(self.having(row, source), self.messages(source), alpha, 2))

    cdef int score_absent(self, Scores scores) except -1:
        """Multiply in 1 - p for each word that the resolved message lacks."""
        cdef double alpha = self.context.smoothing(2), n, ceiling, ratio, series, share
        cdef Py_ssize_t c, source, k, i, row
        cdef Absence absence
        for c in range(self.context.classes):
            source = self.standing_for(c)
            absence, n = self.absence(source), self.messages(source)
            if n == 0:
                continue
            # 1 - p = (n + alpha) / (n + 2 alpha) * (1 - count / (n + alpha))
            ceiling = n + alpha
            ratio, series = n / ceiling, 0
            for k in range(TERMS, 0, -1):
                series = (series + absence.powers[k - 1] / k) * ratio
            scores.logs[c] += (
                (len(self.vocabulary.rows) - self.size) * log(ceiling / (ceiling + alpha)) - series
            )
            for row in absence.common:
                i = self.places[row]
                if i >= self.size or self.rows[i] != row:
                    scores.times(c, less(ceiling, self.having(row, source)) / ceiling
                                 if alpha == 0 else 1 - self.having(row, source) / ceiling)
            for i in range(self.size):  # the series took in the rare words that are present
                share = self.having(self.rows[i], source) / n
                if share <= DEMOTE / 2 or self.rows[i] not in absence.common:
                    scores.times(c, 1 / (1 - share * ratio))
        return 0

    cdef bint score(self, Scores scores) except -1:
        Text.score(self, scores)
        self.score_absent(scores)
        return True

    cdef list parts(self, Scores scratch, Py_ssize_t winner, Py_ssize_t rival):
        points = Text.parts(self, scratch, winner, rival)
        scratch.clear()
        self.score_absent(scratch)
        points.append((self.title("(absent words)"), scratch.points(winner, rival)))
        return points

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        """Also refuse to leave a word in more messages than there are."""
        cdef Py_ssize_t row, i
        if not Text.can_unlearn(self, c, w):
            return False
        cdef double n = self.messages(c), amount = w * self.context.clock.worth
        cdef bint rare_too = n - amount < REBUILD * n
        for row in range(self.counts.rows) if rare_too else self.absence(c).common:
            i = self.places[row]
            if i >= self.size or self.rows[i] != row:
                if not covers(n, self.having(row, c) + amount):
                    return False
        return True

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        cdef Py_ssize_t c, row
        Text.absorb(self, feature, classes, factor)
        for row in range(self.counts.rows):  # several of their words may have gone into one of ours
            for c in range(self.context.classes):
                if not covers(self.messages(c), self.having(row, c)):
                    self.counts.touch(row)
                    self.counts.put(row, c, self.messages(c) / self.context.clock.worth)
        for c in range(EVERY_CLASS, self.context.classes):
            self.rebuild(c)
        return 0

    cdef int arrange(self, keep) except -1:
        self.absences = [
            *[self.absences[c] for c in keep],
            *[Absence() for _ in range(self.context.width - len(keep))],
            self.absence(EVERY_CLASS),
        ]
        return Text.arrange(self, keep)

    cdef dict export(self):
        sums = [self.absence(c).export() for c in [*range(self.context.classes), EVERY_CLASS]]
        return Text.export(self) | {"absences": sums}

    cdef int restore(self, dict state) except -1:
        Text.restore(self, state)
        self.absences = [Absence(*sums) for sums in state["absences"]]
        return self.arrange(range(self.context.classes))
