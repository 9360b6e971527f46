# The waiting records and their timers. A key is in at most one of the stores.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.string cimport string

from streamnb.labels._waiting cimport FEATURES, UNKNOWN, WaitingRecord
from streamnb.records._events cimport Event
from streamnb.state._names cimport ByteWriter, NameTable
from streamnb.state._store cimport Entry, Store, value_in

cdef enum:  # the stores, in the order in which their timers win ties
    TIMED     # an entry's time is that of its timer
    SETTLING  # the same, for those that the schedule holds
    WAITING   # an entry's time is when its wait began
    STORES
    NOWHERE = -1

cdef enum:
    OWED = 64  # is added to an entry's stage, which is its first byte, until its verdicts are there


cdef inline void pay(Entry* entry, ByteWriter* verdicts) noexcept:
    """They take the place of those of the same size with which it ends."""
    memcpy(value_in(entry) + entry.size - verdicts.size(), verdicts.data(), verdicts.size())
    value_in(entry)[0] &= ~OWED


@cython.final
cdef class WaitingRecords:
    cdef list stores
    cdef PyObject* by_number[STORES]  # the same, to be used without counting references
    cdef double wait
    cdef NameTable names
    cdef Py_ssize_t owner  # the place of --per among the named cells, or -1
    cdef int64_t sizes[UNKNOWN]  # by stage
    cdef ByteWriter out
    cdef string text
    cdef object catch_up  # has all that is owed paid
    cdef set dropped_names, kept_names  # of the fields and lanes, in the last erasure
    # What `look` or `pop` gave last: the record, and where and as what it still lies.
    cdef WaitingRecord found
    cdef int found_in, found_as
    cdef double found_time
    # Of `next_timer`.
    cdef double last_times[STORES]
    cdef int next_store

    cdef int expect(self, const string& id) except -1
    # The stage of the event's id. `key` and `owner` of `found` are set even if that is UNKNOWN.
    cdef int look(self, Event event) except -1
    cdef int find(self) except -1

    cdef inline bint may_take_labels(self) noexcept:
        """False only if `look` can neither find a record without its label, nor refuse an id."""
        return self.sizes[FEATURES] > 0 or self.owner >= 0

    # Store `out` under the record's key, in place of what `look` found.
    cdef int put(self, WaitingRecord record, int store, double time) except -1
    # The entry that has just been put there lacks its verdicts. It stays where it is until `unpin`.
    cdef Entry* owe(self, int store) noexcept
    cdef int unpin(self) except -1
    cdef int mark_ambiguous(self, const string& id) except -1
    # The time of the earliest timer, if it is before this one; or else infinity.
    cdef double next_timer(self, double until) except? -1
    # Take its entry out, and give its stage. Unless it has only expired, it is then in `found`.
    cdef int pop(self) except -1
    # Take out any entry of SETTLING, whatever its time. False once there is none.
    cdef bint pop_settling(self) except -1
    # Whether that timer has the same time as the one that was popped last from its store.
    cdef bint is_tied(self, double time) noexcept
    # End a round of `pop`: all timers before this time have fired, or with NaN those that were popped.
    cdef int pass_time(self, double until) except -1
