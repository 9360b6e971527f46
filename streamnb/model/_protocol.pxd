# What the engine needs of a model, record by record. tests/model/test_contract.py checks each one.
#
# The engine calls `acquire`, then `read`, then any of the methods that act on the record held, and
# last `release`, even after an error. A method that raises EventError has changed nothing.

from libc.stdint cimport int64_t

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
    # With the memo that it was learned with, so that a head takes back the very inputs that it had.
    cdef int unlearn(self, label, double w, double t, Memo memo) except -1
