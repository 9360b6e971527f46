# A file, or a partition: the batches that have been read from it and not yet used up.

cimport cython
from libc.stdint cimport int64_t

from streamnb.engine._rule cimport Rule, SideInput
from streamnb.engine._stages cimport Purpose
from streamnb.records._events cimport Event, Events


@cython.final
cdef class Lane:
    cdef readonly str name
    cdef Purpose purpose
    cdef str side  # the name of the rule's side input that it feeds, or None
    cdef public bint awaited  # it has more to read, so while it is starved no other lane may go on
    cdef bint is_file
    cdef readonly Py_ssize_t size, bytes
    cdef object batches  # of (events, places, stamps or None, original, bytes)
    # Of the first batch.
    cdef Events events
    cdef const int64_t[::1] places
    cdef const double[::1] stamps
    cdef bint stamped
    cdef Py_ssize_t row
    # The next record, once it has been split.
    cdef Event head, spare
    cdef bint ready, checked
    cdef bint early  # it is a side input's row that need not wait for its time
    cdef bint short  # it cannot be judged without more of the records that follow it
    # What the records so far have shown. It is stored.
    cdef double first, latest  # times
    cdef double disorder       # about how many of the last hundred records came far too late
    cdef int64_t last_place
    cdef bint eager    # its labels or rows are out of order, so they are all read now and held
    cdef bint crowded  # a key of its side input holds so many rows that the rest wait for their time
    cdef double frontier  # up to this time, its records may have come from another source before
    cdef int repeating    # whether the last that could be told did; -1 if there was none

    cdef int open(self) except -1
    cdef int step(self) except -1
    cdef bint split(self, Rule rule, Events events, Py_ssize_t row, Event event, double stamp) except -1
    # Split the record that is so many after the head into `spare`. False if it cannot be.
    cdef bint peek(self, Rule rule, Py_ssize_t offset) except -1
    # Look at the head's time beside those around it. It may change that time, or set `short`.
    cdef int screen(self, Rule rule, double slack) except -1
    # Give the head to its side input.
    cdef int feed(self, Rule rule, double now, double slack) except -1
    # A record of this time has been taken.
    cdef void note(self, double t, double slack) noexcept
    cdef inline bint is_far_behind(self, double t, double slack) noexcept
    cdef bint goes_back(self, Rule rule) except -1
    cdef bint is_sorted(self, Rule rule, double slack) except -1
    cdef int screen_jump(self, Rule rule) except -1
