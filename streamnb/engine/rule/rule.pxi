# The event rule: what each record does, whichever way it came. docs/guides/time.md gives it as a table.

cdef Py_ssize_t UNBOUNDED = 1 << 62
MANNERS = {"learn": LEARNING, "await": AWAITING, "score": SCORING, "ask": ASKING}


@cython.final
cdef class Rule:
    """For one thread at a time. Without `join` it only scores."""

    cdef Reading reading
    cdef Clock clock
    cdef Counts counts
    cdef Scorer scorer
    cdef Join join
    cdef History history
    cdef str label_field, id_field
    cdef double delay
    cdef bint dated, expects_time  # there is a --label-time; a --time
    cdef Py_ssize_t reasons
    cdef Event event, coming

    def __init__(self, settings, Reading reading, Scorer scorer, Join join):
        self.reading, self.scorer, self.join, self.event = reading, scorer, join, Event()
        self.clock, self.counts, self.history = scorer.clock, scorer.counts, scorer.history
        self.label_field, self.id_field, self.reasons = settings.label, settings.id, settings.explain
        self.delay, self.dated = settings.label_delay or 0, bool(settings.label_time)
        self.expects_time, self.coming = bool(settings.time), Event()

    cdef int split(self, Events events, Py_ssize_t row, Event event, Manner manner, double stamp) except -1:
        """`stamp` is the time that the source gives the record, or NaN."""
        self.reading.split(events, row, event)
        if manner == LABELLING:
            if event.id.empty() or event.label is None:
                field = self.id_field if event.id.empty() else self.label_field
                raise EventError(f"a record from --labels needs the field {shown(field)}", field)
            event.t, event.label_t = event.t if isnan(event.label_t) else event.label_t, NAN
        elif manner != LEARNING:
            event.label, event.label_t = None, NAN
        if isnan(event.t) and (manner == LABELLING or not self.expects_time):
            event.t = stamp
        return self.clock.check(event)

    cdef inline int expect(self, Events events, Py_ssize_t row) except -1:
        """Have the processor fetch what a coming record will look up."""
        cdef bint joins = self.join is not None and self.id_field is not None
        if not (joins or self.history is not None) or row >= <Py_ssize_t>events.spans.size():
            return 0
        self.reading.glimpse(events, row, self.coming)
        if joins:
            self.join.waiting.approach()
            self.join.waiting.expect(self.coming.id.data(), self.coming.id.size())
            self.join.held.expect(self.coming.id.data(), self.coming.id.size())
        if self.history is not None:
            self.history.store.approach()
            self.history.expect(self.coming)
        return 0

    cdef inline bint is_only_a_label(self, Event event, Manner manner, int stage) noexcept:
        if event.label is None or event.id.empty():
            return False
        return manner == LABELLING or event.bare or stage == FEATURES

    cdef inline bint only_scores(self, Event event, Manner manner) noexcept:
        return manner >= SCORING or (manner == AWAITING and (event.id.empty() or self.join is None))

    cdef int check(self, Event event, Manner manner) except -1:
        """Raise now what taking the record would, as far as that can be known."""
        cdef bint alone = self.is_only_a_label(event, manner, UNKNOWN)
        if self.history is not None and not alone:
            self.check_keys(event)
        if not alone and event.label is not None:
            alone = self.is_only_a_label(event, manner, self.join.look(event.id))
        return self.scorer.check(event, event.label, not alone)

    cdef int check_keys(self, Event event) except -1:
        cdef string keys
        cdef Py_ssize_t i
        for i in range(self.join.codec.keys if self.join is not None else 0):
            append_text(keys, &event.named[i])
        return 0

    cdef inline double due(self, Event event, bint alone, double now) noexcept:
        """When the record's own label may be used."""
        if not isnan(event.label_t):
            return event.label_t if event.label_t >= now else NOW
        return now + self.delay if self.delay and not alone else NOW

    cdef bint take(self, Event event, Passage passage, Py_ssize_t* budget) except -1:
        """False if timers used up the budget before the record's turn came.

        EventError means that the record has changed nothing, the clock included.
        """
        cdef Clock clock = self.clock
        cdef Py_ssize_t own = event.cells.size()
        cdef bint trusted = clock.trusts(event.t), late = trusted and clock.timed and event.t < clock.now
        passage.now = clock.moment(event.t, passage.live)
        if self.only_scores(event, passage.manner):
            self.scorer.score(event, passage, False, None, False)
            if passage.manner != ASKING:
                self.counts.of[STALE] += late and self.history is not None and self.join is None
                self.scorer.publish(event, own)
            return True
        if trusted and not clock.timed:
            self.check(event, passage.manner)
            self.start(event.t if not (passage.live and clock.behind) else -INFINITY, event.t)
        cdef double target = clock.target(event.t, passage.live)
        if target > clock.now and self.join.is_due(target):
            self.check(event, passage.manner)
            if not self.advance(target, budget, passage.out):
                return False
        self.handle(event, passage)
        if target > clock.now:
            self.advance(target, budget, passage.out)
        if trusted:
            clock.latest = max(clock.latest, event.t)
        self.counts.of[LATE] += late
        self.counts.of[AHEAD] += not trusted and not isnan(event.t)
        return True

    cdef int handle(self, Event event, Passage passage) except -1:
        cdef Join join = self.join
        cdef Scorer scorer = self.scorer
        cdef Py_ssize_t own = event.cells.size()
        cdef str label = event.label
        cdef double now = passage.now
        if self.is_only_a_label(event, passage.manner, UNKNOWN):
            return join.label(event.id, label, self.due(event, True, now), passage)
        cdef int stage = UNKNOWN if event.id.empty() else join.look(event.id)
        cdef double due = NOW if label is None else self.due(event, False, now)
        if self.is_only_a_label(event, passage.manner, stage):
            return join.label(event.id, label, due, passage)
        cdef bint fresh = stage in (UNKNOWN, LABEL)
        if stage == LABEL and label is None:
            label = join.kept.label
        if not fresh and label is not None:
            scorer.check(event, label, True)
        elif label is not None and due == NOW and scorer.skipped.size():
            scorer.check(event, label, True)
            label = None if scorer.skips(now) else label
        cdef bint teaching = fresh and label is not None and due == NOW
        scorer.score(event, passage, True, label, teaching)
        scorer.publish(event, own)
        if not fresh:
            return 0 if label is None else join.label(event.id, label, due, passage)
        if self.history is not None:
            self.history.count(event, own)
        if event.label is not None:
            self.counts.of[REPEATED] += stage == LABEL  # a label that waited gives way to this one
            self.counts.of[UNDATED] += self.dated and isnan(event.label_t) and not self.delay
        if teaching:
            scorer.taught(event, scorer.verdict, label, now)
        elif label is not None:
            return join.keep(event, stage, HELD, label, due)
        if event.id.size():
            join.keep(event, stage, LEARNED if teaching else FEATURES, label, now)
        return 0

    cdef int start(self, double now, double first) except -1:
        """The first record with a time has come."""
        cdef Clock clock = self.clock
        if clock.now > -INFINITY or self.join.waiting.size or self.join.held.size:
            self.join.restart(first, max(clock.now, clock.wall) if clock.now == -INFINITY else clock.now)
            if self.history is not None:
                self.history.restart(first)
        clock.timed, clock.now = True, now
        return 0

    cdef bint advance(self, double until, Py_ssize_t* budget, Predictions out) except -1:
        cdef double reached = self.join.fire(until, budget, self, out)
        self.clock.now = max(self.clock.now, reached)
        if self.history is not None:
            self.history.expire(self.clock.now)
        return reached == until

    cdef int refuse(self, str lane, int64_t place, error, original, Predictions out) except -1:
        cdef Observer observer
        self.counts.of[REJECTED] += 1
        out.letters.append(DeadLetter(source_of(lane, place), str(error), *original))
        for observer in self.scorer.observers:
            observer.rejected(lane, place, self.clock.now, error)
        return 0

    def catch_up(self, Py_ssize_t budget, Predictions out):
        """Move the clock to the latest time accepted, if nothing holds it back. True if it moved."""
        cdef Clock clock = self.clock
        if self.join is None or clock.behind or clock.cut_off or clock.latest <= clock.now:
            return False
        self.advance(clock.latest, &budget, out)
        return True

    def drain(self, Py_ssize_t budget, Predictions out):
        """No label can come any more: release what is held, and end every wait. True when done."""
        cdef int64_t* waiting = self.counts.waiting
        while waiting[FEATURES] or waiting[LABEL] or waiting[HELD]:
            if self.join.fire(INFINITY, &budget, self, out) < INFINITY:
                return False
        self.join.clear()
        return True

    def apply(self, Events events, str lane, int64_t first, str manner, original, reasons=None):
        """Take records that have come live. Their places count from `first`, unless that is -1.

        Gives the predictions, the row of each, and (row, error) for each record that is refused.
        `original(row)` gives the key and value of its dead letter. If it is None, the first refusal
        ends the call, and makes no dead letter.
        """
        cdef Passage passage = Passage()
        cdef Py_ssize_t row, budget = UNBOUNDED
        passage.manner, passage.live, passage.lane = MANNERS[manner], True, lane
        passage.out, passage.reasons = Predictions(), self.reasons if reasons is None else reasons
        cdef bint counted = passage.manner in (LEARNING, SCORING)
        cdef int64_t scored = self.counts.of[SCORED]
        rows, faults = [], []
        for row in range(len(events)):
            passage.place = first + row if first >= 0 else -1
            self.counts.of[RECORDS] += counted
            if events.spans[row].size < 0 and row not in events.unreadable:
                self.counts.of[SKIPPED] += counted
                continue
            try:
                self.split(events, row, self.event, passage.manner, NAN)
                self.take(self.event, passage, &budget)
            except EventError as error:
                faults.append((row, error))
                if original is not None:
                    self.refuse(lane, passage.place, error, original(row), passage.out)
            if len(passage.out) > len(rows):
                rows.append(row)
            if faults and original is None:
                break
        if not counted:
            self.counts.of[SCORED] = scored
        return passage.out, rows, faults

    def rehearse(self, Events events, str manner):
        """The row and error of the first record that `apply` would refuse, or None."""
        cdef Event event = self.event
        cdef Learner model = self.scorer.model
        cdef Manner how = MANNERS[manner]
        cdef Py_ssize_t row
        cdef int stage
        cdef bint first = True
        cdef Row x
        earlier = set()  # the ids whose features would be waiting
        for row in range(len(events)):
            if events.spans[row].size < 0 and row not in events.unreadable:
                continue
            try:
                self.split(events, row, event, how, NAN)
                self.check_keys(event)
                if self.only_scores(event, how):
                    model.acquire()
                    try:
                        model.read(event.row(), False)
                    finally:
                        model.release()
                    continue
                stage = FEATURES if <bytes>event.id in earlier else self.join.look(event.id)
                if stage == LEARNED and self.join.relabel and not self.join.kept.rest.size:
                    if event.label not in (None, self.join.kept.label):
                        self.join.label(event.id, event.label, NOW, None)
                x = event.row()
                if self.is_only_a_label(event, how, stage):
                    x.size = 0
                    if stage in (FEATURES, HELD) and <bytes>event.id not in earlier:
                        self.join.kept.unpack()
                        x = self.join.kept.event.row()
                elif event.label is None and stage == UNKNOWN and event.id.size():
                    earlier.add(event.id)
                model.acquire()
                try:
                    model.rehearse(x, event.label, first)
                finally:
                    model.release()
                first = False
            except EventError as error:
                return row, error
        return None
