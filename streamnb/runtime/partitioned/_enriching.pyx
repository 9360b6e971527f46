"""The passes from history on: count over all entities, give each its features, and use the whole records."""

cimport cython
from libc.math cimport NAN, isnan, sqrt
from libc.stdint cimport uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.engine._predictions cimport PredictionRow, Predictions
from streamnb.engine._rule cimport SideInput
from streamnb.engine._stages cimport ASKING, LABELLING, LEARNING, Arrival
from streamnb.features._operator cimport Features, LabelNews, Operator
from streamnb.labels._schedule cimport Schedule
from streamnb.model.slots._verdict cimport Outcome, Verdict
from streamnb.monitor._observers cimport Observer
from streamnb.records._cells cimport BLANK, Cell, mixed
from streamnb.records._events cimport Event, append_text
from streamnb.runtime.partitioned._parcels cimport (
    BY_DEFAULT, BY_ROW, CLASS_COUNTS, DELAYS, HOME, KNOWN_AT, LABEL_LANE, LABEL_ROW, NEWS, NEWS_TIME, OLD_TIME, OUTCOME,
    OVERALL, PART, RECORD, RECORD_COUNT, REPEAT, ROWS, SAMPLE, SAMPLED, SCORED_AT, SIDE_ROW, STANDS_FOR, UNSETTLED,
    Parcel, Pass, code_of,
)

import numpy as np

from ...errors import EventError
from ._labelling import Abstainer

cdef double HEAVIEST = 64  # records that one may stand for. A head bounds the weight of an event


@cython.final
cdef class CountingPass(Pass):
    """Over whole slices of time. Gives each record its outcome and the counts before it, draws the
    model's sample, and sends each row to the buckets of its entities' values."""

    cdef vector[double] counts  # the overall figures so far
    cdef vector[vector[Py_ssize_t]] visits
    cdef vector[uint64_t] destinations
    cdef dict classes
    cdef str positive
    cdef Parcel outcome
    cdef bint is_whole
    cdef double plenty, kept_from
    cdef string key

    def __init__(self, plan, pipeline):
        Pass.__init__(self, plan, pipeline)
        self.visits, self.outcome = plan.visits, Parcel()
        self.classes = {label: c for c, label in enumerate(plan.classes)}
        self.positive = plan.settings.positive
        self.plenty, self.kept_from = plan.plenty, plan.kept_from

    def begin_slice(self, Py_ssize_t number):
        self.counts, self.is_whole = self.plan.counts[number], number < self.plan.whole_slices

    cdef Py_ssize_t count_of(self, str label) except -1:
        """Its place in `counts`. As in history, the last class stands for all later ones."""
        return CLASS_COUNTS + self.classes.get(label, len(self.classes) - 1)

    cdef int step(self) except -1:
        cdef Parcel parcel = self.parcel, outcome = self.outcome
        cdef Py_ssize_t place
        if parcel.kind == OUTCOME:
            outcome.label, outcome.flags, outcome.figures = parcel.label, parcel.flags, parcel.figures
            return 0
        if parcel.kind == NEWS:
            if parcel.label is not None:
                self.counts[self.count_of(parcel.label)] += 1
            if parcel.old is not None:
                self.counts[self.count_of(parcel.old)] -= 1
            elif parcel.label is not None:
                place = DELAYS + 2 * (self.count_of(parcel.label) > CLASS_COUNTS)
                self.counts[place] += max(0, parcel.figures[NEWS_TIME] - parcel.figures[SCORED_AT])
                self.counts[place + 1] += 1
        elif parcel.kind == RECORD:
            parcel.figures.assign(OVERALL, NAN)
            if outcome.label is not None:
                parcel.label, parcel.figures[KNOWN_AT], outcome.label = outcome.label, outcome.figures[KNOWN_AT], None
                parcel.flags |= outcome.flags
            if not self.is_stream:
                self.draw(parcel)
            parcel.figures.insert(parcel.figures.end(), self.counts.begin(), self.counts.end())
            self.counts[RECORD_COUNT] += not parcel.flags & REPEAT
        return self.scatter(parcel)

    cdef double peers(self, str label) except -1:
        """Earlier records of this class. Those that still wait are taken not to be --positive."""
        if label is None:
            return self.counts[RECORD_COUNT]
        cdef double known = self.counts[self.count_of(label)]
        if self.positive is None or label == self.positive:
            return known
        return max(known, known + self.counts[RECORD_COUNT] - self.counts[DELAYS + 1] - self.counts[DELAYS + 3])

    cdef int draw(self, Parcel parcel) except -1:
        """The more of its class that have come before it, the less likely. All that may still
        wait at the end are taken, as the state must hold them."""
        cdef Event event = parcel.event
        cdef double weight = 1, surplus
        cdef bint waits = parcel.flags & UNSETTLED or event.due >= self.last
        if not (self.is_whole or event.t >= self.kept_from or (waits and self.kept_from <= self.last)):
            if parcel.flags & REPEAT:
                return 0
            surplus = self.peers(parcel.label) / self.plenty
            weight = max(1, min(HEAVIEST, max(sqrt(surplus), surplus / 4)))
        if (mixed(code_of(event.id if event.id.size() else parcel.turn)) >> 11) * weight < 2.0 ** 53:
            parcel.flags |= SAMPLED
            parcel.figures[STANDS_FOR] = weight
        return 0

    cdef int scatter(self, Parcel parcel) except -1:
        """A bucket goes by the value alone, so that the two roles of one value meet."""
        cdef size_t i, j, before
        cdef uint64_t sent = 0
        self.destinations.resize(self.visits.size())
        for i in range(self.visits.size()):
            self.key.clear()
            for j in range(self.visits[i].size()):
                if j:
                    self.key.push_back(0)
                before = self.key.size()
                append_text(self.key, &parcel.event.named[self.visits[i][j]])
                sent |= <uint64_t>(self.key.size() == before) << i
            self.destinations[i] = code_of(self.key) % self.buckets
        parcel.flags |= HOME
        for i in range(self.visits.size()):
            if not sent >> i & 1:
                parcel.visited = 0
                for j in range(i, self.visits.size()):
                    if not sent >> j & 1 and self.destinations[j] == self.destinations[i]:
                        parcel.visited |= 1ULL << j
                self.put(ROWS, self.destinations[i], parcel)
                sent, parcel.flags = sent | parcel.visited, parcel.flags & ~HOME
        if parcel.kind == RECORD and parcel.flags & HOME:
            parcel.visited = 0
            self.put(ROWS, code_of(parcel.turn), parcel)
        return 0


cdef struct Lookup:  # one of an operator's places
    Py_ssize_t* place
    Py_ssize_t field, visit


@cython.final
cdef class EntityPass(Pass):
    """The operators, over the values of one bucket. An entity whose value belongs elsewhere is
    pointed at a blank cell, so that to them the record lacks it."""

    cdef Features keyed, unkeyed
    cdef vector[Lookup] lookups
    cdef Py_ssize_t blank
    cdef object history
    cdef vector[string] class_turns
    cdef list labels
    cdef Py_ssize_t classes  # that are known by now
    cdef LabelNews news
    cdef double now

    def __init__(self, plan, pipeline):
        cdef Operator operator
        cdef size_t n
        Pass.__init__(self, plan, pipeline)
        operators = {name: each for name, each in pipeline.features.operators.items() if not name.startswith("table")}
        self.keyed = Features({name: each for name, each in operators.items() if each.store is not None})
        self.unkeyed = Features({name: each for name, each in operators.items() if each.store is None})
        self.history, self.class_turns, self.news = operators.get("history"), plan.class_turns, LabelNews()
        self.labels = plan.classes
        self.blank = len(plan.settings.named_fields) + 2  # a side input's rows have two more
        for name, operator in self.keyed.operators.items():
            owners = list(operator.places)
            if name.startswith("distinct"):  # a pair belongs with its entity
                owners[1] = owners[0]
            for n in range(operator.places.size()):
                self.lookups.push_back(Lookup(operator.places[n].data(), owners[n][0], plan.visits.index(owners[n])))

    cdef int step(self) except -1:
        cdef Parcel parcel = self.parcel
        cdef Event event = parcel.event
        cdef size_t named = event.named.size(), first = 0 if parcel.flags & HOME else event.cells.size()
        cdef Py_ssize_t c, classes = self.classes
        for lookup in self.lookups:
            lookup.place[0] = lookup.field if parcel.visited >> lookup.visit & 1 else self.blank
        event.named.resize(self.blank + 1, Cell(NULL, NULL, 0, 0, BLANK))
        while self.classes < len(self.labels) and self.class_turns[self.classes] <= parcel.turn:
            self.classes += 1
        if self.history is not None and parcel.kind == RECORD:
            self.history.assume(
                parcel.figures[OVERALL + RECORD_COUNT], self.labels,
                [parcel.figures[OVERALL + CLASS_COUNTS + c] for c in range(self.classes)],
                [parcel.figures[OVERALL + c] for c in range(DELAYS, CLASS_COUNTS)],
            )
        elif self.history is not None and self.classes > classes:
            self.history.assume(0, self.labels, [0] * self.classes)
        self.now = parcel.figures[NEWS_TIME] if parcel.kind == NEWS else event.t
        if parcel.kind == SIDE_ROW:
            (<SideInput>self.rule.inputs[self.plan.lanes[parcel.lane]]).operator.feed(event, self.now, True)
            return 0
        if parcel.kind == NEWS:
            self.news.label, self.news.old, self.news.now = parcel.label, parcel.old, self.now
            self.news.scored_at, self.news.old_time = parcel.figures[SCORED_AT], parcel.figures[OLD_TIME]
            return self.keyed.label(event, self.news)
        self.now = max(self.now, self.first)  # a stream's record may be late
        if parcel.flags & HOME:
            self.unkeyed.enrich(event, self.now, event.t)
        self.keyed.enrich(event, self.now, event.t)
        if not parcel.flags & REPEAT:
            self.keyed.observe(event, self.now)
        event.named.resize(named)
        parcel.figures.resize(OVERALL)
        if not parcel.flags & HOME:
            parcel.kind = PART
            for c in range(64):  # parts follow their record, in the order of the entities
                if parcel.visited >> c & 1:
                    parcel.turn[parcel.turn.size() - 1] = 2 + c
                    break
        if self.is_stream:
            return self.put(ROWS, code_of(event.id) if event.id.size() else parcel.place, parcel, first)
        if parcel.flags & SAMPLED:
            self.put_in_time(SAMPLE, parcel, first)
        return self.put_in_time(ROWS, parcel, first)

    cdef int end_slice(self) except -1:
        return self.keyed.expire(min(self.now, self.last))

    def finish(self):
        self.keyed.expire(self.last)
        return self.features_sent()


@cython.final
cdef class Narrator(Operator):
    """It takes the place of the operators that have made the features, and only words them."""

    cdef Features makers

    def __init__(self, plan):
        Operator.__init__(self, None)
        self.makers = plan.operators()

    def sentence(self, name, value):
        return self.makers.sentences({name: value}).get(name)


cdef class GatheringPass(Pass):
    """Puts each record together with its parts."""

    cdef Parcel record
    cdef bint is_held
    cdef Arrival arrival

    def __init__(self, plan, pipeline, **stand_ins):
        features = Features({"narrator": Narrator(plan)} if plan.settings.explain and plan.features else {})
        Pass.__init__(self, plan, pipeline, features=features, **stand_ins)
        self.record, self.arrival = Parcel(), Arrival()
        self.arrival.lane, self.arrival.reasons = plan.lanes[0], plan.settings.explain

    cdef int use(self) except -1:
        raise NotImplementedError

    cdef int take(self) except -1:
        """Apply the event rule to the whole record."""
        cdef Parcel record = self.record
        cdef Py_ssize_t budget = 1 << 62
        self.arrival.purpose = LABELLING if record.lane == LABEL_LANE else LEARNING
        try:
            self.rule.take(record.event, self.arrival, &budget)
        except EventError as error:
            self.record, self.parcel = self.parcel, record
            self.refuse(error)
            self.record, self.parcel = record, self.record
        return 0

    def finish(self):
        cdef Py_ssize_t budget = 1 << 62
        self.rule.advance(self.last, &budget)
        self.rule.clock.latest = self.last

    cdef int step(self) except -1:
        cdef Event part = self.parcel.event, whole = self.record.event
        if self.parcel.kind == PART:
            whole.cells.insert(whole.cells.end(), part.cells.begin(), part.cells.end())
            whole.kept += part.kept
            return 0
        self.end_slice()
        self.record, self.parcel, self.is_held = self.parcel, self.record, True
        return 0

    cdef int end_slice(self) except -1:
        if self.is_held:
            self.is_held, self.arrival.place = False, self.record.place
            self.use()
        return 0

    def predictions(self, bint wanted=True):
        """Those since the last call, as columns, and the dead letters."""
        cdef Predictions made = self.rule.stages.out
        cdef PredictionRow row
        cdef vector[double] numbers
        cdef list labels, classes = [], choices = []
        self.rule.stages.out = Predictions()
        if not wanted:
            return {}, made.letters
        for row in made.rows:
            labels = made.label_lists[row.labels]
            classes += labels
            choices.append(labels[row.choice] if labels else None)
            for number in (row.time, row.score, <double>row.version, <double>row.first):
                numbers.push_back(number)
        times, scores, versions, starts = doubles(numbers).reshape(-1, 4).T
        return {
            "id": made.keys(), "time": times, "prediction": choices, "score": scores, "model_version": versions,
            "starts": starts, "classes": classes, "probabilities": doubles(made.probabilities), "extras": made.extras,
            "explanations": made.explanations,
        }, made.letters


cdef doubles(const vector[double]& numbers):
    return np.frombuffer((<char*>numbers.data())[:8 * numbers.size()])


cdef class ExamplePass(GatheringPass):
    """Gives the records to the pipeline's observer of examples."""

    cdef Outcome outcome
    cdef Observer observer

    def __init__(self, plan, pipeline, **stand_ins):
        GatheringPass.__init__(self, plan, pipeline, **stand_ins)
        self.outcome, self.observer, pipeline.examples.observer.wanted = Outcome(), pipeline.examples.observer, True

    cdef int use(self) except -1:
        cdef Parcel record = self.record
        cdef Outcome outcome = self.outcome
        if record.flags & REPEAT or self.rule.labels.class_of(record.label) is not record.label:
            return 0
        outcome.event, outcome.id, outcome.label = record.event, record.event.id, record.label
        outcome.known_at, outcome.w = record.figures[KNOWN_AT], 1 if isnan(record.event.w) else record.event.w
        return self.observer.labelled(outcome)


@cython.final
cdef class SettlingPass(ExamplePass):
    """The same for a stream, where a record that lacks its label may have to wait for it."""

    cdef bint waits

    def __init__(self, plan, pipeline):
        settings = plan.settings
        ExamplePass.__init__(self, plan, pipeline, schedule=Schedule(), observers=[pipeline.examples.observer])
        self.rule.stages.models.champion.learner = Abstainer()
        self.waits = settings.label in plan.names or settings.default_label is not None

    cdef int use(self) except -1:
        cdef Parcel record = self.record
        cdef Event event = record.event
        cdef double now = max(event.t, self.first), known
        if record.flags & REPEAT:
            return 0
        if record.kind == LABEL_ROW or (self.waits and event.label is None and event.id.size()):
            return self.take()
        self.rule.labels.records.look(event)
        known = self.rule.labels.begin(event, self.arrival.lane, record.place, now).known_at
        record.label, record.figures[KNOWN_AT] = event.label, known if known > now or event.label is None else now
        return ExamplePass.use(self)


@cython.final
cdef class ScoringPass(GatheringPass):
    cdef int use(self) except -1:
        cdef Predictions out = self.rule.stages.out
        cdef Verdict verdict
        self.arrival.purpose, self.arrival.now = ASKING, self.record.event.t
        try:
            return self.rule.stages.score(self.record.event, self.arrival, False, None, False)
        except EventError as error:
            verdict, out.extras[len(out)] = Verdict(), {"error": str(error)}
            verdict.lane, verdict.labels, verdict.score = self.arrival.lane, [], NAN
            return out.add(self.record.event, verdict)


@cython.final
cdef class LearningPass(GatheringPass):
    """In one place: the event rule over records that have their features already."""

    cdef int use(self) except -1:
        cdef Parcel record = self.record
        cdef Event event = record.event
        if record.flags & SAMPLED and record.figures[STANDS_FOR] > 1:
            event.w = (1 if isnan(event.w) else event.w) * record.figures[STANDS_FOR]
        cdef bint is_real = record.label is not None and not record.flags & BY_DEFAULT
        if is_real and (event.label is None or record.flags & BY_ROW):
            event.label, event.label_t, event.bare = record.label, record.figures[KNOWN_AT], False
        return self.take()

    def stop_explaining(self):
        self.arrival.reasons = 0

    def schedule(self):
        """What a scorer needs of it."""
        return {"doubtful": self.rule.stages.schedule.doubtful, "completeness": self.rule.stages.schedule.completeness}
