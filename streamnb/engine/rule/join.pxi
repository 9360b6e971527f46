# Late labels. `waiting` has what is known of each id, timed from when its wait began. `held` has
# the records whose own label may not be used yet, timed by when it may. An id is in at most one.

cdef double NOW = -INFINITY  # as the time when a label is due


@cython.final
cdef class Join:
    """Each method changes nothing if it raises EventError."""

    cdef readonly Store waiting, held
    cdef Scorer scorer
    cdef Counts counts
    cdef Codec codec
    cdef Kept kept
    cdef double wait
    cdef str default_label
    cdef bint relabel

    def __init__(
        self, Store waiting, Store held, Scorer scorer, Codec codec, double wait, default_label, relabel
    ):
        self.waiting, self.held, self.scorer, self.counts = waiting, held, scorer, scorer.counts
        self.codec, self.kept = codec, Kept(codec)
        self.wait, self.default_label, self.relabel = wait, default_label, relabel

    cdef int look(self, const string& id) except -1:
        """The id's stage. Its entry is then in `kept`."""
        cdef Entry* entry = self.waiting.find(id.data(), id.size())
        if entry == NULL:
            entry = self.held.find(id.data(), id.size())
        if entry == NULL:
            return UNKNOWN
        self.kept.load(value_in(entry), entry.size, entry.time)
        return self.kept.stage

    cdef int store(self, const string& id, int before, int stage, double time) except -1:
        """Put what the codec has written in place of the id's entry, which was of that stage."""
        cdef Store store = self.held if stage == HELD else self.waiting
        cdef Buffer out = self.codec.out
        if before != UNKNOWN:
            self.counts.waiting[before] -= 1
            if (before == HELD) != (stage == HELD):
                (self.held if before == HELD else self.waiting).remove(id.data(), id.size())
        self.counts.waiting[stage] += 1
        return store.put(id.data(), id.size(), time, out.bytes.data(), out.size())

    cdef int keep(self, Event event, int before, int stage, str label, double time) except -1:
        """Store the record that was scored last."""
        cdef Scorer scorer = self.scorer
        self.codec.begin(stage, label)
        if stage != LEARNED:
            self.codec.put_record(event, scorer.verdict, Memo(scorer.memo.data(), scorer.memo.size()))
        elif self.relabel:
            self.codec.put_record(event, scorer.verdict, Memo(NULL, 0))
        elif self.codec.owner >= 0:
            self.codec.put_owner(event)
        return self.store(event.id, before, stage, time)

    cdef int move(self, const string& id, int before, int stage, str label, double time) except -1:
        """Store the record in `kept` at another stage."""
        self.codec.begin(stage, label)
        if stage != LEARNED or self.relabel:
            self.codec.out.put(self.kept.rest.data, self.kept.rest.size)
        elif self.codec.owner >= 0:
            self.codec.put_owner(self.kept.event)
        return self.store(id, before, stage, time)

    cdef int label(self, const string& id, str label, double due, Passage passage) except -1:
        """Take a label for an id whose features have come in another record, or will."""
        cdef int stage = self.look(id)
        cdef Kept kept = self.kept
        cdef bint repeated = stage in (LABEL, LEARNED) or (stage == HELD and due != NOW)
        if repeated and (kept.label == label or not self.relabel):
            self.counts.of[REPEATED] += 1
            return 0
        if stage == LEARNED and not kept.rest.size:
            raise EventError(f"id {shown(id.decode())} was learned without --relabel, so its label stays")
        if stage not in (FEATURES, HELD) or due != NOW:
            self.scorer.check(None, label, False)
        if due != NOW and stage == FEATURES:
            return self.move(id, stage, HELD, label, due)
        if due == NOW and self.scorer.skips(passage.now):
            return 0
        if due == NOW and stage not in (UNKNOWN, LABEL):
            self.scorer.teach(kept, label, passage.now)
            return self.move(id, stage, LEARNED, label, passage.now)
        self.codec.begin(LABEL, label)
        self.codec.put_origin(passage.lane, passage.place)
        if due == NOW:
            return self.store(id, stage, LABEL, passage.now)
        self.codec.out.put_bytes(id.data(), id.size())  # it is held beside the id's own entry
        return self.store(string(), UNKNOWN, HELD, due)

    cdef inline bint is_due(self, double until) except -1:
        return self.held.due(until) < INFINITY or self.waiting.due(until - self.wait) < INFINITY

    cdef double fire(self, double until, Py_ssize_t* budget, Rule rule, Predictions out) except? -1:
        """Fire the timers before this time, in order. Gives the time reached, which falls short
        only if the budget ran out. Timers of one time are never parted."""
        cdef double due, since, last_due = -INFINITY, last_since = -INFINITY, reached = -INFINITY
        while True:
            due, since = self.held.due(until), self.waiting.due(until - self.wait)
            if due == INFINITY and since == INFINITY:
                self.held.horizon = max(self.held.horizon, until)
                self.waiting.horizon = max(self.waiting.horizon, until - self.wait)
                return until
            if budget[0] <= 0 and due > last_due and since > last_since and -INFINITY < reached < until:
                self.held.horizon = max(self.held.horizon, nextafter(last_due, INFINITY))
                self.waiting.horizon = max(self.waiting.horizon, nextafter(last_since, INFINITY))
                return reached
            if due <= since + self.wait:
                last_due = reached = due
            else:
                last_since, reached = since, since + self.wait
            self.ring(self.held if due <= since + self.wait else self.waiting, reached, rule, out)
            budget[0] -= 1

    cdef int ring(self, Store store, double now, Rule rule, Predictions out) except -1:
        cdef Entry* entry = store.pop()
        cdef Kept kept = self.kept
        cdef string id = string(key_in(entry), entry.key_size)
        cdef int stage = HELD if store is self.held else <uint8_t>value_in(entry)[0]
        self.counts.waiting[stage] -= 1
        if stage != HELD and (stage != FEATURES or self.default_label is None):
            self.counts.of[EXPIRED + stage] += 1
            return 0
        kept.load(value_in(entry), entry.size, entry.time)
        if kept.stage == LABEL:
            return self.release_label(now, rule, out)
        label = kept.label if stage == HELD else self.default_label
        if self.scorer.skips(now):
            if stage == FEATURES:
                self.counts.of[EXPIRED + FEATURES] += 1
            elif id.size():  # as if it had never had a label
                kept.unpack()
                self.move(id, UNKNOWN, FEATURES, None, max(kept.verdict.time, now - self.wait))
            return 0
        try:
            self.scorer.teach(kept, label, now)
        except EventError as error:
            record = dict(kept.event.row().items())
            if stage == HELD:
                record[rule.label_field] = label
            self.counts.of[EXPIRED + FEATURES] += stage == FEATURES
            return rule.refuse(
                kept.verdict.lane, kept.verdict.place, error, (None, msgspec.json.encode(record)), out
            )
        self.counts.of[DEFAULTED] += stage == FEATURES
        return self.move(id, UNKNOWN, LEARNED, label, now) if id.size() else 0

    cdef int release_label(self, double now, Rule rule, Predictions out) except -1:
        cdef Passage passage = Passage()
        cdef Kept kept = self.kept
        kept.unpack_origin()
        passage.lane, passage.place, passage.now = kept.verdict.lane, kept.verdict.place, now
        id, label = kept.source.text(), kept.label
        try:
            self.label(id.encode(), label, NOW, passage)
        except EventError as error:
            record = msgspec.json.encode({rule.id_field: id, rule.label_field: label})
            rule.refuse(passage.lane, passage.place, error, (None, record), out)
        return 0

    cdef int restart(self, double now, double was) except -1:
        """The times so far were those of arrival. Let every wait begin at this time."""
        self.waiting.rewrite(lambda key, time, value: (now, value))
        self.held.rewrite(lambda key, time, value: (now + max(0, time - was), value))
        return 0

    cdef int clear(self) except -1:
        """Only learned ids are left."""
        self.counts.of[EXPIRED + LEARNED] += self.counts.waiting[LEARNED]
        self.counts.waiting[LEARNED] = 0
        self.waiting.clear()
        self.held.clear()
        return 0

    def adopt(self, str id, int stage, double since, label, str source, record):
        """Store an entry of format 1. `record` is None, or (w, t, x, prediction, p, memo)."""
        cdef Event event = Event()
        cdef Verdict verdict = Verdict()
        cdef vector[double] probabilities
        cdef Events events
        self.codec.begin(stage, label)
        lane, _, place = source.rpartition(":")
        verdict.lane, verdict.place = (lane, int(place)) if lane and place.isdigit() else (source, -1)
        if record:
            w, t, x, prediction, given, memo = record
            event.w, event.t = NAN if w is None else w, NAN if t is None else t
            events, probabilities = Events([x]), list(given.values())
            event.cells = events.cells
            event.named.resize(self.codec.keys)
            verdict.time, verdict.labels, verdict.probabilities = since, list(given), probabilities.data()
            verdict.choice = verdict.labels.index(prediction) if prediction in given else -1
            self.codec.put_record(event, verdict, Memo(memo, len(memo)))
        elif stage == LABEL:
            self.codec.put_origin(verdict.lane, verdict.place)
        self.store(id.encode(), UNKNOWN, stage, since)
