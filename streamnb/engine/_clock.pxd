# Event time, and what has become of the records. docs/guides/time.md gives the rules.

cimport cython
from libc.stdint cimport int64_t

cdef enum:  # what `Counts` counts
    RECORDS, SCORED, REJECTED, SKIPPED, LATE, AHEAD, STALE, FLAGGED, OVERLAP, COUNTS


@cython.final
cdef class Clock:
    cdef readonly double now     # every timer before this has fired
    cdef readonly double latest  # of the times accepted; `now` follows once nothing holds it back
    cdef readonly bint timed     # until a record has a time, `now` is the time of arrival
    cdef public double wall
    cdef public bint behind      # a lane has a backlog, so only the merge may move the clock
    cdef public bint cut_off     # a lane is unreachable, so nothing may
    cdef bint stamping           # a live record without a time is as old as its arrival

    # When a record of this time is handled.
    cdef double moment(self, double t, bint live) noexcept
    # How far such a record moves the clock.
    cdef double target(self, double t, bint live) noexcept


@cython.final
cdef class Counts:
    cdef int64_t of[COUNTS]
    cdef readonly object others  # a Counter, of what is counted elsewhere


cdef inline bint trusts(Clock clock, double t) noexcept:
    """A time further ahead of the wall clock is no time to go by, nor is NaN. Zones are off by less."""
    return t <= clock.wall + 86400
