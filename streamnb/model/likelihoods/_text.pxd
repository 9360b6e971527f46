cimport cython

from streamnb.model.core._counts cimport CountTable, Scores
from streamnb.model.likelihoods._categorical cimport Vocabulary
from streamnb.model.likelihoods._feature cimport Feature

cdef enum:
    # The rows of TextFeature.totals.
    MESSAGES
    WORDS

cdef enum:
    TERMS = 16  # the first term left out is below 4e-15, at a share of REBUILD
    EVERY_CLASS = -1


cdef inline double frequency(
    double count, double words, double alpha, Py_ssize_t vocabulary
) noexcept:
    cdef double total = words + alpha * vocabulary
    return (count + alpha) / total if total > 0 else 1.0 / vocabulary


cdef class TextFeature(Feature):
    cdef Vocabulary vocabulary
    cdef CountTable totals, counts
    cdef bint binary  # a word counts once per message
    # The message held: its words, and how often each occurs (None if once per entry).
    cdef list words, amounts
    # The same after `resolve`: `size` distinct rows with their amounts.
    cdef Py_ssize_t size
    cdef bint all_known
    cdef Py_ssize_t[::1] rows
    cdef double[::1] repeats
    cdef Py_ssize_t[::1] places  # where a row is in `rows`; valid only if `rows` agrees

    cdef object token(self, word)
    cdef void begin(self) noexcept
    cdef int include_word(self, word, amount) except -1
    cdef int resolve(self, bint learning) except -1
    cdef void score_word(self, Scores scores, Py_ssize_t row, double repeats) noexcept
    cdef object title(self, word)
    cdef int change(self, Py_ssize_t c, double w) except -1


@cython.final
cdef class Multinomial(TextFeature):
    pass


@cython.final
cdef class Complement(TextFeature):
    pass


@cython.final
cdef class AbsentWords:
    cdef double[TERMS] powers  # the sum of (count / n)^(k + 1) over the rare words
    cdef double largest        # no rare word's share is above this
    cdef dict common           # rows, as an ordered set

    cdef list export(self)
    cdef void rescale(self, double ratio) noexcept
    cdef inline void tally(self, double share, double sign) noexcept
    cdef inline int enter(self, Py_ssize_t row, double share) except -1
    cdef inline int leave(self, Py_ssize_t row, double share) except -1


@cython.final
cdef class Bernoulli(TextFeature):
    cdef list absences  # by class, and last the one for all classes

    cdef inline AbsentWords absence(self, Py_ssize_t c)
    cdef inline double messages(self, Py_ssize_t c) noexcept
    cdef inline double having(self, Py_ssize_t row, Py_ssize_t c) noexcept
    cdef inline Py_ssize_t standing_for(self, Py_ssize_t c) noexcept
    cdef double withdraw(self, Py_ssize_t c) except -1
    cdef int reinstate(self, Py_ssize_t c, double before) except -1
    cdef int rebuild(self, Py_ssize_t c) except -1
    cdef int rebuild_all(self) except -1
    cdef int score_absent(self, Scores scores) except -1
