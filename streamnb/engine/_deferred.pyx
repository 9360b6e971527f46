"""Lets the model and history fall behind the join, so that they work in batches, and perhaps on another core.

The join needs nothing of a record's history or score but their bytes in the waiting record, which can follow. So
both are only ordered, and a note is made of the rest: its decision, its prediction and its observers. The notes are
read in their order once the answers are there. Whatever cannot wait catches up first, so no result depends on
how far they were behind.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t

from streamnb._worker cimport Worker
from streamnb.engine._notes cimport (
    LONG_BATCH, OUTCOME, PROMPT_OUTCOME, SCORE, Note, Notes, OutcomeNote, ScoreNote, recall,
)
from streamnb.engine._stages cimport Arrival, Stages
from streamnb.features._visits cimport DeferredFeatures, Visits
from streamnb.labels._stores cimport pay
from streamnb.labels._waiting cimport WaitingRecord, fill_cells
from streamnb.model.dense._learner cimport DenseLearner
from streamnb.model.dense._orders cimport Answer
from streamnb.model.heads._corrections cimport snapshot_size
from streamnb.model.heads._entities cimport effects_of
from streamnb.model.slots._slots cimport Models, Request, Slot
from streamnb.model.slots._verdict cimport Outcome, Verdict
from streamnb.monitor._observers cimport ANY_RECORDS, Observer
from streamnb.records._events cimport Event
from streamnb.state._names cimport ByteWriter
from streamnb.state._store cimport Entry, value_in

from ..features._visits import can_visit

cdef enum:
    SHORT_BATCH = 32  # records, on one thread: their notes stay in the cache. A worker gets a LONG_BATCH
    NOTE_BYTES = 1 << 18  # of one batch, however many labels come due at once


def can_defer(settings, Models models):
    """A decision is stored with its record, and an explanation or a challenger needs the record in hand."""
    is_dense = len(models.slots) == 1 and type(models.champion.learner) is DenseLearner
    return is_dense and not (settings.decide or settings.stake or settings.explain)


@cython.final
cdef class DeferredStages(Stages):
    cdef DenseLearner learner
    cdef Notes open, sent
    cdef Py_ssize_t batch  # in records; 0 outside a turn
    cdef int64_t patience
    cdef bint with_history
    cdef Note* in_hand  # of the record that was scored last, while the models lack its verdict; or NULL
    cdef Py_ssize_t in_hand_at  # in its batch
    cdef Slot blank  # whose verdict keeps the place
    cdef DeferredFeatures history  # the features, if history can fall behind too; or None
    cdef Py_ssize_t awaited  # how many it has for a record
    # For reading the notes, which may come between any two calls.
    cdef Slot slot
    cdef Event event
    cdef Outcome late_outcome
    cdef ByteWriter verdicts

    def __init__(self, *stages):
        Stages.__init__(self, *stages)
        cdef Slot champion = self.models.champion
        self.learner, self.open, self.sent = champion.learner, Notes(), Notes()
        self.slot, self.event = Slot(champion.name, champion.serial, champion.learner, False), Event()
        self.late_outcome = Outcome()
        self.late_outcome.event = self.event
        self.blank = Slot(champion.name, champion.serial, champion.learner, False)
        if can_visit(self.features) and champion.wants is None:
            self.features = self.history = DeferredFeatures(self.features, (<object>self.learner).finish)
            self.learner.open.preface = self.history.visits = Visits(self.history.history)
            self.learner.sent.preface = Visits(self.history.history)

    cdef int begin_turn(self, Worker worker) except -1:
        self.learner.worker, self.batch = worker, SHORT_BATCH if worker is None else LONG_BATCH
        self.with_history = self.copier is not None
        for observer in self.observers:
            self.with_history |= (<Observer>observer).reads_history()
        return 0

    cdef int end_turn(self) except -1:
        self.batch = 0
        try:
            self.catch_up()
            if self.history is not None:
                self.history.take_back()
        finally:
            self.learner.give_back()
            self.learner.worker = None
        return 0

    cdef inline bint is_behind(self) noexcept:
        return self.open.bytes.size() or self.sent.bytes.size()

    cdef int score(self, Event event, Arrival arrival, bint learning, str label, bint teaching) except -1:
        self.in_hand = NULL
        if self.batch and self.open.scores >= self.batch:
            self.send()
        cdef Request request = self.request_for(event, arrival, learning, teaching)
        cdef bint can_wait = self.batch and not (learning and arrival.is_due) and self.is_patient()
        if can_wait and self.history is not None and not self.with_history:
            if self.order_with_history(event, arrival.now, label, &request):
                return self.note_score(event, arrival, &request)
        self.features.enrich(event, arrival.now, request.t)
        if can_wait and self.order(event, label, &request, NULL):
            return self.note_score(event, arrival, &request)
        self.catch_up()
        return self.judge(event, arrival, label, &request, NAN)

    cdef int note_score(self, Event event, Arrival arrival, const Request* request) except -1:
        cdef Note* note = self.open.add(SCORE, event, self.with_history, event.id)
        note.lane, note.label, note.place = self.open.keep(arrival.lane), self.open.keep(event.label), arrival.place
        cdef ScoreNote* of = &note.of.score
        of.answer, of.labels = &self.open.answers[self.open.scores], self.open.keep(self.learner.classes)
        of.later = <float*>NULL if event.awaited is None else &self.open.later[self.open.scores * self.awaited]
        of.entry = NULL
        of.request, of.now, of.repeat = request[0], arrival.now, False
        self.in_hand, self.in_hand_at = note, <const char*>note - self.open.bytes.data()
        self.open.scores, self.patience = self.open.scores + 1, self.patience - 1
        self.models.verdict, self.models.lessons = self.models.champion.verdict, self.models.lessons + request.learning
        self.models.verdict.decision, self.models.verdict.stake = None, NAN
        return 0

    cdef inline bint is_patient(self) noexcept:
        if not self.is_behind():
            self.patience = ANY_RECORDS
            for observer in self.observers:
                self.patience = min(self.patience, (<Observer>observer).patience())
        return self.patience > 0

    cdef bint order(self, Event event, str label, const Request* request, const float* later) except -1:
        cdef Answer* answer = &self.open.answers[self.open.scores]
        self.learner.acquire()
        try:
            return (event.awaited is None or self.learner.can_await(event.awaited)) and self.learner.order_score(
                self.models.champion.row_of(event), event.awaited, later, label, request.teaching, request.w, answer
            )
        finally:
            self.learner.release()

    cdef bint order_with_history(self, Event event, double now, str label, const Request* request) except -1:
        if not self.history.prepare(event, now, request.t):
            return False
        if event.awaited.size != self.awaited:
            self.catch_up()
            self.awaited = event.awaited.size
            self.open.later.resize(LONG_BATCH * self.awaited)
            self.sent.later.resize(LONG_BATCH * self.awaited)
        cdef float* later = &self.open.later[self.open.scores * self.awaited]
        if self.order(event, label, request, later):
            self.history.defer(now, later)
            return True
        event.cells.resize(event.own)
        event.awaited = None
        return False

    cdef int publish(self, Event event, bint repeat) except -1:
        if self.in_hand == NULL:
            return Stages.publish(self, event, repeat)
        self.in_hand.of.score.repeat = repeat
        return 0

    cdef bint put_verdicts(self, ByteWriter* out) except -1:
        """Those of the same two classes are all of one size."""
        if self.in_hand == NULL:
            return Stages.put_verdicts(self, out)
        cdef ScoreNote* of = &self.in_hand.of.score
        cdef double[2] even = [0.5, 0.5]
        if self.blank.verdict.labels is not <list>of.labels:
            self.blank.judge(<list>of.labels, even, &of.request, self.models)
        self.blank.memo.resize(0 if of.request.teaching else snapshot_size(effects_of(self.in_hand.entities)))
        self.blank.put_verdict(out, self.models.classes)
        return False

    cdef void promise(self, Entry* entry, size_t awaited_at) noexcept:
        self.in_hand.of.score.entry, self.in_hand.of.score.awaited_at = entry, awaited_at

    cdef int teach(self, WaitingRecord record, str label, bint everyone) except -1:
        if record.body.at != NULL:
            self.in_hand = NULL
        return Stages.teach(self, record, label, everyone)

    cdef int settled(self, WaitingRecord record, str old, double now) except -1:
        if old is not None or not self.is_behind():
            self.catch_up()
            return Stages.settled(self, record, old, now)
        cdef Outcome o = self.outcome_of(record, record.label, now)
        if self.in_hand == NULL:
            self.weigh(o, self.models.verdict)
        cdef Notes notes = self.open
        cdef int kind = OUTCOME if self.in_hand == NULL else PROMPT_OUTCOME
        cdef Note* note = notes.add(kind, o.event, self.with_history, o.id)
        note.lane, note.label, note.place = notes.keep(o.lane), notes.keep(o.label), o.place
        note.of.outcome = OutcomeNote(
            notes.keep(o.prediction), notes.keep(o.decision), o.given, o.score, o.w, o.stake,
            o.scored_at, o.known_at, o.time, o.due, o.defaulted,
        )
        if self.in_hand != NULL:
            self.in_hand = <Note*>(notes.bytes.data() + self.in_hand_at)
        elif notes.bytes.size() > NOTE_BYTES:
            self.send()
        return 0

    cdef int refuse(self, str lane, int64_t place, error, original) except -1:
        self.catch_up()
        return Stages.refuse(self, lane, place, error, original)

    cdef int send(self) except -1:
        self.learner.send()
        if self.history is not None:
            self.history.visits = <Visits>self.learner.open.preface
        self.read(self.sent)
        self.open, self.sent = self.sent, self.open
        return self.read(self.sent) if self.learner.worker is None else 0

    cpdef catch_up(self):
        self.in_hand = NULL
        if self.is_behind():
            self.learner.finish()
            self.read(self.sent)
            self.read(self.open)

    cdef int read(self, Notes notes) except -1:
        cdef const char* at = notes.bytes.data()
        cdef const char* end = at + notes.bytes.size()
        try:
            while at < end:
                self.read_score(<Note*>at) if (<Note*>at).kind == SCORE else self.read_outcome(<Note*>at)
                at += (<Note*>at).length
        finally:
            notes.clear()
        return 0

    cdef int read_score(self, Note* note) except -1:
        cdef ScoreNote* of = &note.of.score
        cdef Slot slot = self.slot
        cdef Verdict verdict = slot.verdict
        recall(note, self.event, self.event.id)
        self.event.label = <str>note.label
        slot.judge(<list>of.labels, of.answer.probabilities, &of.request, self.models)
        slot.memo.assign(<const char*>&of.answer.memo, 0 if of.request.teaching else of.answer.memo_size)
        verdict.lane, verdict.place = <str>note.lane, note.place
        verdict.time, verdict.version = of.now, of.answer.events
        self.conclude(self.event, verdict, NAN, 0)
        if of.entry != NULL and of.later != NULL:
            fill_cells(value_in(of.entry) + of.awaited_at, of.later, self.awaited)
        if of.entry != NULL:
            self.verdicts.clear()
            slot.put_verdict(&self.verdicts, self.models.classes)
            pay(of.entry, &self.verdicts)
        return self.announce(self.event, verdict, of.repeat)

    cdef int read_outcome(self, Note* note) except -1:
        cdef OutcomeNote* of = &note.of.outcome
        cdef Outcome o = self.late_outcome
        recall(note, self.event, o.id)
        o.label, o.lane, o.place = <str>note.label, <str>note.lane, note.place
        o.prediction, o.decision, o.defaulted = <str>of.prediction, <str>of.decision, of.defaulted
        o.given, o.score, o.w, o.stake = of.given, of.score, of.w, of.stake
        o.scored_at, o.known_at, o.time, o.due = of.scored_at, of.known_at, of.time, of.due
        if note.kind == PROMPT_OUTCOME:
            self.weigh(o, self.slot.verdict)
        return self.tell(o)
