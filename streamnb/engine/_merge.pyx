"""Takes the lanes' records in the order of their times. timeline.py keeps the lanes filled."""

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t

from streamnb.engine._clock cimport RECORDS, SKIPPED, trusts
from streamnb.engine._predictions cimport Predictions
from streamnb.engine._rule cimport Rule, purpose_named
from streamnb.engine._stages cimport LABELLING, SCORING, Arrival, Purpose
from streamnb.records._events cimport Event, Events

from collections import deque

from ..errors import EventError, RunError
from ..records.times import AmbiguousTime

cdef enum:
    LOOKAHEAD = 2  # records: the store fetches from memory in two steps, one for each


@cython.final
cdef class Lane:
    """A file, or a partition: the batches that have been read from it and not yet used up."""

    cdef readonly str name
    cdef Purpose purpose
    cdef public bint awaited  # while it is empty, no other lane may go on
    cdef bint timed  # its latest record, if any, had a time
    cdef readonly Py_ssize_t size, bytes
    cdef object batches  # of (events, places, stamps or None, original, bytes)
    # Of the first batch.
    cdef Events events
    cdef const int64_t[::1] places
    cdef const double[::1] stamps
    cdef bint stamped
    cdef Py_ssize_t row
    # The next record, once it has been split.
    cdef Event head
    cdef bint ready, checked

    def __init__(self, str name, str purpose):
        self.name, self.purpose = name, purpose_named(purpose)
        self.batches, self.head, self.timed = deque(), Event(), True

    def add(self, Events events not None, places, stamps, original):
        if len(places) != len(events) or (stamps is not None and len(stamps) != len(events)):
            raise ValueError(f"{self.name}: a batch must have a place and a time for each record")
        if len(events):
            self.batches.append((events, places, stamps, original, held := events.bytes))
            self.size, self.bytes = self.size + len(events), self.bytes + held
            if len(self.batches) == 1:
                self.open()

    cdef int open(self) except -1:
        self.events, self.places, stamps = self.batches[0][:3]
        self.row, self.stamped = 0, stamps is not None
        if self.stamped:
            self.stamps = stamps
        return 0

    cdef inline int step(self) except -1:
        self.row, self.size, self.ready, self.checked = self.row + 1, self.size - 1, False, False
        if self.row == <Py_ssize_t>self.events.spans.size():
            self.bytes -= self.batches.popleft()[4]
            if self.size:
                self.open()
        return 0

    @property
    def starved(self):
        """The merge waits for more of it."""
        return self.awaited and not self.size

    @property
    def place(self):
        """Of the next record."""
        return self.places[self.row]


@cython.final
cdef class Merge:
    cdef Rule rule
    cdef public list lanes  # in the order in which they win ties
    # Without times, nothing says when a label came, so labels are taken in step with the records.
    cdef public bint label_next

    def __init__(self, Rule rule):
        self.rule, self.lanes = rule, []

    def use(self, Rule rule):
        """Go on under another rule."""
        self.rule = rule
        for lane in self.lanes:
            (<Lane>lane).ready = False

    cdef int refuse(self, Lane lane, error) except -1:
        original = lane.batches[0][3](lane.row)
        self.rule.stages.refuse(lane.name, lane.places[lane.row], error, original)
        return self.consume(lane)

    cdef inline int consume(self, Lane lane) except -1:
        self.rule.counts.of[RECORDS] += 1
        return lane.step()

    cdef int prepare(self, Lane lane) except -1:
        """Split the lane's next record, after passing any that cannot be."""
        while lane.size and not lane.ready:
            try:
                if not self.rule.split(
                    lane.events, lane.row, lane.head, lane.purpose, lane.stamps[lane.row] if lane.stamped else NAN
                ):
                    self.rule.counts.of[SKIPPED] += 1
                    self.consume(lane)
                    continue
                lane.ready, lane.timed = True, not isnan(lane.head.t)
                self.rule.expect(lane.events, lane.row + LOOKAHEAD)
            except EventError as error:
                if not self.rule.clock.timed and isinstance(error, AmbiguousTime):
                    raise RunError(f"{lane.name}:{lane.place}: {error}") from None
                self.refuse(lane, error)
        return 0

    cdef inline double turn_of(self, Lane lane) noexcept:
        """A record without a time to go by is taken at once."""
        if lane.purpose == SCORING:
            return -1e300
        if trusts(self.rule.clock, lane.head.t):
            return lane.head.t
        return -INFINITY if lane.purpose == LABELLING and self.label_next else -1e300

    cdef Lane choose(self):
        """The lane whose turn it is, or None if that is not known yet."""
        cdef Lane lane, best = None
        cdef double turn, earliest = INFINITY
        for lane in self.lanes:
            if not lane.ready:
                if lane.size:
                    self.prepare(lane)
                if not lane.size:
                    if lane.awaited:
                        return None
                    continue
            turn = self.turn_of(lane)
            if turn < earliest:
                best, earliest = lane, turn
        return best

    cdef bint weed(self, Lane chosen) except -1:
        """Refuse a bad record that is waiting for its turn. Its time may be the very fault, and
        would keep the records behind it waiting too. True if there was one."""
        cdef Lane lane
        for lane in self.lanes:
            if lane.ready and not lane.checked and lane is not chosen and lane.purpose != SCORING:
                lane.checked = True
                try:
                    if lane.timed:
                        self.rule.check(lane.head, lane.purpose)
                except EventError as error:
                    self.refuse(lane, error)
                    return True
        return False

    def run(self, Py_ssize_t budget, Predictions out):
        """Take about so many records and timers. Gives whether any were taken."""
        cdef Arrival arrival = Arrival()
        cdef Lane lane
        cdef Py_ssize_t allowed = budget
        cdef int64_t before = self.rule.counts.of[RECORDS]
        self.rule.stages.out, arrival.reasons = out, self.rule.settings.explain
        while budget > 0:
            lane = self.choose()
            if lane is None:
                break
            if len(self.lanes) > 1 and self.weed(lane):
                break
            arrival.purpose, arrival.lane, arrival.place = lane.purpose, lane.name, lane.places[lane.row]
            try:
                if not self.rule.take(lane.head, arrival, &budget):
                    break
            except EventError as error:
                self.refuse(lane, error)
            else:
                self.consume(lane)
            budget -= 1
            self.label_next = lane.purpose != LABELLING
            if not lane.size and lane.awaited:
                break
        return budget < allowed or self.rule.counts.of[RECORDS] > before
