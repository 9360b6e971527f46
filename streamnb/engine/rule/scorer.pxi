# Scores a record and teaches a label: the model, history and the observers, kept in step.


@cython.final
cdef class Scorer:
    cdef Learner model
    cdef History history  # or None
    cdef Threshold threshold
    cdef Counts counts
    cdef Clock clock
    cdef list observers, passed
    cdef object wording  # adds sentences to an explanation
    cdef str positive
    cdef Py_ssize_t positive_place  # among the verdict's labels, or -1
    cdef vector[double] skipped     # pairs of times, between which labels are not used
    # Of the record scored last.
    cdef Verdict verdict
    cdef vector[double] probabilities
    cdef string memo
    cdef Outcome outcome

    def __init__(
        self, Learner model, History history, Threshold threshold, Counts counts, Clock clock,
        observers, wording, positive, passed, skipped,
    ):
        """`passed` has the name of each field to copy, and its place among the named cells."""
        self.model, self.history, self.threshold = model, history, threshold
        self.counts, self.clock, self.observers, self.wording = counts, clock, observers, wording
        self.positive, self.passed = positive, list(passed)
        self.skipped = [time for span in skipped for time in span]
        self.verdict, self.outcome = Verdict(), Outcome()

    cdef inline bint skips(self, double now) noexcept:
        """Whether a label that becomes usable now is to be left unused. If so, it is counted."""
        cdef size_t i
        for i in range(0, self.skipped.size(), 2):
            if self.skipped[i] <= now < self.skipped[i + 1]:
                self.counts.of[UNUSED] += 1
                return True
        return False

    cdef int check(self, Event event, str label, bint features) except -1:
        self.model.acquire()
        try:
            if features:
                self.model.read(event.row(), True)
            if label is not None:
                self.model.check(label)
        finally:
            self.model.release()
        return 0

    cdef inline double time_of(self, Event event, double now) noexcept:
        """A record that is out of order is still as old as it says, for forgetting."""
        return event.t if self.clock.trusts(event.t) else now

    cdef int score(
        self, Event event, Passage passage, bint learning, str checked, bint teaching
    ) except -1:
        """Predict, and with `teaching` learn the label `checked`. An error changes nothing."""
        cdef Verdict verdict = self.verdict
        cdef Learner model = self.model
        cdef const double* p
        cdef Memo memo
        cdef int64_t version
        cdef Predictions out = passage.out
        why = None
        verdict.lane, verdict.place, verdict.time = passage.lane, passage.place, passage.now
        if self.history is not None:
            self.history.enrich(event, passage.now, self.time_of(event, passage.now))
        cdef Row x = event.row()
        x.waiting = learning and not teaching
        model.acquire()
        try:
            model.read(x, learning)
            if checked is not None:
                model.check(checked)
            p, version = model.score(), model.events()
            if verdict.labels is not model.labels():
                verdict.labels = model.labels()
                known = self.positive in verdict.labels
                self.positive_place = verdict.labels.index(self.positive) if known else -1
            self.probabilities.assign(p, p + len(verdict.labels))
            if learning and not teaching:
                memo = model.memo()
                self.memo.assign(memo.data, memo.size)
            if passage.reasons:
                why = model.explain()
            if teaching:
                model.learn(checked, weight_of(event), self.time_of(event, passage.now), Memo(NULL, 0))
        finally:
            model.release()
        self.decide()
        if why is not None:
            why["features"] = dict(islice(why["features"].items(), passage.reasons))
            out.explanations[len(out)] = self.wording(why, event.row())
        if self.passed:
            out.passed[len(out)] = {name: value_of(&event.named[i]) for name, i in self.passed}
        return out.add(event, verdict, version, self.threshold.value)

    cdef inline void decide(self) noexcept:
        cdef Verdict verdict = self.verdict
        cdef Py_ssize_t positive = self.positive_place, size = self.probabilities.size()
        verdict.probabilities = self.probabilities.data()
        verdict.score = NAN if self.positive is None else 0 if positive < 0 else verdict.probabilities[positive]
        if isnan(self.threshold.value):
            verdict.choice = most_probable(verdict.probabilities, size, -1)
        elif positive >= 0 and verdict.score >= self.threshold.value:
            verdict.choice = positive
        else:
            verdict.choice = most_probable(verdict.probabilities, size, positive)

    cdef int publish(self, Event event, Py_ssize_t own) except -1:
        """Count the record that was scored last as one of the stream."""
        self.counts.of[SCORED] += 1
        if self.positive_place >= 0:
            self.counts.of[FLAGGED] += self.verdict.choice == self.positive_place
            self.threshold.see(self.verdict.score)
        for observer in self.observers:
            (<Observer>observer).scored(event, own, self.verdict)
        return 0

    cdef Outcome outcome_of(self, Event event, Verdict verdict, str label, double now):
        cdef Outcome outcome = self.outcome
        cdef Py_ssize_t c
        outcome.label, outcome.event, outcome.w = label, event, weight_of(event)
        outcome.prediction = verdict.labels[verdict.choice] if verdict.choice >= 0 else None
        outcome.lane, outcome.place = verdict.lane, verdict.place
        outcome.scored_at, outcome.time, outcome.given, outcome.score = verdict.time, now, 0, 0
        for c in range(len(verdict.labels)):
            if <str>verdict.labels[c] == label:
                outcome.given = verdict.probabilities[c]
            if self.positive is not None and <str>verdict.labels[c] == self.positive:
                outcome.score = verdict.probabilities[c]
        return outcome

    cdef int taught(self, Event event, Verdict verdict, str label, double now) except -1:
        """The model has learned this label."""
        self.counts.of[TAUGHT if weight_of(event) else WEIGHTLESS] += 1
        if self.history is not None:
            self.history.label(event, label, verdict.time, now, None, 0)
        return self.report(self.outcome_of(event, verdict, label, now))

    cdef int report(self, Outcome outcome) except -1:
        for observer in self.observers:
            (<Observer>observer).labelled(outcome)
        return 0

    cdef int teach(self, Kept kept, str label, double now) except -1:
        """Learn a stored record, or move it to this class if it was learned."""
        cdef Event event = kept.event
        cdef Observer observer
        cdef Learner model = self.model
        kept.unpack()
        cdef double w = weight_of(event), t = self.time_of(event, kept.verdict.time)
        if self.history is not None:
            self.history.expect(event)
        model.acquire()
        try:
            model.read(event.row(), True)
            model.check(label)
            if self.history is not None:
                self.history.store.approach()
            if kept.stage == LEARNED:
                model.unlearn(kept.label, w, t)
                model.read(event.row(), True)
            model.learn(label, w, t, kept.memo)
        except EventError as error:
            source = source_of(kept.verdict.lane, kept.verdict.place)
            raise EventError(f"with the features from {source}: {error}") from None
        finally:
            model.release()
        if kept.stage != LEARNED:
            return self.taught(event, kept.verdict, label, now)
        self.counts.of[RELABELLED] += 1
        if self.history is not None:
            self.history.label(event, label, kept.verdict.time, now, kept.label, kept.since)
        for observer in self.observers:
            observer.retracted(self.outcome_of(event, kept.verdict, kept.label, now))
        return self.report(self.outcome_of(event, kept.verdict, label, now))


cdef inline double weight_of(Event event) noexcept:
    return 1 if isnan(event.w) else event.w


cdef enum Manner:  # what a record is for
    LEARNING   # the whole rule
    LABELLING  # it comes from --labels
    AWAITING   # /predict on a learner: its label is ignored, and with an id it waits for one
    SCORING    # a scorer's stream
    ASKING     # nothing changes


@cython.final
cdef class Passage:
    """How a record has come, and where its prediction goes."""

    cdef Manner manner
    cdef bint live  # from a request or a call, and not through the merge
    cdef Py_ssize_t reasons
    cdef str lane
    cdef int64_t place
    cdef double now
    cdef Predictions out
