# Words drawn one by one from each class's distribution, and Rennie's complement of that.


@cython.final
cdef class Multinomial(Text):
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
cdef class Complement(Text):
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


cdef inline double frequency(
    double count, double words, double alpha, Py_ssize_t vocabulary
) noexcept:
    cdef double total = words + alpha * vocabulary
    return (count + alpha) / total if total > 0 else 1.0 / vocabulary
