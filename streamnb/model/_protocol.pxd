# What the engine needs of a model, record by record. tests/model/test_contract.py checks each one.
#
# The engine calls `acquire`, then `read`, then any of the methods that act on the record held, and
# last `release`, even after an error. A method that raises EventError has changed nothing.

from libc.stdint cimport int64_t, uint64_t

from streamnb.records._cells cimport Row


cdef struct Memo:  # what a model wants back with a late label. It is stored with the record
    const char* data
    Py_ssize_t size


cdef class Learner:
    cdef int acquire(self) except -1
    cdef void release(self) noexcept
    # Check a record and hold it. With `learning`, check that it could be learned.
    cdef int read(self, Row x, bint learning) except -1
    # Check that the label could be learned.
    cdef int check(self, label) except -1
    # As `read` and `check` together, but as if the records since the `first` had been learned.
    cdef int rehearse(self, Row x, label, bint first) except -1
    cdef int64_t events(self) noexcept
    # The list is replaced, never changed, when the classes change.
    cdef list labels(self)
    # A probability for each label, valid until the next call. NULL while there is no class.
    cdef const double* score(self) except? NULL
    # These two follow `score`.
    cdef Memo memo(self) except *
    cdef dict explain(self)
    # An empty memo means that the record has just been scored, or that there was no class then.
    cdef int learn(self, label, double w, double t, Memo memo) except -1
    cdef int unlearn(self, label, double w, double t) except -1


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


cdef class Shared:
    """A naive model, opened up so that it can be each key's prior. Use it within its `learner`."""

    cdef Learner learner
    # After `gather`.
    cdef Clue* clues
    cdef Py_ssize_t size, width  # how many clues; the length of a line
    cdef bint complete           # no row is still to be given out
    # After `gather` for scoring.
    cdef const double* joint    # ln P(class, record)
    cdef const double* weights  # of the classes, or NULL if the user has fixed the priors
    # Forgetting: see DecayClock. They are up to date after `gather` and `stored`.
    cdef int64_t epoch
    cdef double worth

    cdef int gather(self, bint scoring) except -1
    # What an event that has been learned counts for, in this epoch's units.
    cdef double stored(self, double w, double t) noexcept
    # The factor from an epoch's units to this one's.
    cdef double conversion(self, int64_t epoch) noexcept
    # Append (name, log odds) for each feature or word, and give the prior's log odds.
    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1
    # The name that `reasons` gives each clue.
    cdef list titles(self)
