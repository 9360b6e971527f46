"""The kinds of feature whose value is a bag of words."""

cimport cython
from libc.math cimport fmax, isnan, log
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport ModelContext, bad_value, read_amount
from streamnb.model.core._counts cimport CountTable, Scores, covers, less
from streamnb.model.likelihoods._categorical cimport Vocabulary, one_word, tokens
from streamnb.model.likelihoods._feature cimport Feature

from collections.abc import Mapping

import numpy as np

from streamnb.errors import EventError, shown
from streamnb.model.limits import MAX_WORDS
from streamnb.records import spelling
from streamnb.records.limits import LARGEST_WEIGHT


# The base of the kinds whose value is a bag of words.


cdef class TextFeature(Feature):
    def __init__(self, ModelContext context, name, str kind):
        Feature.__init__(self, context, name, kind)
        self.totals, self.counts = CountTable(context, 2), CountTable(context, 0)
        title = "(word counts)" if name is None else name
        self.vocabulary = Vocabulary(title, MAX_WORDS, self.counts)
        self.rows, self.repeats = np.zeros(0, np.intp), np.zeros(0)
        self.places = np.zeros(0, np.intp)

    cdef bint read(self, value) except -1:
        if isinstance(value, str):
            self.words, self.amounts = tokens(self.context, str.__str__(value)), None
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
        cdef TextFeature other = <TextFeature>feature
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


cdef inline int shift(CountTable table, Py_ssize_t row, Py_ssize_t c, double w) except -1:
    return table.count(row, c, w) if w >= 0 else table.remove(row, c, -w)


# Words drawn one by one from each class's distribution, and Rennie's complement of that.


@cython.final
cdef class Multinomial(TextFeature):
    cdef void score_word(self, Scores scores, Py_ssize_t row, double repeats) noexcept:
        cdef Py_ssize_t c, vocabulary = len(self.vocabulary.rows)
        cdef double alpha = self.context.smoothing(vocabulary), count, words
        cdef const double* counts = self.counts.stored(row)
        cdef double worth = self.counts.worth(row)
        for c in range(self.context.classes):
            if self.totals.weight(MESSAGES, c) > 0:
                count, words = counts[c] * worth, self.totals.weight(WORDS, c)
            else:
                count, words = self.counts.total(row), self.totals.total(WORDS)
            scores.times_power(c, frequency(count, words, alpha, vocabulary), repeats)


@cython.final
cdef class Complement(TextFeature):
    cdef void score_word(self, Scores scores, Py_ssize_t row, double repeats) noexcept:
        cdef Py_ssize_t c, vocabulary = len(self.vocabulary.rows)
        cdef double alpha = self.context.smoothing(vocabulary), elsewhere
        cdef double count = self.counts.total(row), words = self.totals.total(WORDS)
        cdef const double* counts = self.counts.stored(row)
        cdef double worth = self.counts.worth(row)
        for c in range(self.context.classes):
            elsewhere = frequency(
                count - counts[c] * worth, words - self.totals.weight(WORDS, c),
                alpha, vocabulary,
            )
            # Without smoothing a word of this class alone would score infinity.
            scores.times_power(c, 1 / fmax(elsewhere, 1e-300), repeats)


# Each word of the vocabulary is present in a message, or absent from it.
#
# The absent words need the sum of ln(1 - count / (n + alpha)) over the whole vocabulary, and every
# term changes with n. For a rare word, ln(1 - u) = -(u + u^2/2 + u^3/3 + ...) converges fast, so a
# few running sums of powers stand for all rare words. Common words are taken one by one: there can
# be at most 1 / DEMOTE of them for each word of an average message.

# Shares of the class's messages that have the word.
cdef double PROMOTE = 1 / 8.0, DEMOTE = 1 / 12.0, REBUILD = 1 / 6.0


@cython.final
cdef class AbsentWords:
    """The sums for one class, or for all of them together."""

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
cdef class Bernoulli(TextFeature):
    def __init__(self, ModelContext context, name, str kind):
        TextFeature.__init__(self, context, name, kind)
        self.binary = True
        self.absences = [AbsentWords() for _ in range(context.width + 1)]

    cdef inline AbsentWords absence(self, Py_ssize_t c):
        return <AbsentWords>self.absences[c if c >= 0 else len(self.absences) - 1]

    cdef inline double messages(self, Py_ssize_t c) noexcept:
        return self.totals.weight(MESSAGES, c) if c >= 0 else self.totals.total(MESSAGES)

    cdef inline double having(self, Py_ssize_t row, Py_ssize_t c) noexcept:
        return self.counts.weight(row, c) if c >= 0 else self.counts.total(row)

    cdef inline Py_ssize_t standing_for(self, Py_ssize_t c) noexcept:
        return c if self.messages(c) > 0 else EVERY_CLASS

    cdef int change(self, Py_ssize_t c, double w) except -1:
        cdef double own = self.withdraw(c), overall = self.withdraw(EVERY_CLASS)
        TextFeature.change(self, c, w)
        self.reinstate(c, own)
        return self.reinstate(EVERY_CLASS, overall)

    cdef double withdraw(self, Py_ssize_t c) except -1:
        """Take the message's words out of the sums, and give the weight that they are shares of."""
        cdef AbsentWords absence = self.absence(c)
        cdef double n = self.messages(c)
        cdef Py_ssize_t i
        if n > 0:
            for i in range(self.size):
                absence.leave(self.rows[i], self.having(self.rows[i], c) / n)
        return n

    cdef int reinstate(self, Py_ssize_t c, double before) except -1:
        cdef AbsentWords absence = self.absence(c)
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
        cdef AbsentWords absence = self.absence(c)
        cdef double n = self.messages(c)
        cdef Py_ssize_t row
        absence.__init__()
        if n > 0:
            for row in range(self.counts.rows):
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
        cdef AbsentWords absence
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
        TextFeature.score(self, scores)
        self.score_absent(scores)
        return True

    cdef list parts(self, Scores scratch, Py_ssize_t winner, Py_ssize_t rival):
        points = TextFeature.parts(self, scratch, winner, rival)
        scratch.clear()
        self.score_absent(scratch)
        points.append((self.title("(absent words)"), scratch.points(winner, rival)))
        return points

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        """Also refuse to leave a word in more messages than there are."""
        cdef Py_ssize_t row, i
        if not TextFeature.can_unlearn(self, c, w):
            return False
        cdef double n = self.messages(c), amount = w * self.context.clock.worth
        cdef bint rare_too = n - amount < REBUILD * n
        rows = range(self.counts.rows) if rare_too else self.absence(c).common
        for row in rows:
            i = self.places[row]
            if i >= self.size or self.rows[i] != row:
                if not covers(n, self.having(row, c) + amount):
                    return False
        return True

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        cdef Py_ssize_t c, row
        TextFeature.absorb(self, feature, classes, factor)
        for row in range(self.counts.rows):  # several of their words may have gone into one of ours
            for c in range(self.context.classes):
                if not covers(self.messages(c), self.having(row, c)):
                    self.counts.touch(row)
                    self.counts.put(row, c, self.messages(c) / self.context.clock.worth)
        return self.rebuild_all()

    cdef int rebuild_all(self) except -1:
        cdef Py_ssize_t c
        for c in range(EVERY_CLASS, self.context.classes):
            self.rebuild(c)
        return 0

    cdef int arrange(self, keep) except -1:
        self.absences = [
            *[self.absences[c] for c in keep],
            *[AbsentWords() for _ in range(self.context.width - len(keep))],
            self.absence(EVERY_CLASS),
        ]
        return TextFeature.arrange(self, keep)

    cdef dict export(self):
        sums = [self.absence(c).export() for c in [*range(self.context.classes), EVERY_CLASS]]
        return TextFeature.export(self) | {"absences": sums}

    cdef int restore(self, dict state) except -1:
        TextFeature.restore(self, state)
        self.absences = [AbsentWords(*sums) for sums in state["absences"]]
        return self.arrange(range(self.context.classes))
