"""Joins each record with its label, and passes the label on: to history once it is known, and to the
models once that cannot bias them."""

cimport cython
from libc.math cimport INFINITY, NAN, fmin, isnan

from streamnb.labels._stores cimport NOWHERE, SETTLING, TIMED, WAITING
from streamnb.labels._waiting cimport (
    AMBIGUOUS, DEFAULTED, FEATURES, HELD, JOINED, KNOWN, LABEL, LEARNED, MARKED, ORIGIN, UNDATED, UNKNOWN, WHOLE,
)
from streamnb.records._cells cimport is_same
from streamnb.records._events cimport Reading
from streamnb.state._names cimport set_text

import msgspec

from ..errors import EventError, shown
from ._waiting import STAGES
from .report import report

COUNT_NAMES = (
    "learned", "weightless", "repeated", "relabelled", "defaulted", "after_default", "withdrawn", "no_outcome",
    "undated_labels", "skipped_labels", "expired_features", "expired_labels", "expired_learned",
)

cdef double NEVER = 1e300  # as the time when a wait began


cdef inline void stagger(WaitingRecord record) noexcept:
    """Put its timers back by under a millisecond. The records of one day would otherwise be learned
    class by class, in the order in which their labels came."""
    cdef double shift = record.number % 2048 * 2.0 ** -21
    record.scored_at += shift
    record.guess_at += shift
    record.event.due += shift


cdef class LabelListener:
    cdef int check_label(self, str label) except -1:
        raise NotImplementedError

    cdef bint put_verdicts(self, ByteWriter* out) except -1:
        raise NotImplementedError

    cdef void promise(self, Entry* entry, size_t awaited_at) noexcept:
        pass

    cpdef catch_up(self):
        pass

    cdef int teach(self, WaitingRecord record, str label, bint everyone) except -1:
        raise NotImplementedError

    cdef int known(self, WaitingRecord record, str label, str old, double old_time, double now) except -1:
        raise NotImplementedError

    cdef int settled(self, WaitingRecord record, str old, double now) except -1:
        raise NotImplementedError

    cdef int review(self, WaitingRecord record) except -1:
        raise NotImplementedError

    cdef int refuse(self, str lane, int64_t place, error, original) except -1:
        raise NotImplementedError


@cython.final
cdef class LabelJoin:
    def __init__(self, settings, stores, Reading reading, Schedule schedule, LabelListener listener, stored, counts):
        self.settings, self.schedule, self.listener = settings, schedule, listener
        self.records = WaitingRecords(stores, settings, reading, stored, listener.catch_up)
        self.fresh = WaitingRecord(self.records.names, reading, len(settings.key_fields))
        self.wait, self.delay = settings.label_wait, settings.label_delay or 0
        self.default, self.withdrawal = settings.default_label, settings.withdraw_label
        self.relabel, self.no_outcome = settings.relabel, frozenset(settings.no_outcome)
        self.skipped = [time for span in settings.skip_labels for time in span]
        self.counts = [counts.get(name, 0) for name in COUNT_NAMES]

    def export(self):
        return self.records.export() | {"schedule": self.schedule.export()}

    def report(self, counts):
        return report({"schedule": self.schedule.export(), "sizes": self.stages()}, counts)

    def stages(self):
        return self.records.stages()

    def totals(self):
        return dict(zip(COUNT_NAMES, list(self.counts)))

    cdef str class_of(self, str label):
        return None if is_same(label, self.withdrawal) else label

    cdef int check_correction(self, str label) except -1:
        cdef WaitingRecord record = self.records.found
        if self.relabel and label != record.label and not record.flags & (WHOLE | DEFAULTED):
            id = shown(record.key.decode().partition("\0")[0])
            was = "withdrawn" if record.label == self.withdrawal else "learned without --relabel"
            raise EventError(f"id {id} was {was}, so its label stays")
        return 0

    cdef bint skips(self, double now) noexcept:
        cdef size_t i
        for i in range(0, self.skipped.size(), 2):
            if self.skipped[i] <= now < self.skipped[i + 1]:
                return True
        return False

    cdef double usable_at(self, WaitingRecord record, double claimed, bint undated) noexcept:
        """When a label may be used, or NaN for at once. A time before its record's is no time to go by."""
        cdef Event event = record.event
        if claimed >= event.t or (isnan(event.t) and not isnan(claimed)):
            return claimed
        if isnan(claimed) and not undated:
            return NAN
        if self.delay:
            return record.scored_at + self.delay
        if not isnan(event.due):
            return event.due
        if isnan(claimed) and (isnan(event.t) or not self.dated):
            return NAN
        self.counts[UNDATED_LABELS] += 1
        return record.scored_at + self.wait

    cdef WaitingRecord begin(self, Event event, str lane, int64_t place, double now):
        cdef WaitingRecord record = self.fresh, found = self.records.found
        record.begin(event, lane, place, now)
        set_text(record.key, found.key.data(), found.key.size())
        record.owner, record.label = found.owner, event.label
        if self.records.found_in != NOWHERE:
            record.flags |= found.flags & AMBIGUOUS
        if event.label is not None:
            record.known_at = self.usable_at(record, event.label_t, True)
        elif self.records.found_in != NOWHERE:
            record.label, record.known_at = found.label, self.usable_at(record, found.known_at, found.flags & UNDATED)
        if record.known_at > now or (record.known_at == now and event.label is not None):
            record.stage = HELD
        return record

    cdef bint is_prompt(self, WaitingRecord record) noexcept:
        if record.stage == HELD or self.class_of(record.label) is None:
            return False
        return not (self.schedule.holding or record.event.due > record.scored_at or self.skips(record.scored_at))

    cdef int admit(self, WaitingRecord record) except -1:
        cdef double now = record.scored_at
        if record.event.label is not None and self.records.found_in != NOWHERE:
            self.counts[REPEATED] += 1  # a label that waited gives way to this one
        if record.label is not None and record.stage == FEATURES and self.skips(now):
            record.label = None
            self.counts[SKIPPED_LABELS] += 1
        if record.label is None and record.key.empty():
            return 0
        if record.taught is None:
            if record.label is None or self.default is not None:
                record.flags |= JOINED
            record.number = self.schedule.admit(record)
            if self.default is not None and isnan(record.event.due) and record.decision not in self.no_outcome:
                record.guess_at = self.schedule.guess_time(now)
            if self.schedule.holding or not isnan(record.event.due):
                stagger(record)
        if record.label is not None and record.stage == FEATURES:
            return self.arrive(record, record.label, now)
        if record.decision is not None and record.key.size():
            self.listener.review(record)
        return self.park(record, now)

    cdef int label(self, Event event, bint undated, str lane, int64_t place, double now) except -1:
        cdef WaitingRecord label = self.fresh, found = self.records.found
        label.begin(None, lane, place, now)
        label.key, label.owner, label.label, label.known_at = found.key, found.owner, event.label, event.label_t
        if undated:
            label.flags |= UNDATED
        return self.apply(label, UNKNOWN if self.records.found_in == NOWHERE else found.stage, now)

    cdef int apply(self, WaitingRecord label, int stage, double now) except -1:
        """`stage` is that of the record found."""
        cdef WaitingRecord record = self.records.found
        cdef double usable = label.known_at
        if stage == FEATURES or stage == HELD:
            usable = self.usable_at(record, label.known_at, label.flags & UNDATED)
        cdef bint after_default = stage == LEARNED and record.flags & DEFAULTED
        cdef bint repeated = stage != FEATURES and stage != UNKNOWN and (stage != HELD or usable > now)
        if repeated and not after_default and (record.label == label.label or not self.relabel):
            self.counts[REPEATED] += 1
            return 0
        if stage == LEARNED:
            self.check_correction(label.label)
        if label.label != self.withdrawal:
            self.listener.check_label(label.label)
        if usable > now and stage == FEATURES:
            record.stage, record.label, record.known_at = HELD, label.label, usable
            return self.park(record, now)
        if usable > now and not (stage == UNKNOWN and label.flags & UNDATED):  # it is held beside the id's own entry
            label.awaited, self.records.found_in = label.key.decode(), NOWHERE
            label.key.clear()
            return self.store(label, TIMED, usable)
        if self.skips(now):
            self.counts[SKIPPED_LABELS] += 1
            return 0
        if stage == UNKNOWN or stage == LABEL:
            return self.store(label, WAITING, NEVER if label.flags & UNDATED else now)
        if stage == FEATURES or stage == HELD:
            return self.arrive(record, label.label, now)
        return self.correct(record, label.label, now)

    cdef int arrive(self, WaitingRecord record, str label, double now) except -1:
        """The record's first label has become known."""
        record.unpack()
        record.label, record.known_at, record.stage = label, now, KNOWN
        if is_same(label, self.withdrawal):
            self.listener.teach(record, None, False)
            self.listener.known(record, None, None, 0, now)
            self.schedule.drop(record, False)
            self.counts[WITHDRAWN] += 1
            record.stage, record.flags = LEARNED, record.flags & AMBIGUOUS
            return self.park(record, now)
        cdef bint was_holding = self.schedule.holding
        cdef bint was_prompt = record.taught is not None and record.body.at == NULL
        self.schedule.arrive(record)
        cdef bint settles = was_prompt or record.flags & DEFAULTED or self.settle_time(record, now) <= now
        self.listener.teach(record, label, settles)
        self.listener.known(record, label, None, 0, now)
        self.settle(record, now) if settles else self.park(record, now)
        return self.release_all(now) if was_holding and not self.schedule.holding else 0

    cdef int correct(self, WaitingRecord record, str label, double now) except -1:
        """Another label has come for a record that is known or learned. Without --relabel that is a
        real one after the default, and only history takes it."""
        cdef str old = record.label, new = None if label == self.withdrawal else label
        cdef bint in_full = self.relabel and record.flags & WHOLE and label != old
        if in_full:
            record.unpack()
            self.listener.teach(record, new, False)
            self.counts[RELABELLED] += 1
        if label != old:
            self.listener.known(record, new, old, record.known_at, now)
        self.counts[AFTER_DEFAULT] += bool(record.flags & DEFAULTED)
        record.label, record.known_at, record.flags = new, now, record.flags & ~DEFAULTED
        if in_full and record.stage == LEARNED:
            self.listener.settled(record, old, now)
        if new is None:
            record.stage, record.label, record.flags = LEARNED, label, record.flags & AMBIGUOUS
            self.counts[WITHDRAWN] += 1
        return self.park(record, now)

    cdef double settle_time(self, WaitingRecord record, double now) except? -1:
        if self.draining or (isnan(record.event.due) and not self.schedule.holding):
            return now
        if not isnan(record.event.due):
            return record.event.due
        return fmin(
            self.schedule.settle_time(record, now), record.scored_at + self.wait if record.flags & JOINED else NAN
        )

    cdef int settle(self, WaitingRecord record, double now) except -1:
        """The models have its label."""
        self.counts[WEIGHTLESS if record.event.w == 0 else TAUGHT] += 1
        self.listener.settled(record, None, now)
        record.stage, record.guess_at = LEARNED, NAN
        if not (self.relabel or record.flags & MARKED):
            record.flags &= ~(WHOLE if record.flags & DEFAULTED else WHOLE | ORIGIN)
        return self.park(record, now)

    cdef int guess(self, WaitingRecord record, double now) except -1:
        """Teach it with what is known by now, as every record of its age is. An error will be met
        again when it settles."""
        record.guess_at = NAN
        if self.draining or self.default is None:
            return 0
        if not self.schedule.guessing or self.skips(now):
            record.guess_at = now + max(now - record.scored_at, self.wait / 64)
            return 0
        record.unpack()
        try:
            self.listener.teach(record, record.label if record.stage == KNOWN else self.default, True)
        except EventError:
            pass
        return 0

    cdef int end_wait(self, WaitingRecord record, double now) except -1:
        cdef bint skipped = self.default is not None and self.skips(now)
        if self.default is not None and not skipped and record.decision not in self.no_outcome:
            record.flags |= DEFAULTED
            self.arrive(record, self.default, now)
            self.counts[DEFAULTED_RECORDS] += 1
            return 0
        if record.taught is not None:
            record.unpack()
            self.listener.teach(record, None, False)
        self.counts[SKIPPED_LABELS] += skipped
        self.counts[NO_OUTCOME if record.decision in self.no_outcome else EXPIRED + FEATURES] += 1
        return self.schedule.drop(record, True)

    cdef int park(self, WaitingRecord record, double now) except -1:
        """Store it until its next timer."""
        cdef double due = record.event.due
        if record.stage == LEARNED:
            return self.store(record, WAITING, now) if record.key.size() else 0
        if record.guess_at >= record.scored_at + self.wait:
            record.guess_at = NAN
        if record.stage == KNOWN:
            record.unpack()
            return self.store(
                record, SETTLING if isnan(due) else TIMED, fmin(self.settle_time(record, now), record.guess_at)
            )
        cdef double timer = fmin(record.known_at if record.stage == HELD else due, record.guess_at)
        return self.store(record, WAITING, record.scored_at) if isnan(timer) else self.store(record, TIMED, timer)

    cdef int store(self, WaitingRecord record, int store, double time) except -1:
        cdef bint is_owed = record.write(&self.records.out) and not self.listener.put_verdicts(&self.records.out)
        self.records.put(record, store, time)
        if is_owed:
            self.listener.promise(self.records.owe(store), record.awaited_at)
        return 0

    cdef double fire(self, double until, Py_ssize_t* budget) except? -1:
        cdef double time, reached = -INFINITY
        while (time := self.records.next_timer(until)) < INFINITY:
            if budget[0] <= 0 and time > reached and not self.records.is_tied(time) and -INFINITY < reached < until:
                self.records.pass_time(NAN)
                return reached
            reached = max(reached, time)
            self.ring(time)
            budget[0] -= 1
        self.records.pass_time(until)
        return until

    cdef int ring(self, double now) except -1:
        cdef WaitingRecord record = self.records.found
        cdef bint waited = self.records.next_store == WAITING
        cdef int stage = self.records.pop()
        if waited and stage != FEATURES:
            self.counts[EXPIRED + stage] += 1
            return 0
        label = record.label
        try:
            if stage == LABEL:
                record.key = record.awaited.encode()
                record = self.fresh
                record.load(self.records.found.stored.data(), self.records.found.stored.size())
                record.key, record.awaited = self.records.found.key, None
                return self.apply(record, self.records.find(), now)
            if stage == FEATURES and (waited or record.event.due <= now):
                return self.end_wait(record, now)
            if stage == HELD and record.known_at <= now:
                if not self.skips(now):
                    return self.arrive(record, label, now)
                self.counts[SKIPPED_LABELS] += 1  # as if it had never had a label
                record.stage, record.label = FEATURES, None
                record.scored_at = max(record.scored_at, now - self.wait)
                return self.park(record, now) if record.key.size() else self.schedule.drop(record, True)
            if record.guess_at <= now:
                self.guess(record, now)
            if stage == KNOWN:
                record.unpack()
                if self.settle_time(record, now) <= now:
                    self.listener.teach(record, label, True)
                    return self.settle(record, now)
            return self.park(record, now)
        except EventError as error:
            self.counts[EXPIRED + FEATURES] += stage == FEATURES
            return self.refuse(record, label, error)

    cdef int release_all(self, double now) except -1:
        """The classes have turned out to be equally late, so nothing need wait for another."""
        cdef WaitingRecord record = self.records.found
        while self.records.pop_settling():
            record.unpack()
            try:
                self.listener.teach(record, record.label, True)
            except EventError as error:
                self.refuse(record, record.label, error)
            else:
                self.settle(record, now)
        return 0

    cdef int refuse(self, WaitingRecord record, str label, error) except -1:
        fields = dict(record.event.row().items())
        if record.stage == LABEL:
            fields = {self.settings.id: record.key.decode().partition("\0")[0]}
        if label is not None:
            fields[self.settings.label] = label
        return self.listener.refuse(record.lane, record.place, error, (None, msgspec.json.encode(fields)))

    def stage_of(self, bytes key):
        """Its name, or None if no record has this key."""
        self.records.found.key = key
        cdef int stage = self.records.find()
        return None if stage == UNKNOWN else STAGES[stage]

    def mark(self, bytes key, str text, double now):
        """Label a record that waits. Gives what `unmark` needs."""
        cdef WaitingRecord record = self.records.found
        label = record.reading.label(text)
        if not label or label == self.withdrawal:
            raise EventError(f"the label is {shown(text)}: expected a class")
        self.listener.check_label(label)
        self.stage_of(key)
        before = [label, record.stage, record.label, record.known_at]
        record.flags |= MARKED
        self.arrive(record, label, now)
        return before

    def unmark(self, bytes key, before, double now):
        cdef WaitingRecord record = self.records.found
        label, *before = before
        if self.stage_of(key) is None or not record.flags & MARKED or record.label != label:
            raise EventError("its label has been replaced since, or its wait has ended")
        record.unpack()
        self.listener.teach(record, None, False)
        self.listener.known(record, None, label, record.known_at, now)
        if record.stage == LEARNED:
            record.label = None
            self.listener.settled(record, label, now)
            self.counts[WEIGHTLESS if record.event.w == 0 else TAUGHT] -= 1
        record.stage, record.label, record.known_at = before
        record.flags &= ~MARKED
        self.park(record, now)

    def drain(self, Py_ssize_t budget):
        """No label can come any more: release what is held, and end every wait. True when done."""
        cdef int64_t* sizes = self.records.sizes
        self.draining = True
        while sizes[FEATURES] or sizes[LABEL] or sizes[HELD] or sizes[KNOWN]:
            if self.fire(INFINITY, &budget) < INFINITY:
                return False
        self.counts[EXPIRED + LEARNED] += sizes[LEARNED]
        self.records.clear()
        self.draining = False
        return True

    def restart(self, now, was):
        self.records.restart(now, was)
        self.schedule.restart(now)

    def erase(self, erasure, bint unlearning):
        """With `unlearning`, the models give back what they have learned of the records that are whole."""
        def take_back(WaitingRecord record):
            try:
                return unlearning and not self.listener.teach(record, None, False)
            except EventError:
                return False

        settings, by_id = self.settings, erasure.name == self.settings.id
        kept = self.records.erase(erasure, settings, take_back)
        if erasure.name == settings.per:
            return
        if kept is None or not by_id:
            erasure.remains.append("The model keeps what it learned from any records that are no longer stored.")
        elif kept:
            erasure.remains.append("The model keeps what it learned from the record: only --relabel stores that.")
        if settings.id and not by_id and not self.relabel:
            erasure.remains.append("The ids of its learned records stay until their wait ends.")

    def texts(self):
        return {*self.records.names.export(), *self.schedule.texts()}

    def forget(self, erasure):
        self.fresh.awaited_row = None  # its names may get other numbers
        self.records.forget(erasure)
        self.schedule.forget(erasure)
