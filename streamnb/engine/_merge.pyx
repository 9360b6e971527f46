"""Takes the lanes' records in the order of their times. timeline.py keeps the lanes filled."""

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t

from streamnb._worker cimport Worker
from streamnb.engine._clock cimport OVERLAP, RECORDS, SKIPPED, trusts
from streamnb.engine._lanes cimport Lane
from streamnb.engine._overlap cimport Overlap
from streamnb.engine._predictions cimport Predictions
from streamnb.engine._rule cimport Rule
from streamnb.engine._stages cimport LABELLING, LEARNING, SCORING, Arrival

from ..errors import EventError, RunError
from ..features.table_columns import ColumnClash
from ..records.times import AmbiguousTime
from .wall import give_way

cdef enum:
    LOOKAHEAD = 2  # records: the store fetches from memory in two steps, one for each
    PAUSE_RECORDS = 64  # between two chances for other threads to take the GIL
    SIDE_SLACK = 3600  # seconds by which a sorted table or activity may be out of order


@cython.final
cdef class Merge:
    cdef Rule rule
    cdef Overlap overlap
    cdef double slack
    cdef int64_t consumed
    cdef public list lanes  # in the order in which they win ties
    # Without times, nothing says when a label came, so labels are taken in step with the records.
    cdef bint label_next

    def __init__(self, Rule rule, stored, double slack):
        self.rule, self.lanes, self.slack = rule, [], slack
        self.label_next = stored.get("label_next", False)
        self.overlap = Overlap(stored.get("overlap"), rule.clock.latest)

    def export(self):
        return {"label_next": self.label_next, "overlap": self.overlap.export()}

    def use(self, Rule rule):
        """Go on under another rule."""
        self.rule = rule
        for lane in self.lanes:
            (<Lane>lane).ready = False

    cdef int refuse(self, Lane lane, error) except -1:
        self.rule.stages.refuse(lane.name, lane.places[lane.row], error, lane.batches[0][3](lane.row))
        return self.consume(lane)

    cdef inline int consume(self, Lane lane) except -1:
        self.rule.counts.of[RECORDS] += lane.side is None
        self.consumed += 1
        return lane.step()

    cdef int prepare(self, Lane lane) except -1:
        """Split the lane's next record, after passing any that cannot be."""
        cdef Rule rule = self.rule
        cdef double stamp
        while lane.size and not lane.ready:
            try:
                stamp = lane.stamps[lane.row] if lane.stamped else NAN
                if not lane.split(rule, lane.events, lane.row, lane.head, stamp):
                    rule.counts.of[SKIPPED] += lane.side is None
                    self.consume(lane)
                    continue
                if lane.purpose != SCORING:
                    lane.screen(rule, self.slack if lane.side is None else SIDE_SLACK)
                if lane.short:
                    break
                lane.ready = True
                if lane.side is None:
                    rule.expect(lane.events, lane.row + LOOKAHEAD)
            except EventError as error:
                if not rule.clock.timed and isinstance(error, AmbiguousTime):
                    raise RunError(f"{lane.name}:{lane.place}: {error}") from None
                self.refuse(lane, error)
        return 0

    cdef inline double turn_of(self, Lane lane) noexcept:
        """A record without a time to go by is taken at once."""
        if lane.early:
            return -INFINITY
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
                self.prepare(lane)
            if not lane.ready:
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
            if lane.ready and not lane.checked and lane is not chosen and lane.purpose != SCORING and lane.side is None:
                lane.checked = True
                try:
                    if not isnan(lane.head.t):
                        self.rule.check(lane.head, lane.purpose)
                except EventError as error:
                    self.refuse(lane, error)
                    return True
        return False

    cdef int feed(self, Lane lane) except -1:
        """A side input's row leaves the clock alone, as no record may have reached its time."""
        cdef Lane other
        cdef double now = self.rule.clock.now
        if not lane.early:
            for other in self.lanes:
                if other.ready and other.side is None:
                    now = max(now, lane.head.t)
        try:
            return lane.feed(self.rule, now, SIDE_SLACK)
        except ColumnClash as error:
            if lane.is_file:
                raise RunError(f"{lane.name}: {error}") from None
            raise

    cdef inline bint take(self, Lane lane, Arrival arrival, Py_ssize_t* budget) except -1:
        """False if timers used up the budget first."""
        cdef Rule rule = self.rule
        cdef double t = lane.head.t
        cdef bint is_record = lane.purpose == LEARNING and rule.has_times and not lane.head.bare and t == t
        if is_record and t <= lane.frontier and self.overlap.repeats(lane, rule):
            rule.counts.of[OVERLAP] += 1
            return True
        if not rule.take(lane.head, arrival, budget):
            return False
        if is_record:
            self.overlap.remember(lane.head, rule.clock.latest)
        if trusts(rule.clock, t):
            lane.note(t, self.slack)
        return True

    def run(self, Py_ssize_t budget, Predictions out, Worker worker):
        """Take about so many records and timers. Gives whether any were taken. `worker` may be None."""
        self.rule.stages.out = out
        self.rule.stages.begin_turn(worker)
        try:
            took = self.take_turn(budget)
        finally:
            self.rule.stages.end_turn()
        if self.rule.labels is not None:
            self.rule.labels.records.unpin()
        return took

    cdef bint take_turn(self, Py_ssize_t budget) except -1:
        cdef Arrival arrival = Arrival()
        cdef Lane lane
        cdef Py_ssize_t allowed = budget
        cdef int64_t before = self.consumed
        arrival.reasons = self.rule.reasons
        while budget > 0:
            lane = self.choose()
            if lane is None or (len(self.lanes) > 1 and self.weed(lane)):
                break
            arrival.purpose, arrival.lane, arrival.place = lane.purpose, lane.name, lane.places[lane.row]
            try:
                if lane.side is not None:
                    self.feed(lane)
                elif not self.take(lane, arrival, &budget):
                    break
            except EventError as error:
                self.refuse(lane, error)
            else:
                self.consume(lane)
            budget -= 1
            if not self.consumed % PAUSE_RECORDS:
                give_way()
            if lane.side is None:
                self.label_next = lane.purpose != LABELLING
        return budget < allowed or self.consumed > before
