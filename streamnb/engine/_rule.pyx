"""The event rule: what each record does, whichever way it came. docs/guides/time.md gives it as a table."""

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t
from libcpp.string cimport string

from streamnb.engine._clock cimport AHEAD, LATE, RECORDS, SCORED, SKIPPED, STALE, trusts
from streamnb.engine._predictions cimport Predictions
from streamnb.engine._stages cimport ASKING, AWAITING, LABELLING, LEARNING, SCORING
from streamnb.labels._waiting cimport FEATURES, HELD, LABEL, LEARNED, UNKNOWN, WHOLE, WaitingRecord
from streamnb.records._cells cimport BLANK, INTEGER, Row
from streamnb.records._events cimport append_text

from ..errors import EventError, shown

cdef double YEAR = 366 * 86400
cdef dict PURPOSES = {"learn": LEARNING, "labels": LABELLING, "await": AWAITING, "score": SCORING, "ask": ASKING}


cdef Purpose purpose_named(str name) except *:
    return PURPOSES[name]


cdef inline bint is_only_a_label(Event event, Purpose purpose, int stage) noexcept:
    if event.label is None or event.id.empty():
        return False
    return purpose == LABELLING or event.bare or stage == FEATURES


@cython.final
cdef class SideInput:
    def __init__(self, Operator operator, Reading reading, Clock clock, bint is_table, str time_field):
        self.operator, self.reading, self.clock = operator, reading, clock
        self.is_table, self.time_field = is_table, time_field

    cdef bint split(self, Events events, Py_ssize_t row, Event event, double stamp, bint is_file) except -1:
        if events.spans[row].size < 0 and row not in events.unreadable:
            return False
        self.reading.split(events, row, event)
        if not isnan(event.t):
            return True
        if self.is_table:  # its last named cell says that it is deleted
            event.t = stamp if event.named.back().kind != BLANK else -INFINITY if is_file else NAN
        elif self.time_field and isnan(stamp):
            raise EventError(f"an event from --activity needs the field {shown(self.time_field)}", self.time_field)
        else:
            event.t = self.clock.wall if isnan(stamp) else stamp
        return True

    def apply(self, Events events):
        """Take rows that have come live. Gives (row, error) for each that is refused."""
        cdef Event event = Event()
        cdef Py_ssize_t row
        faults = []
        for row in range(len(events)):
            try:
                if self.split(events, row, event, NAN, False):
                    self.operator.feed(event, self.clock.now, False)
            except EventError as error:
                faults.append((row, error))
        return faults


@cython.final
cdef class Rule:
    def __init__(self, settings, Reading reading, Stages stages, LabelJoin labels, dict inputs):
        self.inputs, self.spelled = inputs, len(settings.spelled_fields)
        self.settings, self.reading, self.stages, self.labels = settings, reading, stages, labels
        self.clock, self.counts, self.event, self.coming = stages.clock, stages.counts, Event(), Event()
        self.has_ids, self.has_times = bool(settings.id), bool(settings.time)
        self.has_label_times, self.reasons = bool(settings.label_time), settings.explain

    cdef bint take(self, Event event, Arrival arrival, Py_ssize_t* budget) except -1:
        cdef Clock clock = self.clock
        cdef bint trusted = trusts(clock, event.t), late = trusted and clock.timed and event.t < clock.now
        arrival.now = clock.moment(event.t, arrival.live)
        if self.only_scores(event, arrival.purpose):
            self.stages.score(event, arrival, False, None, False)
            if arrival.purpose != ASKING:
                self.counts.of[STALE] += late and self.labels is None and len(self.stages.features.stored) > 0
                self.stages.publish(event, False)
            return True
        if trusted and not clock.timed:
            self.check(event, arrival.purpose)
            self.start(event.t if not (arrival.live and clock.behind) else -INFINITY, event.t)
        cdef double target = clock.target(event.t, arrival.live)
        if target > clock.now and self.labels.records.next_timer(target) < INFINITY:
            self.check(event, arrival.purpose)
            if not self.advance(target, budget):
                return False
        self.handle(event, arrival)
        if target > clock.now:
            self.advance(target, budget)
        if trusted:
            clock.latest = max(clock.latest, event.t)
        self.counts.of[LATE] += late
        self.counts.of[AHEAD] += not trusted and not isnan(event.t)
        return True

    cdef int handle(self, Event event, Arrival arrival) except -1:
        cdef LabelJoin labels = self.labels
        cdef Stages stages = self.stages
        cdef int stage = labels.records.look(event)
        labels.dated = self.has_label_times and not arrival.live
        if is_only_a_label(event, arrival.purpose, stage):
            undated = isnan(event.t) if arrival.purpose == LABELLING else not event.bare
            return labels.label(event, undated, arrival.lane, arrival.place, arrival.now)
        if stage != UNKNOWN and stage != LABEL:  # an id that has come before is scored, and not counted again
            stages.score(event, arrival, False, labels.class_of(event.label), False)
            stages.publish(event, True)
            return 0 if event.label is None else labels.label(event, True, arrival.lane, arrival.place, arrival.now)
        cdef WaitingRecord record = labels.begin(event, arrival.lane, arrival.place, arrival.now)
        cdef bint prompt = labels.is_prompt(record)
        arrival.is_due = not prompt and record.label is not None and record.stage != HELD
        stages.score(event, arrival, True, labels.class_of(record.label), prompt)
        stages.publish(event, False)
        stages.features.observe(event, arrival.now)
        record.decision, record.stake = stages.models.verdict.decision, stages.models.verdict.stake
        if prompt:
            record.taught, record.pupils = record.label, stages.models.serials
        return labels.admit(record)

    cdef inline bint only_scores(self, Event event, Purpose purpose) noexcept:
        return purpose >= SCORING or (purpose == AWAITING and (event.id.empty() or self.labels is None))

    cdef bint advance(self, double until, Py_ssize_t* budget) except -1:
        cdef double reached = self.labels.fire(until, budget)
        self.clock.now = max(self.clock.now, reached)
        self.stages.features.expire(self.clock.now)
        return reached == until

    cdef int start(self, double now, double first) except -1:
        """The first record with a time has come."""
        cdef Clock clock = self.clock
        if clock.now > -INFINITY or any(self.labels.records.stages().values()):
            was = clock.wall if clock.now == -INFINITY else clock.now
            self.labels.restart(first, was)
            self.stages.features.restart(first, was)
        clock.timed, clock.now = True, now
        return 0

    cdef bint split(self, Events events, Py_ssize_t row, Event event, Purpose purpose, double stamp) except -1:
        if events.spans[row].size < 0 and row not in events.unreadable:
            return False
        self.reading.split(events, row, event)
        if event.unresolved and event.id.size() and (event.bare or purpose == LABELLING):
            return False
        if purpose == LABELLING:
            if event.id.empty() or event.label is None:
                field = self.settings.id if event.id.empty() else self.settings.label
                raise EventError(f"a record from --labels needs the field {shown(field)}", field)
            event.t = event.label_t = event.t if isnan(event.label_t) else event.label_t
        elif purpose != LEARNING:
            event.label, event.label_t = None, NAN
        if isnan(event.t) and (purpose == LABELLING or not self.has_times):
            event.t = stamp
        if event.due < event.t:
            event.due = NAN
        if event.label_t > self.clock.wall + YEAR or event.t > self.clock.wall + YEAR:
            field = event.label_t > self.clock.wall + YEAR and self.settings.label_time or self.settings.time
            raise EventError(f"{shown(field) if field else 'its time'} is over a year ahead: fix its clock", field)
        return True

    cdef int expect(self, Events events, Py_ssize_t row) except -1:
        cdef bint joins = self.labels is not None and self.has_ids
        if (joins or self.stages.features.stored) and row < <Py_ssize_t>events.spans.size():
            self.reading.glimpse(events, row, self.coming)
            if joins:
                self.labels.records.expect(self.coming.id)
            self.stages.features.approach()
            self.stages.features.expect(self.coming)
        return 0

    cdef int check(self, Event event, Purpose purpose) except -1:
        cdef bint alone = is_only_a_label(event, purpose, UNKNOWN)
        if not alone:
            self.check_keys(event)
        if not alone and event.label is not None and self.labels.records.may_take_labels():
            alone = is_only_a_label(event, purpose, self.labels.records.look(event))
        return self.stages.models.check(None if alone else event, self.labels.class_of(event.label))

    cdef int check_keys(self, Event event) except -1:
        cdef string keys
        cdef Py_ssize_t i
        if self.labels is not None:
            for i in range(self.spelled):
                if event.named[i].kind != INTEGER:
                    append_text(keys, &event.named[i])
        return 0

    def catch_up(self, Py_ssize_t budget, Predictions out):
        """Move the clock to the latest time accepted, if nothing holds it back. True if it moved."""
        cdef Clock clock = self.clock
        if self.labels is None or clock.behind or clock.cut_off or clock.latest <= clock.now:
            return False
        self.stages.out = out
        self.advance(clock.latest, &budget)
        return True

    def drain(self, Py_ssize_t budget, Predictions out):
        """No label can come any more: release what is held, and end every wait. True when done."""
        self.stages.out = out
        return self.labels.drain(budget)

    def feed(self, Events events, str lane, str purpose, original):
        """As `apply`, for the rows of a table or an activity. One that is refused stops no other."""
        self.stages.out, faults = Predictions(), self.inputs[purpose].apply(events)
        if original is not None:
            for row, error in faults:
                self.stages.refuse(lane, -1, error, original(row))
        return self.stages.out, [], faults

    def apply(self, Events events, str lane, int64_t first, str purpose, original, reasons=None, bint features=False):
        """Take records that have come live. Their places count from `first`, unless that is -1.

        Gives the predictions, the row of each, and (row, error) for each record that is refused.
        `original(row)` gives the key and value of its dead letter. If it is None, the first refusal
        ends the call, and makes no dead letter. With `features`, a prediction has those that it used.
        """
        cdef Arrival arrival = Arrival()
        cdef Predictions out = Predictions()
        cdef Py_ssize_t row, budget = 1 << 62
        arrival.purpose, arrival.live, arrival.lane = purpose_named(purpose), True, lane
        self.stages.out, arrival.reasons = out, self.reasons if reasons is None else reasons
        cdef bint counted = arrival.purpose in (LEARNING, SCORING)
        cdef int64_t scored = self.counts.of[SCORED]
        rows, faults = [], []
        for row in range(len(events)):
            arrival.place = first + row if first >= 0 else -1
            self.counts.of[RECORDS] += counted
            try:
                if self.split(events, row, self.event, arrival.purpose, NAN):
                    self.take(self.event, arrival, &budget)
                else:
                    self.counts.of[SKIPPED] += counted
            except EventError as error:
                faults.append((row, error))
                if original is not None:
                    self.stages.refuse(lane, arrival.place, error, original(row))
            if len(out) > len(rows):
                if features:
                    out.extras.setdefault(len(rows), {})["features"] = dict(self.event.row().items())
                rows.append(row)
            if faults and original is None:
                break
        if not counted:
            self.counts.of[SCORED] = scored
        return out, rows, faults

    def rehearse(self, Events events, str name):
        """The row and error of the first record that `apply` would refuse, or None."""
        cdef Event event = self.event
        cdef Purpose purpose = purpose_named(name)
        cdef WaitingRecord found
        cdef Py_ssize_t row
        cdef int stage
        cdef bint first = True
        cdef Row x
        earlier = set()  # the keys whose features would be waiting
        for row in range(len(events)):
            try:
                if not self.split(events, row, event, purpose, NAN):
                    continue
                self.check_keys(event)
                if self.only_scores(event, purpose):
                    self.stages.models.check_query(event)
                    continue
                stage, found = self.labels.records.look(event), self.labels.records.found
                if stage == LEARNED and event.label is not None:
                    self.labels.check_correction(event.label)
                x = event.row()
                if is_only_a_label(event, purpose, FEATURES if <bytes>found.key in earlier else stage):
                    x.size = 0
                    if stage in (FEATURES, HELD) and found.flags & WHOLE:
                        found.unpack()
                        x = found.event.row()
                elif event.label is None and stage == UNKNOWN and event.id.size():
                    earlier.add(found.key)
                self.stages.models.rehearse(x, self.labels.class_of(event.label), first)
                first = False
            except EventError as error:
                return row, error
        return None
