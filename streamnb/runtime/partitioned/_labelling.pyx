"""The passes before history: read the rows, give records their tables' columns, and join the labels."""

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t, uint64_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from streamnb.engine._clock cimport trusts
from streamnb.engine._predictions cimport Predictions
from streamnb.engine._rule cimport SideInput
from streamnb.engine._stages cimport LABELLING, LEARNING, Arrival
from streamnb.features._operator cimport Features, LabelNews, Operator
from streamnb.labels._schedule cimport Schedule
from streamnb.labels._stores cimport WAITING
from streamnb.labels._waiting cimport DEFAULTED, UNKNOWN, WaitingRecord
from streamnb.model._protocol cimport Learner, Memo
from streamnb.model.slots._verdict cimport Verdict
from streamnb.monitor._observers cimport Observer
from streamnb.records._cells cimport BLANK, Field, Row, has_number
from streamnb.records._events cimport Event, Events, append_text
from streamnb.runtime.partitioned._parcels cimport (
    ACTIVITY, BARE, BY_DEFAULT, BY_ROW, ENDED_WAITS, FIRST_SIDE_LANE, LABEL_LANE, LABEL_ROW, LABELS, NEWS, OUTCOME,
    RECORD, RECORDS, REPEAT, ROWS, SAMPLE, SIDE_ROW, TABLES, TIMERS, UNSETTLED, Parcel, Pass, code_of,
)

from contextlib import suppress

from ...errors import EventError, RunError, shown
from ...features.table_columns import ColumnClash
from ...records.times import AmbiguousTime

cdef enum:
    MOST_TURNS = 4096   # in a partition's sample
    EARLY_RECORDS = 256  # that decide each field's kind


@cython.final
cdef class ReadingPass(Pass):
    """Splits one lane's rows, and surveys them."""

    cdef SideInput side
    cdef int lane, level, keys
    cdef int64_t rows, skipped
    cdef double delay
    cdef list turns, early, entities
    cdef string latest_early
    cdef unordered_map[uint64_t, string] first_turns  # of each field as a number or not, and of each entity
    cdef dict pioneers  # the rows of those turns
    cdef dict names

    def __init__(self, plan, pipeline, int lane):
        Pass.__init__(self, plan, pipeline)
        self.lane, self.first, self.last, self.delay = lane, INFINITY, -INFINITY, plan.settings.label_delay or NAN
        self.turns, self.early, self.pioneers, self.names, self.latest_early = [], [], {}, {}, b"\xff\xff"
        self.entities, self.keys = [], len(plan.spelled)
        if lane >= FIRST_SIDE_LANE:
            self.side = self.rule.inputs[plan.lanes[lane]]
            self.entities = [] if self.side.is_table else plan.visits

    def split(self, Events events, int64_t place):
        cdef Py_ssize_t row
        for row in range(len(events)):
            self.rows += 1
            try:
                if self.take(events, row, place + row):
                    self.survey()
                    self.put(ROWS, 0, self.parcel)
                else:
                    self.skipped += 1
            except AmbiguousTime as error:
                raise RunError(f"{self.plan.lanes[self.lane]}: {error}") from None
            except EventError as error:
                self.letters.append(self.plan.letter(self.lane, place + row, error, events[row]))

    cdef bint take(self, Events events, Py_ssize_t row, int64_t place) except -1:
        cdef Parcel parcel = self.parcel
        cdef Event event = parcel.event
        cdef int i, phase
        if self.side is not None:
            if not self.side.split(events, row, event, NAN, True):
                return False
            parcel.kind, phase = SIDE_ROW, TABLES if self.side.is_table else ACTIVITY
            event.t = -INFINITY if isnan(event.t) else event.t
        else:
            purpose = LABELLING if self.lane == LABEL_LANE else LEARNING
            if not self.rule.split(events, row, event, purpose, NAN):
                return False
            parcel.kind, phase = (LABEL_ROW, LABELS) if self.lane == LABEL_LANE else (RECORD, RECORDS)
            if not trusts(self.rule.clock, event.t) and not (self.lane == LABEL_LANE and isnan(event.t)):
                field = self.plan.settings.time
                raise EventError(f"{shown(field)} is missing or in the future: a row is put in order by it", field)
        parcel.turn.clear()
        for i in range(self.keys):
            append_text(parcel.turn, &event.named[i])  # refuses what cannot be a key
        parcel.lane, parcel.place, parcel.flags = self.lane, place, BARE * event.bare
        parcel.set_turn(-INFINITY if isnan(event.t) else event.t, phase, NAN, event.id, place)
        return True

    cdef int survey(self) except -1:
        cdef Parcel parcel = self.parcel
        cdef Event event = parcel.event
        cdef size_t i
        cdef string turn
        if not isnan(event.t):
            self.first, self.last = min(self.first, event.t), max(self.last, event.t)
        if parcel.kind == LABEL_ROW:
            return self.offer(parcel.turn)
        for i in range(event.cells.size()):
            if self.is_first(<uint64_t>event.cells[i].field + has_number(&event.cells[i])):
                self.names[(<Field>event.cells[i].field).name] = <Field>event.cells[i].field
        for i, places in enumerate(self.entities):
            if all([event.named[place].kind != BLANK for place in places]):
                self.is_first(i)
        if parcel.kind == RECORD and not event.bare and parcel.turn < self.latest_early:
            self.early.append((<bytes>parcel.turn, self.alone()))
            if len(self.early) == 2 * EARLY_RECORDS:
                self.early = sorted(self.early)[:EARLY_RECORDS]
                self.latest_early = self.early[EARLY_RECORDS - 1][0]
        self.offer(parcel.turn)
        cdef double known = event.t + self.delay if isnan(event.label_t) else event.label_t
        if parcel.kind == RECORD and event.label is not None and not isnan(known):  # labels may come in bursts
            turn = parcel.turn
            parcel.set_turn(known, TIMERS, event.t, event.id, parcel.place)
            self.offer(parcel.turn)
            parcel.turn = turn
        return 0

    cdef bint is_first(self, uint64_t key) except -1:
        cdef string* first = &self.first_turns[key]
        if first.size() and first[0] < self.parcel.turn:
            return False
        first[0], self.pioneers[key] = self.parcel.turn, (<bytes>self.parcel.turn, self.alone())
        return True

    cdef bytes alone(self):
        """The parcel in hand, as a chunk's body."""
        self.write(self.parcel, 0)
        cdef size_t size = self.out.size()
        self.out.put_bytes(self.parcel.turn.data(), self.parcel.turn.size())
        self.out.put_count(size)
        return self.out.data()[size:self.out.size()] + self.out.data()[:size]

    cdef inline bint is_sampled(self, const string& turn) noexcept:
        return not code_of(turn) & ((1ULL << self.level) - 1)

    cdef int offer(self, const string& turn) except -1:
        if self.is_sampled(turn):
            self.turns.append(turn.data()[:turn.size()])
        if len(self.turns) > MOST_TURNS:
            self.level += 1
            self.turns = [each for each in self.turns if self.is_sampled(each)]
        return 0

    def finish(self):
        return {
            "lane": self.lane, "rows": self.rows, "skipped": self.skipped, "first": self.first, "last": self.last,
            "turns": self.turns, "weight": 1 << self.level, "names": list(self.names),
            "early": sorted(self.early)[:EARLY_RECORDS], "pioneers": list(self.pioneers.values()),
        }


@cython.final
cdef class PrimingPass(Pass):
    """On the driver. The earliest records give each field its kind, and then the rows that bring
    something new give the operators the layout that every partition must share."""

    cdef public bint teaching

    cdef int step(self) except -1:
        cdef Event event = self.parcel.event
        with suppress(EventError):
            if self.teaching:
                label = self.rule.labels.class_of(event.label) or self.plan.settings.positive or "0"
                self.rule.stages.models.teach(event, label, None, 0, True, 1, event.t)
            elif self.parcel.kind == SIDE_ROW:
                try:
                    (<SideInput>self.rule.inputs[self.plan.lanes[self.parcel.lane]]).operator.feed(event, event.t, True)
                except ColumnClash as error:
                    raise RunError(f"{self.plan.lanes[self.parcel.lane]}: {error}") from None
            else:
                self.rule.stages.features.enrich(event, event.t, event.t)
                self.rule.stages.features.observe(event, event.t)
        return 0

    def finish(self):
        """The names that the operators may give."""
        return [name for operator in self.rule.stages.features.listed for name in (<Operator>operator).fields if name]


@cython.final
cdef class TablePass(Pass):
    """Joins table number `table`, and sends each row to the next table or, after the last, to its id.
    Before the first, with -1, it refuses the records that the model would."""

    cdef int table
    cdef Operator operator
    cdef Py_ssize_t next_key  # its place among the named cells, or -1
    cdef string key

    def __init__(self, plan, pipeline, int table):
        Pass.__init__(self, plan, pipeline)
        keys = [key for key, _ in plan.settings.table]
        self.table, self.next_key = table, plan.spelled.index(keys[table + 1]) if table + 1 < len(keys) else -1
        if table >= 0:
            self.operator = pipeline.features.of_source("table", keys[table])

    cdef int step(self) except -1:
        cdef Parcel parcel = self.parcel
        cdef Event event = parcel.event
        try:
            if self.operator is None:
                if parcel.kind != SIDE_ROW:
                    self.rule.check(event, LEARNING if parcel.kind == RECORD else LABELLING)
            elif parcel.kind == RECORD:
                self.operator.enrich(event, event.t, event.t)
            elif parcel.lane == FIRST_SIDE_LANE + self.table:
                self.operator.feed(event, event.t, True)
                return 0
        except EventError as error:
            return self.refuse(error)
        self.key.clear()
        if self.next_key < 0:
            self.key = event.id
        elif parcel.kind == RECORD or parcel.lane == FIRST_SIDE_LANE + self.table + 1:
            append_text(self.key, &event.named[self.next_key])
        return self.put(ROWS, code_of(self.key if self.key.size() else parcel.turn), parcel)


@cython.final
cdef class Abstainer(Learner):
    """It takes the model's place while labels are joined."""

    cdef list classes

    def __init__(self):
        self.classes = []

    cdef int acquire(self) except -1:
        return 0

    cdef int read(self, Row x, bint learning) except -1:
        return 0

    cdef int check(self, label) except -1:
        return 0

    cdef list labels(self):
        return self.classes

    cdef const double* score(self) except? NULL:
        return NULL

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        return 0


@cython.final
cdef class RecordTap(Observer):
    cdef JoiningPass joining

    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        return self.joining.scored(verdict.repeat)


@cython.final
cdef class NewsTap(Operator):
    cdef JoiningPass joining

    cpdef int label(self, Event event, LabelNews news) except -1:
        return self.joining.known(event, news)


@cython.final
cdef class JoiningPass(Pass):
    """The event rule over some of the ids. What it would tell the features is sent on instead."""

    cdef Parcel told
    cdef Arrival arrival
    cdef bint ringing, ended  # timers are firing; the table's last time has passed
    cdef bint is_scored  # the parcel in hand
    cdef double orphans_from
    cdef vector[int64_t] records  # by slice
    cdef dict tallies  # by slice and class: its labels less those corrected, its first labels, and their delays
    cdef dict first_turns  # of each class

    def __init__(self, plan, pipeline):
        cdef RecordTap records = RecordTap()
        cdef NewsTap news = NewsTap(None)
        features = Features({"news": news})
        Pass.__init__(self, plan, pipeline, features=features, schedule=Schedule(), observers=[records], copier=None)
        records.joining, news.joining, self.rule.stages.models.champion.learner = self, self, Abstainer()
        self.told, self.arrival, self.tallies, self.first_turns = Parcel(), Arrival(), {}, {}
        self.records.resize(self.bounds.size() + 1)
        self.arrival.lane = ""
        self.orphans_from = INFINITY if self.is_stream else plan.last - plan.settings.label_wait

    cdef int ring(self, double until) except -1:
        cdef Py_ssize_t budget = 1 << 62
        self.ringing = True
        if until > self.rule.clock.now:
            self.rule.advance(until, &budget)
        self.ringing = False
        return 0

    cdef int step(self) except -1:
        cdef Parcel parcel = self.parcel
        cdef Event event = parcel.event
        cdef Py_ssize_t budget = 1 << 62
        if parcel.kind == SIDE_ROW:
            return self.put_in_time(ROWS, parcel)
        self.ring(event.t)
        is_label = parcel.kind == LABEL_ROW or (event.bare and event.label is not None and event.id.size())
        if is_label and event.t >= self.orphans_from and self.rule.labels.records.look(event) == UNKNOWN:
            self.put_in_time(SAMPLE, parcel)  # it may still wait for its record at the end
        self.arrival.purpose, self.arrival.place = LABELLING if parcel.kind == LABEL_ROW else LEARNING, parcel.place
        self.is_scored = False
        self.rule.take(event, self.arrival, &budget)
        if self.is_stream and not self.is_scored:  # its record waits at the far end too
            parcel.kind = LABEL_ROW
            self.put(SAMPLE, code_of(event.id), parcel)
        return 0

    cdef int end_slice(self) except -1:
        self.rule.stages.out = Predictions()
        return 0

    cdef int scored(self, bint repeat) except -1:
        self.is_scored = True
        self.parcel.flags |= REPEAT * repeat
        self.records[self.slice_of(self.parcel)] += not repeat
        self.put_in_time(ROWS, self.parcel)
        self.parcel.event.cells.clear()  # so that it waits without them
        self.parcel.event.own = 0
        return 0

    cdef int known(self, Event event, LabelNews news) except -1:
        cdef Parcel told = self.told
        cdef bint is_fresh = event is self.parcel.event
        cdef WaitingRecord record = self.rule.labels.fresh if is_fresh else self.rule.labels.records.found
        told.event, told.label, told.old, told.flags = event, news.label, news.old, 0
        if not self.ended:
            told.kind, told.turn = NEWS, self.parcel.turn
            if self.ringing:
                phase = ENDED_WAITS if self.rule.labels.records.next_store == WAITING else TIMERS
                told.set_turn(news.now, phase, event.t, record.key, record.place)
            told.turn[told.turn.size() - 1] = 2
            told.figures.resize(3)
            told.figures[0], told.figures[1], told.figures[2] = news.now, news.scored_at, news.old_time
            self.put_in_time(ROWS, told)
            if news.old is not None:
                self.tally(news.old)[0] -= 1
            if news.label is not None:
                tally = self.tally(news.label)
                tally[0] += 1
                if news.old is None:
                    tally[1] += 1
                    tally[2] += max(0, news.now - news.scored_at)
                if news.label not in self.first_turns:
                    self.first_turns[news.label] = <bytes>told.turn
        if news.old is not None or self.is_stream:
            return 0
        told.kind, told.label = OUTCOME, record.label
        told.flags = UNSETTLED * self.ended + BY_ROW * (not is_fresh and not self.ringing)
        told.flags |= BY_DEFAULT if record.flags & DEFAULTED else 0
        told.figures.assign(1, news.now)
        told.set_turn(event.t, RECORDS, NAN, record.key, record.place)
        told.turn[told.turn.size() - 1] = 0
        return self.put_in_time(ROWS, told)

    cdef list tally(self, str label):
        return self.tallies.setdefault((self.slice_of(self.told), label), [0, 0, 0])

    def finish(self):
        self.ring(self.last)
        counts = self.pipeline.totals
        counts["learned"] += self.pipeline.waiting.get("known", 0)
        if not self.is_stream:
            self.ended = self.ringing = True
            self.rule.drain(1 << 62, Predictions())
        tallies = [[*key, *tally] for key, tally in self.tallies.items()]
        return {"counts": dict(counts), "records": self.records, "tallies": tallies, "first_turns": self.first_turns}
