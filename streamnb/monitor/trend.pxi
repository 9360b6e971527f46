# How the run has gone, period by period, for the dashboard's timeline.

cdef enum:
    PERIODS = 120
    LONGEST_PERIOD = 100_000  # records. From then on, the oldest periods are dropped


cdef struct Period:
    int64_t records  # at its end, counted as the watcher does
    double time
    int64_t scored, flagged, labelled, right, positives, predicted, found


@cython.final
cdef class Trend(Observer):
    cdef str positive
    cdef list labels  # of the last verdict
    cdef Py_ssize_t positive_place
    cdef vector[Period] periods
    cdef Period last
    cdef int64_t length, due, scored_count, labelled_count
    cdef readonly double flagged_share, label_delay  # of about 10,000 records, and 1,000 labels

    def __init__(self, str positive, stored=None):
        self.positive, self.length, self.due = positive, 50, 50
        if stored:
            self.periods, self.last = stored["periods"], stored["last"]
            self.length, self.due, self.scored_count, self.labelled_count = stored["counts"]
            self.flagged_share, self.label_delay = stored["means"]

    def export(self):
        return {
            "periods": self.periods,
            "last": self.last,
            "counts": [self.length, self.due, self.scored_count, self.labelled_count],
            "means": [self.flagged_share, self.label_delay],
        }

    def points(self):
        cdef vector[Period] periods = self.periods
        return periods

    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        if verdict.labels is not self.labels:
            self.labels = verdict.labels
            self.positive_place = self.labels.index(self.positive) if self.positive in self.labels else -2
        cdef int flagged = verdict.choice == self.positive_place
        self.scored_count += 1
        self.flagged_share += (flagged - self.flagged_share) / min(self.scored_count, 10_000)
        self.last.scored, self.last.flagged = self.last.scored + 1, self.last.flagged + flagged
        self.last.time = verdict.time
        self.step()
        return 0

    cdef int rejected(self, str lane, int64_t place, double time, error) except -1:
        self.step()
        return 0

    cdef int labelled(self, Outcome outcome) except -1:
        cdef double delay = max(0, outcome.time - outcome.scored_at)
        self.labelled_count += 1
        if delay < INFINITY:
            self.label_delay += (delay - self.label_delay) / min(self.labelled_count, 1000)
        if outcome.prediction is None:
            return 0
        cdef bint right = outcome.prediction == outcome.label, actual, predicted
        self.last.labelled, self.last.right = self.last.labelled + 1, self.last.right + right
        if self.positive is not None:
            actual = outcome.label == self.positive
            predicted = actual if right else outcome.prediction == self.positive
            self.last.positives += actual
            self.last.predicted += predicted
            self.last.found += actual and predicted
        return 0

    cdef inline void step(self) noexcept:
        self.last.records += 1
        if self.last.records < self.due:
            return
        self.periods.push_back(self.last)
        self.last = Period(self.last.records, self.last.time, 0, 0, 0, 0, 0, 0, 0)
        if self.periods.size() == PERIODS and self.length >= LONGEST_PERIOD:
            self.periods.erase(self.periods.begin())
        elif self.periods.size() == PERIODS:
            self.coarsen()
        self.due = self.last.records + self.length

    cdef void coarsen(self) noexcept:
        cdef Py_ssize_t i
        cdef Period a, b
        for i in range(PERIODS // 2):
            a, b = self.periods[2 * i], self.periods[2 * i + 1]
            self.periods[i] = Period(
                b.records, b.time, a.scored + b.scored, a.flagged + b.flagged, a.labelled + b.labelled,
                a.right + b.right, a.positives + b.positives, a.predicted + b.predicted, a.found + b.found,
            )
        self.periods.resize(PERIODS // 2)
        self.length *= 2
