"""The calls to the features, the models, the decision and the observers."""

cimport cython
from libc.string cimport strlen

from streamnb.engine._clock cimport FLAGGED, REJECTED, SCORED
from streamnb.labels._waiting cimport DEFAULTED
from streamnb.monitor._observers cimport Observer
from streamnb.records._cells cimport BLANK, is_same, value_of
from streamnb.state._names cimport ByteWriter, set_text

from itertools import islice

from ..errors import EventError
from ..records.spelling import as_text
from .protocols import DeadLetter

cdef enum:
    REVIEWED_FIELDS = 40
    REVIEWED_REASONS = 5


@cython.final
cdef class Arrival:
    pass


cdef class Stages(LabelListener):
    def __init__(self, settings, clock, counts, features, schedule, models, decision, observers, copier):
        self.clock, self.counts, self.features, self.schedule = clock, counts, features, schedule
        self.models, self.decision, self.observers, self.copier = models, decision, list(observers), copier
        self.settings = settings
        self.wait, self.news, self.outcome, self.out = settings.label_wait, LabelNews(), Outcome(), Predictions()

    cdef int begin_turn(self, Worker worker) except -1:
        return 0

    cdef int end_turn(self) except -1:
        return 0

    cdef int score(self, Event event, Arrival arrival, bint learning, str label, bint teaching) except -1:
        cdef Request request = self.request_for(event, arrival, learning, teaching)
        cdef double stake = self.decision.stake_of(event)
        self.features.enrich(event, arrival.now, request.t)
        return self.judge(event, arrival, label, &request, stake)

    cdef int judge(self, Event event, Arrival arrival, str label, const Request* request, double stake) except -1:
        self.models.score(event, label, request)
        cdef Verdict verdict = self.models.verdict
        verdict.lane, verdict.place, verdict.time = arrival.lane, arrival.place, arrival.now
        return self.conclude(event, verdict, stake, arrival.reasons)

    cdef int conclude(self, Event event, Verdict verdict, double stake, Py_ssize_t reasons) except -1:
        cdef Predictions out = self.out
        self.decision.decide(verdict, stake)
        if reasons:
            out.explanations[len(out)] = self.worded(self.models.champion.explanation, event, reasons)
        if self.decision.names or len(self.models.slots) > 1 or self.copier is not None:
            extras = out.extras[len(out)] = {"decision": verdict.decision} if self.decision.names else {}
            if len(self.models.slots) > 1:
                extras["challengers"] = self.models.challengers()
            if self.copier is not None:
                extras.update(self.copier(named_values(event), event.row()))
        out.has_score = self.models.positive is not None
        return out.add(event, verdict)

    cdef dict worded(self, dict why, Event event, Py_ssize_t reasons):
        why["features"] = dict(islice(why["features"].items(), reasons))
        if self.features.listed:
            values = dict(event.row().items())
            why["reasons"] = self.features.sentences({name: values[name] for name in why["features"] if name in values})
        return why

    cdef int review(self, WaitingRecord record) except -1:
        cdef Event event = record.event
        cdef Verdict verdict = self.models.verdict
        stake = None if isnan(verdict.stake) else verdict.stake
        keys = zip(self.settings.key_fields, named_values(event))
        fields = islice(event.row().items(), min(event.own, REVIEWED_FIELDS))
        self.review_list.add(record.key, {
            "id": event.id.decode(), "key": record.owner, "time": time_of(self.clock, event, record.scored_at),
            "score": verdict.score, "decision": verdict.decision, "stake": stake,
            "loss": verdict.score * (1 if stake is None else stake),
            "fields": {name: value if isinstance(value, (int, float)) else str(value)[:200] for name, value in fields},
            "entities": {name: as_text(value) for name, value in keys if value is not None},
            "explanation": self.worded(self.models.explain(event), event, REVIEWED_REASONS),
        })
        return 0

    cdef int publish(self, Event event, bint repeat) except -1:
        return self.announce(event, self.models.verdict, repeat)

    cdef int announce(self, Event event, Verdict verdict, bint repeat) except -1:
        verdict.repeat = repeat
        self.counts.of[SCORED] += 1
        self.counts.of[FLAGGED] += verdict.choice == verdict.positive >= 0
        self.decision.observe(verdict)
        for observer in self.observers:
            (<Observer>observer).scored(event, event.own, verdict)
        return 0

    cdef int check_label(self, str label) except -1:
        return self.models.check(None, label)

    cdef bint put_verdicts(self, ByteWriter* out) except -1:
        self.models.put_verdicts(out)
        return True

    cdef int teach(self, WaitingRecord record, str label, bint everyone) except -1:
        cdef Event event = record.event
        if record.body.at != NULL:
            self.features.expect(event)
            self.models.get_verdicts(record.verdicts, event.kept)
        cdef bint is_held = is_same(label, record.taught) or not record.pupils
        if is_held and (record.pupils == self.models.serials or not everyone):
            return 0
        if record.body.at != NULL:
            self.features.approach()
        try:
            self.models.teach(
                event, label, record.taught, record.pupils, everyone,
                weight_of(event), time_of(self.clock, event, record.scored_at),
            )
        except EventError as error:
            raise EventError(f"with the features from {source_of(record.lane, record.place)}: {error}") from None
        record.taught, record.pupils = label, 0 if label is None else self.models.serials if everyone else record.pupils
        return 0

    cdef int known(self, WaitingRecord record, str label, str old, double old_time, double now) except -1:
        cdef LabelNews news = self.news
        news.label, news.old, news.old_time, news.now, news.scored_at = label, old, old_time, now, record.scored_at
        return self.features.label(record.event, news)

    cdef int settled(self, WaitingRecord record, str old, double now) except -1:
        """It follows `teach`, which has brought back the verdicts."""
        if old is not None:
            self.weigh(self.outcome_of(record, old, now), self.models.verdict)
            self.models.compare(old, -self.outcome.w)
            for observer in self.observers:
                (<Observer>observer).retracted(self.outcome)
        if record.label is not None:
            self.weigh(self.outcome_of(record, record.label, now), self.models.verdict)
            self.models.compare(record.label, self.outcome.w)
            self.tell(self.outcome)
        return 0

    cdef int tell(self, Outcome outcome) except -1:
        for observer in self.observers:
            (<Observer>observer).labelled(outcome)
        return 0

    cdef Outcome outcome_of(self, WaitingRecord record, str label, double now):
        """But for what `weigh` adds."""
        cdef Outcome outcome = self.outcome
        outcome.label, outcome.event, outcome.w = label, record.event, weight_of(record.event)
        outcome.lane, outcome.place, outcome.defaulted = record.lane, record.place, record.flags & DEFAULTED
        set_text(outcome.id, record.key.data(), strlen(record.key.c_str()))  # which ends before a key of --per
        outcome.scored_at, outcome.known_at, outcome.time = record.scored_at, record.known_at, now
        outcome.due = record.scored_at + self.wait if isnan(record.event.due) else record.event.due
        outcome.decision, outcome.stake = record.decision, record.stake
        return outcome

    cdef int weigh(self, Outcome outcome, Verdict verdict) except -1:
        cdef Py_ssize_t c
        outcome.prediction = verdict.labels[verdict.choice] if verdict.choice >= 0 else None
        outcome.given, outcome.score = 0, 0
        for c in range(len(verdict.labels)):
            if is_same(<str>verdict.labels[c], outcome.label):
                outcome.given = verdict.probabilities[c]
            if is_same(<str>verdict.labels[c], self.models.positive):
                outcome.score = verdict.probabilities[c]
        return 0

    cdef int refuse(self, str lane, int64_t place, error, original) except -1:
        self.counts.of[REJECTED] += 1
        self.out.letters.append(DeadLetter(source_of(lane, place), str(error), *original))
        for observer in self.observers:
            (<Observer>observer).rejected(lane, place, self.clock.now, error)
        return 0


cdef list named_values(Event event):
    return [None if cell.kind == BLANK else value_of(&cell) for cell in event.named]


cdef str source_of(str lane, int64_t place):
    return lane if place < 0 else f"{lane}:{place}"
