# The labels stage. Each method changes nothing if it raises EventError.

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from streamnb.labels._schedule cimport Schedule
from streamnb.labels._stores cimport WaitingRecords
from streamnb.labels._waiting cimport WaitingRecord
from streamnb.records._events cimport Event
from streamnb.state._names cimport ByteWriter
from streamnb.state._store cimport Entry

cdef enum:  # what it counts
    TAUGHT, WEIGHTLESS, REPEATED, RELABELLED, DEFAULTED_RECORDS, AFTER_DEFAULT, WITHDRAWN, NO_OUTCOME
    UNDATED_LABELS, SKIPPED_LABELS
    EXPIRED  # plus the stage
    LABEL_COUNTS = EXPIRED + 3


cdef class LabelListener:
    # Raise EventError if this label could not be learned.
    cdef int check_label(self, str label) except -1
    # Of the record that was scored last. False if they are not known yet, and it has only made room for them.
    cdef bint put_verdicts(self, ByteWriter* out) except -1
    # It is then told where that record and its awaited features lie, and fills in both by the end of `catch_up`.
    cdef void promise(self, Entry* entry, size_t awaited_at) noexcept
    cpdef catch_up(self)
    # Have the models that learned the record hold this label instead, or with None, none. With
    # `everyone`, the others learn it too. It sets the record's `taught` and `pupils`.
    cdef int teach(self, WaitingRecord record, str label, bint everyone) except -1
    # The record's label is known: history's turn. `old` is the one that it corrects, or None.
    cdef int known(self, WaitingRecord record, str label, str old, double old_time, double now) except -1
    # It is settled: from now on, counting it favours no class.
    cdef int settled(self, WaitingRecord record, str old, double now) except -1
    # The record that was scored last has a decision, and begins to wait for its label.
    cdef int review(self, WaitingRecord record) except -1
    # A timer has met with an error. `original` is the key and the value of the dead letter.
    cdef int refuse(self, str lane, int64_t place, error, original) except -1


@cython.final
cdef class LabelJoin:
    cdef WaitingRecords records
    cdef Schedule schedule
    cdef LabelListener listener
    cdef object settings
    cdef WaitingRecord fresh
    cdef double wait, delay
    cdef str default, withdrawal
    cdef frozenset no_outcome
    cdef bint relabel, draining
    cdef bint dated  # the label in hand should say when it became known, as it comes from the past
    cdef vector[double] skipped  # pairs of times, between which labels are not used
    cdef int64_t counts[LABEL_COUNTS]

    # The label, or None if it only withdraws its record.
    cdef str class_of(self, str label)
    # After `records.look` has found a learned id: raise if it would need its record for this label.
    cdef int check_correction(self, str label) except -1
    # Before a record is scored, and after `records.look`: work out its label, and when it may be used.
    cdef WaitingRecord begin(self, Event event, str lane, int64_t place, double now)
    # Whether the models may learn it as they score it.
    cdef bint is_prompt(self, WaitingRecord record) noexcept
    # After it has been scored.
    cdef int admit(self, WaitingRecord record) except -1
    # After `records.look`: a label for an id whose features have come in another record, or will.
    cdef int label(self, Event event, bint undated, str lane, int64_t place, double now) except -1
    # Fire the timers before this time, in order. Gives the time reached, which falls short only if
    # the budget ran out. Timers of one time are never parted.
    cdef double fire(self, double until, Py_ssize_t* budget) except? -1

    cdef bint skips(self, double now) noexcept
    cdef double usable_at(self, WaitingRecord record, double claimed, bint undated) noexcept
    cdef int apply(self, WaitingRecord label, int stage, double now) except -1
    cdef int arrive(self, WaitingRecord record, str label, double now) except -1
    cdef int correct(self, WaitingRecord record, str label, double now) except -1
    cdef int settle(self, WaitingRecord record, double now) except -1
    cdef double settle_time(self, WaitingRecord record, double now) except? -1
    cdef int guess(self, WaitingRecord record, double now) except -1
    cdef int end_wait(self, WaitingRecord record, double now) except -1
    cdef int ring(self, double now) except -1
    cdef int release_all(self, double now) except -1
    cdef int park(self, WaitingRecord record, double now) except -1
    cdef int store(self, WaitingRecord record, int store, double time) except -1
    cdef int refuse(self, WaitingRecord record, str label, error) except -1
