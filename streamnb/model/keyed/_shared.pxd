from libc.stdint cimport int64_t, uint64_t

from streamnb.model._protocol cimport Learner

cdef enum:  # the kinds of clue, and what `shared` has for each class
    OF_NUMBER  # three lines: the mean in two parts, and the precision
    OF_VALUE   # its likelihood
    OF_BIN     # the likelihood of the bin that it falls in
    OF_TEXT    # nothing: its words follow
    OF_WORD    # its likelihood


cdef struct Clue:  # one value or word of the record held
    uint64_t feature  # a hash of its name
    int kind
    int row           # of a value or word, or -1 if it is new. For a bin: whether it holds one value
    double x          # the number; how often the word occurs; the text's length
    double low, high  # the bin. For a text, `low` is the usual length
    const double* shared  # NULL if it is no evidence


cdef class KeyPrior:
    """A model, opened up so that it can be each key's prior. Use it within its `learner`."""

    cdef Learner learner
    cdef bint naive  # its posterior is the product of the clues' likelihoods
    # After `gather`.
    cdef Clue* clues
    cdef Py_ssize_t size, width  # how many clues; the length of a line
    cdef bint complete           # no row is still to be given out
    # After `gather` for scoring.
    cdef const double* joint    # ln P(class, record), but for a constant
    cdef const double* weights  # of the classes, or NULL if the user has fixed the priors
    # Forgetting: see DecayClock. They are up to date after `gather` and `stored`.
    cdef int64_t epoch
    cdef double worth

    # As the learner's, but always in the order of the clues' lines.
    cdef list labels(self)
    cdef const double* score(self) except? NULL
    cdef int gather(self, bint scoring) except -1
    # What an event that has been learned counts for, in this epoch's units.
    cdef double stored(self, double w, double t) noexcept
    # The factor from an epoch's units to this one's.
    cdef double conversion(self, int64_t epoch) noexcept
    # Append (name, log odds) for each feature or word, and give the prior's log odds.
    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1
    # The name that `reasons` gives each clue.
    cdef list titles(self)
