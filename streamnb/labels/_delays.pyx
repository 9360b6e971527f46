"""The schedule of a learner. It samples the records that wait and the labels that come, and is
fitted again as they grow. Only counts and event times say when, so a restart changes nothing."""

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from streamnb.labels._schedule cimport Schedule
from streamnb.labels._waiting cimport WaitingRecord
from streamnb.records._cells cimport BLANK, BOOLEAN, OBJECT, TEXT, Cell, Field, hash_of, is_same, mixed
from streamnb.records._events cimport Event

import numpy as np

from ..state._names import stand_in
from . import completeness, horizons

cdef enum:  # the columns of a sample
    NUMBER, SCORED_AT, DELAY, FIELDS
    MOST_FIELDS = 24
    WIDTH = FIELDS + MOST_FIELDS

cdef enum:
    CLASSES = 8  # the last stands for all later ones
    LABELLED_ROWS = 1024
    COHORT_ROWS = 2048
    REPORTED_DELAYS = 1024
    LONGEST_PAUSE = 16384  # labels between two fits
    MANY_WAITING = 5
    SEASONED_LABELS = 1000  # a model with such a head start is not a young one
    HARMLESS_LABELS = 10    # so few cannot bias a model that has ten times as many

cdef double YOUNG_ODDS = completeness.YOUNG_SHARE / (1 - completeness.YOUNG_SHARE)  # that share of the age by then
cdef double TOLERANCE = 1e-5  # seconds
cdef double LEAST_UNTIMED = 60  # by the wall clock, a shorter delay says how fast a file was read


cdef object as_array(const vector[double]& rows, Py_ssize_t fields):
    return np.frombuffer((<char*>rows.data())[:8 * rows.size()]).reshape(-1, WIDTH)[:, :FIELDS + fields].copy()


cdef int from_array(vector[double]& rows, array) except -1:
    cdef bytes whole = np.pad(array, [(0, 0), (0, WIDTH - array.shape[1])], constant_values=NAN).tobytes()
    rows.assign(<const double*><const char*>whole, <const double*>(<const char*>whole + len(whole)))
    return 0


cdef int sample(vector[double]& kept, int64_t number, double delay) except -1:
    """Keep every one, then every other one, and so on."""
    cdef int64_t i, step = 1
    while number >= step * REPORTED_DELAYS:
        step *= 2
    if not number % step:
        if kept.size() == REPORTED_DELAYS:
            for i in range(REPORTED_DELAYS // 2):
                kept[i] = kept[2 * i]
            kept.resize(REPORTED_DELAYS // 2)
        kept.push_back(delay)
    return 0


@cython.final
cdef class LearnedSchedule(Schedule):
    cdef object clock
    cdef str default
    cdef double wait
    cdef Py_ssize_t keys
    cdef list fields, categories  # the names of the columns, and whether each is a category
    cdef vector[int] columns      # by a field's index: 1 more than its column, -1 for none, 0 if not known yet
    cdef vector[char] is_category
    cdef list classes
    cdef vector[int64_t] arrived  # by class
    cdef vector[vector[double]] labelled  # a ring for each class
    cdef vector[vector[double]] delays    # of each class's labels, at even steps from its first
    cdef vector[double] cohort            # in the order of their numbers
    cdef int level                        # one record in 2 ** level is in the cohort
    cdef int64_t admitted, waiting, labels, next_fit
    cdef double began, fitted_at, refit_at, patience
    cdef int64_t head_start  # the labels that were learned before any record waited
    cdef vector[vector[double]] strata
    cdef double row[WIDTH]

    def __init__(self, settings, clock, stored, int64_t learned):
        Schedule.__init__(self, stored)
        self.clock, self.default, self.wait = clock, settings.default_label, settings.label_wait
        self.keys, self.fields, self.categories, self.classes = len(settings.key_fields), [], [], []
        self.labels, self.refit_at, self.patience = learned, INFINITY, NAN
        if stored and "cohort" in stored:
            self.restore(stored)

    cdef int restore(self, dict stored) except -1:
        self.fields, self.classes = list(stored["fields"]), list(stored["classes"])
        self.categories = list(stored["categories"])
        self.is_category, self.arrived, self.strata = self.categories, stored["arrived"], stored["strata"]
        self.level, self.admitted, self.waiting, self.labels, self.next_fit, self.head_start = stored["counts"]
        self.began, self.fitted_at, self.refit_at, self.patience = stored["times"]
        self.delays = [each.tolist() for each in stored["delays"]]
        self.labelled.resize(len(self.classes))
        for c, rows in enumerate(stored["labelled"]):
            from_array(self.labelled[c], rows)
        self.holding, self.guessing = self.strata.size(), not isnan(self.patience) and self.default is not None
        return from_array(self.cohort, stored["cohort"])

    cdef list labelled_arrays(self):
        return [as_array(self.labelled[c], len(self.fields)) for c in range(self.labelled.size())]

    def export(self):
        if not self.admitted:
            return Schedule.export(self)
        return Schedule.export(self) | {
            "fields": self.fields[:], "categories": self.categories[:], "classes": self.classes[:],
            "arrived": self.arrived, "strata": self.strata, "delays": list(map(np.array, self.delays)),
            "counts": [self.level, self.admitted, self.waiting, self.labels, self.next_fit, self.head_start],
            "times": [self.began, self.fitted_at, self.refit_at, self.patience],
            "labelled": self.labelled_arrays(), "cohort": as_array(self.cohort, len(self.fields)),
        }

    cdef int read(self, Event event) except -1:
        """The record's own fields and its keys, as numbers in `row`."""
        cdef Py_ssize_t i
        for i in range(WIDTH):
            self.row[i] = NAN
        for i in range(event.own):
            self.read_cell(&event.cells[i], event.cells[i].kind in (TEXT, BOOLEAN))
        for i in range(self.keys):
            if event.named[i].kind != BLANK:
                self.read_cell(&event.named[i], True)
        return 0

    cdef inline int read_cell(self, const Cell* cell, bint is_category) except -1:
        cdef Py_ssize_t index = (<Field>cell.field).index
        if index < 0 or cell.kind == OBJECT:
            return 0
        if index >= <Py_ssize_t>self.columns.size() or not self.columns[index]:
            self.add_field(<Field>cell.field, is_category)
        if self.columns[index] < 0:
            return 0
        if cell.kind != TEXT:
            self.row[FIELDS + self.columns[index] - 1] = cell.number
        elif self.is_category[self.columns[index] - 1]:
            self.row[FIELDS + self.columns[index] - 1] = hash_of(cell.text, cell.size, 0) >> 40
        return 0

    cdef int add_field(self, Field field, bint is_category) except -1:
        if field.name not in self.fields and len(self.fields) < MOST_FIELDS:
            self.fields.append(field.name)
            self.categories.append(is_category)
            self.is_category.push_back(is_category)
        self.columns.resize(max(self.columns.size(), <size_t>field.index + 1))
        self.columns[field.index] = self.fields.index(field.name) + 1 if field.name in self.fields else -1
        return 0

    cdef inline bint is_seasoned(self) noexcept:
        return self.head_start >= SEASONED_LABELS

    cdef inline bint is_sampled(self, int64_t number) noexcept:
        return number and not mixed(number) & ((1ULL << self.level) - 1)

    cdef int64_t admit(self, WaitingRecord record) except -1:
        cdef double now = record.scored_at
        if not self.admitted:
            self.began, self.head_start, self.labels = now, self.labels, 0
        if now >= self.refit_at:
            self.fit(now)
        self.admitted += 1
        self.count_waiting(1)
        if self.cohort.size() == COHORT_ROWS * WIDTH:
            self.thin(now)
        if self.is_sampled(self.admitted):
            self.read(record.event)
            self.row[NUMBER], self.row[SCORED_AT] = self.admitted, now
            self.cohort.insert(self.cohort.end(), &self.row[0], &self.row[0] + WIDTH)
        return self.admitted

    cdef inline void count_waiting(self, int change) noexcept:
        self.waiting = max(0, self.waiting + change)
        self.doubtful = self.holding or (self.default is not None and self.waiting >= MANY_WAITING)

    cdef int thin(self, double now) except -1:
        """Drop the cohort's oldest if the rest span three of its longest waits, and else every other one."""
        rows = as_array(self.cohort, len(self.fields))
        ages, delays = now - rows[:, SCORED_AT], rows[:, DELAY]
        waits = np.where(np.isnan(delays), ages, np.nan_to_num(delays, posinf=self.wait))
        if ages[COHORT_ROWS // 4] >= 3 * waits.max():
            return from_array(self.cohort, rows[COHORT_ROWS // 4:])
        self.level += 1
        return from_array(self.cohort, rows[[self.is_sampled(number) for number in rows[:, NUMBER].astype(int)]])

    cdef int leave(self, WaitingRecord record, double delay) except -1:
        """With NaN, it is as if it had never come."""
        cdef size_t low = 0, high = self.cohort.size() // WIDTH, middle
        self.count_waiting(-(record.number > 0))
        if not self.is_sampled(record.number):
            return 0
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.cohort[middle * WIDTH] < record.number else (low, middle)
        if low * WIDTH < self.cohort.size() and self.cohort[low * WIDTH] == record.number:
            self.cohort[low * WIDTH + DELAY] = delay
            if isnan(delay):
                self.cohort.erase(self.cohort.begin() + low * WIDTH, self.cohort.begin() + (low + 1) * WIDTH)
        return 0

    cdef int drop(self, WaitingRecord record, bint expired) except -1:
        return self.leave(record, INFINITY if expired else NAN)

    cdef int arrive(self, WaitingRecord record) except -1:
        self.labels += 1
        if not self.admitted:
            return 0
        cdef double delay = max(0, record.known_at - record.scored_at)
        cdef Py_ssize_t c = 0, place
        while c < len(self.classes) and c < CLASSES - 1 and not is_same(<str>self.classes[c], record.label):
            c += 1
        if c == len(self.classes):
            self.classes.append(record.label)
            self.arrived.push_back(0)
            self.labelled.resize(c + 1)
            self.delays.resize(c + 1)
        self.leave(record, delay)
        self.read(record.event)
        self.row[SCORED_AT], self.row[DELAY] = record.scored_at, delay
        place = self.arrived[c] % LABELLED_ROWS * WIDTH
        if self.labelled[c].size() < <size_t>place + WIDTH:
            self.labelled[c].resize(place + WIDTH, NAN)
        memcpy(&self.labelled[c][place], self.row, (FIELDS + self.is_category.size()) * sizeof(double))
        sample(self.delays[c], self.arrived[c], delay)
        self.arrived[c] += 1
        if self.labels >= self.next_fit or not self.arrived[c] & (self.arrived[c] - 1):
            self.fit(record.known_at)
        return 0

    cdef int fit(self, double now) except -1:
        cdef double age = now - self.began
        labelled, timed = self.labelled_arrays(), self.clock.timed
        samples = horizons.Samples(
            labelled, as_array(self.cohort, len(self.fields)), 2.0 ** self.level, np.array(self.categories, bool)
        )
        strata = []
        if (timed or age >= LEAST_UNTIMED) and self.labels > min(<int64_t>HARMLESS_LABELS, self.head_start // 10):
            strata = horizons.strata_for(samples, now, self.wait, self.default is not None, self.holding)
        if not timed and not any([abs(horizon) >= LEAST_UNTIMED for *_, horizon in strata]):
            strata = []
        self.strata, self.holding, self.patience, self.completeness = strata, bool(strata), NAN, 1
        real = [rows for label, rows in zip(self.classes, labelled) if label != self.default]
        if self.holding and self.default is not None and self.wait and sum(map(len, real)) >= completeness.LEAST_LABELS:
            rows = np.concatenate(real)
            self.patience, self.completeness = completeness.estimate(
                rows[:, DELAY], now - rows[:, SCORED_AT], INFINITY if self.is_seasoned() else age, self.wait
            )
        self.guessing = not isnan(self.patience)
        self.count_waiting(0)
        self.fitted_at, self.next_fit = now, self.labels + min(1 + self.labels // 3, LONGEST_PAUSE)
        self.refit_at = now + max(age / 8, self.wait / 128) if self.holding or len(self.classes) < 2 else INFINITY
        return 0

    cdef double settle_time(self, WaitingRecord record, double now) except? -1:
        cdef const double* stratum = self.strata[0].data()  # field, value, left, horizon
        cdef double value
        if stratum[0] >= 0:
            self.read(record.event)
        while stratum[0] >= 0:
            value = self.row[FIELDS + <int>stratum[0]]
            stratum = self.strata[<int>stratum[2] + (
                not (value == stratum[1] if self.is_category[<int>stratum[0]] else value <= stratum[1])
            )].data()
        if stratum[3] >= 0:
            value = record.scored_at + stratum[3]
            return value if value > now + TOLERANCE else now
        return max(record.scored_at - stratum[3] + now - self.fitted_at, now + max(1, (now - record.scored_at) / 10))

    cdef double guess_time(self, double now) noexcept:
        if self.is_seasoned():
            return now + self.patience
        cdef double young = max((now - self.began) * YOUNG_ODDS, self.wait / 1024)
        return now + (self.patience if self.patience < young else young)

    def restart(self, double now):
        """The delays so far were by the wall clock, and say nothing of those in event time."""
        self.cohort.clear()
        for c in range(self.labelled.size()):
            from_array(self.labelled[c], np.tile([0, now, 0], (self.labelled[c].size() // WIDTH, 1)))
        self.strata.clear()
        self.holding = self.guessing = False
        self.began, self.refit_at, self.patience, self.completeness = now, INFINITY, NAN, 1

    def texts(self):
        return {*self.fields, *self.classes}

    def forget(self, erasure):
        for names in (self.fields, self.classes):
            names[:] = [stand_in() if name in erasure.gone else name for name in names]
        self.columns.clear()
