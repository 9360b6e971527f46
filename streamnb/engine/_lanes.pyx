"""A lane's buffer, and what it does about times that are out of place."""

cimport cython
from libc.math cimport INFINITY, NAN, isnan

from streamnb.engine._clock cimport AHEAD, trusts
from streamnb.engine._rule cimport purpose_named
from streamnb.engine._stages cimport ASKING, LABELLING

from collections import deque

from ..errors import EventError, RunError

cdef enum:
    WITNESSES = 64  # the records after a jump in time, which say whether it is real
    CROWD = 16      # a key's rows that are held ahead of their time

cdef double HOUR = 3600, DAY = 86400
cdef double FAR_AHEAD = 7 * DAY  # a record further ahead of its neighbours is refused
cdef double UNSORTED = 30        # the `disorder` that stops a run


@cython.final
cdef class Lane:
    def __init__(self, str name, str purpose, bint is_file, stored, double frontier):
        self.name, self.is_file, self.side = name, is_file, purpose if ":" in purpose else None
        self.purpose = ASKING if self.side else purpose_named(purpose)
        self.batches, self.head, self.spare = deque(), Event(), Event()
        self.first, self.latest, self.last_place = INFINITY, -INFINITY, -1
        self.frontier, self.repeating = frontier, -1
        if stored:
            self.first, self.latest, self.disorder, self.last_place, self.eager = stored[:5]
            self.frontier, self.repeating = stored[5:7]
            self.crowded = any(stored[7:])

    def export(self):
        shown = [self.first, self.latest, self.disorder, self.last_place, self.eager, self.frontier, self.repeating]
        return shown + [True] * self.crowded

    def add(self, Events events not None, places, stamps, original):
        if len(places) != len(events) or (stamps is not None and len(stamps) != len(events)):
            raise ValueError(f"{self.name}: a batch must have a place and a time for each record")
        if len(events):
            self.batches.append((events, places, stamps, original, held := events.bytes))
            self.size, self.bytes = self.size + len(events), self.bytes + held
            if len(self.batches) == 1:
                self.open()

    def begins_again(self, int64_t place):
        """Whether this place has been passed, so that the lane's name now stands for other records."""
        return place <= self.last_place and not self.size

    cdef int open(self) except -1:
        self.events, self.places, stamps = self.batches[0][:3]
        self.row, self.stamped = 0, stamps is not None
        if self.stamped:
            self.stamps = stamps
        return 0

    cdef int step(self) except -1:
        self.last_place = self.places[self.row]
        self.row, self.size, self.ready, self.checked = self.row + 1, self.size - 1, False, False
        if self.row == <Py_ssize_t>self.events.spans.size():
            self.bytes -= self.batches.popleft()[4]
            if self.size:
                self.open()
        return 0

    cdef bint split(self, Rule rule, Events events, Py_ssize_t row, Event event, double stamp) except -1:
        if self.side is None:
            return rule.split(events, row, event, self.purpose, stamp)
        return (<SideInput>rule.inputs[self.side]).split(events, row, event, stamp, self.is_file)

    cdef bint peek(self, Rule rule, Py_ssize_t offset) except -1:
        offset += self.row
        for events, _, stamps, _, _ in self.batches:
            if offset < len(events):
                try:
                    return self.split(rule, events, offset, self.spare, NAN if stamps is None else stamps[offset])
                except EventError:
                    return False
            offset -= len(events)
        return False

    cdef int screen(self, Rule rule, double slack) except -1:
        """`slack` is how late a record of a sorted file may be. It is 0 where order does not matter."""
        cdef Event head = self.head
        self.short, self.early = False, self.side is not None
        if not trusts(rule.clock, head.t) or head.t == -INFINITY or (self.early and not self.crowded):
            return 0
        if self.side is not None:  # one that is far ahead of the next must not hold that back
            self.short = self.size < 2 and self.awaited
            self.early = head.t > self.latest + HOUR and self.peek(rule, 1) and self.spare.t < head.t - HOUR
        elif self.purpose == LABELLING and self.is_file and not isnan(head.label_t):
            self.short = self.size < 2 and self.awaited and not self.eager
            self.eager = self.eager or self.goes_back(rule)
            if self.eager or head.t <= 0:  # 0 stands for no time
                head.t = NAN
                return 0
        elif head.t > max(self.latest, rule.clock.latest) + HOUR:
            self.screen_jump(rule)
        if self.short or not slack or not self.is_file:
            return 0
        if self.disorder >= UNSORTED and self.is_far_behind(head.t, slack):
            harm = "records were scored without its rows" if self.side else "labels would be used before their time"
            raise RunError(
                f"{self.name}:{self.place}: the file is not in time order, so {harm}: this record is "
                f"{(self.latest - head.t) / DAY:,.1f} days older than one before it. "
                f"Sort it by time{'' if self.side else ', or use `streamnb backtest`, which does'}"
            )
        return 0

    cdef bint goes_back(self, Rule rule) except -1:
        """By the next record, or at the lane's start by the next few."""
        cdef Py_ssize_t offset, witnesses = 2 if self.last_place >= 0 else WITNESSES
        cdef double t = self.head.t
        for offset in range(1, min(self.size, witnesses)):
            if self.peek(rule, offset):
                if self.spare.t < t:
                    return True
                t = self.spare.t
        return False

    cdef int feed(self, Rule rule, double now, double slack) except -1:
        """Rows are taken ahead of their time, which suits any order. Where that gets costly, as a key
        has many, those of a sorted lane wait."""
        cdef Py_ssize_t ahead = (<SideInput>rule.inputs[self.side]).operator.feed(self.head, now, not self.early)
        if -INFINITY < self.head.t < INFINITY and not (self.crowded and self.early):
            self.note(self.head.t, slack)
        if ahead >= CROWD and not (self.crowded or self.eager):
            self.crowded = self.is_sorted(rule, slack)
            self.eager = not self.crowded
        return 0

    cdef bint is_sorted(self, Rule rule, double slack) except -1:
        """As far as has been read."""
        cdef Py_ssize_t offset, behind = 0
        cdef double latest = self.latest
        for offset in range(1, self.size):
            if self.peek(rule, offset) and self.spare.t > -INFINITY:
                behind, latest = behind + (self.spare.t < latest - slack), max(latest, self.spare.t)
        return self.disorder < UNSORTED / 3 and behind < UNSORTED / 3

    cdef inline bint is_far_behind(self, double t, double slack) noexcept:
        return self.latest - t > max(slack, (self.latest - self.first) / 10)

    cdef void note(self, double t, double slack) noexcept:
        self.disorder = (0.99 * self.disorder if self.disorder > 0.01 else 0) + self.is_far_behind(t, slack)
        self.first, self.latest = min(self.first, t), max(self.latest, t)
        if t > self.frontier:
            self.frontier = -INFINITY

    cdef int screen_jump(self, Rule rule) except -1:
        """A real gap in the data is followed by records as late. One that is not would stop the clock."""
        cdef Py_ssize_t offset, witnesses = min(<Py_ssize_t>WITNESSES, self.size - 1)
        cdef double t = self.head.t, before = max(self.latest, rule.clock.latest)
        self.short = witnesses < WITNESSES and self.awaited and before > -INFINITY
        if witnesses == 1 and before == -INFINITY:  # of two records, either may be the odd one
            return 0
        if self.short or not witnesses or (self.peek(rule, witnesses) and self.spare.t >= t - HOUR):
            return 0
        times = [self.spare.t for offset in range(1, witnesses + 1) if self.peek(rule, offset)]
        times = sorted([time for time in times if not isnan(time)])
        usual = times[len(times) // 2] if times else t
        if usual >= t - HOUR or times[0] < before - (t - usual):
            return 0
        if usual < t - FAR_AHEAD:
            self.disorder += 1
            raise EventError(f"its time is {(t - usual) / DAY:,.0f} days ahead of the records around it: fix its clock")
        self.head.t = max(before, times[0])
        rule.counts.of[AHEAD] += 1
        return 0

    @property
    def is_new(self):
        return self.last_place < 0 and not self.size

    @property
    def starved(self):
        """The merge waits for more of it."""
        return self.awaited and (self.short or not self.size)

    @property
    def place(self):
        """Of the next record."""
        return self.places[self.row]
