"""Feeds each record to the checks, and ends their windows.

A check that is calm is thinned: only one record in four is looked at, until a window seems odd.
"""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.math cimport NAN, exp, isnan
from libc.stdint cimport int16_t, int64_t, uint64_t
from libcpp.vector cimport vector

from streamnb.model.slots._verdict cimport Outcome, Verdict
from streamnb.monitor._checks cimport (
    ACCEPTED, UNCHANGED, WINDOW_SIZE, Change, Check, CheckState, LossCheck, PresenceCheck,
    RejectionCheck, SilenceCheck, StuckCheck, with_odds,
)
from streamnb.monitor._distribution cimport DistributionCheck, OutlierCheck
from streamnb.monitor._observers cimport ANY_RECORDS, Observer
from streamnb.records._cells cimport BLANK, Cell, Field, field_named, has_number, mixed
from streamnb.records._events cimport Event

from streamnb.errors import field_of

cdef enum:
    WATCHED_FIELDS = 256
    SETTLED_LABELS = 2000  # until then the model is still finding its feet, and its scores move
    UNLOOKED = -1
    UNWATCHED = -2

CHANGES = (None, "fired", "resolved", "accepted")
SCORE_EDGES = [0.01, 0.1, 0.5, 0.9]


cdef inline bint is_sampled(uint64_t number) noexcept:
    """One in four. The golden ratio's multiples spread evenly, and follow no period of the data."""
    return not number * <uint64_t>0x9E3779B97F4A7C15ULL >> 62


cdef int add_verdict(DistributionCheck check, Verdict verdict, uint64_t number) except -1:
    """A score that hovers at a bin's edge, or between two classes, must not seem to leap. So its
    odds are blurred by up to a factor of 2, and a class is drawn by its probability."""
    cdef double draw = (mixed(number + 1) >> 11) / <double>(1ULL << 53)
    cdef Py_ssize_t c = 0
    if check.fixed:
        return check.add_number(with_odds(verdict.score, exp(1.4 * draw - 0.7)))
    while c < len(verdict.labels) - 1 and draw >= verdict.probabilities[c]:
        draw, c = draw - verdict.probabilities[c], c + 1
    return check.add_label(verdict.labels[c])


@cython.final
cdef class FieldChecks:
    """One feature's checks."""

    cdef readonly PresenceCheck presence
    cdef readonly DistributionCheck values
    cdef readonly OutlierCheck outliers

    def __init__(self, str name):
        self.presence, self.values = PresenceCheck("missing", name), DistributionCheck("shift", name)
        self.outliers = OutlierCheck("outliers", name)


cdef struct WindowCounts:
    int64_t records, labels
    int64_t scored, sampled, refused  # in this window
    bint thinned             # every field is
    double now               # the latest event time, or NaN
    double trouble_from, trouble_until  # when a field was last at fault
    bint tainted             # a record of that time has been learned in this window


@cython.final
cdef class DriftDetector(Observer):
    """It calls `note(check, change)` while the window is still there to see, and after such a
    window `tell(lane, place, time)`."""

    cdef object note, tell
    cdef bint noted
    cdef public object is_plain_gaussian
    cdef WindowCounts at
    cdef readonly dict tracks  # by name
    cdef list listed
    cdef list suspects  # the outlier checks that have had a fault to follow
    cdef list suspect_fields
    cdef vector[int16_t] places  # in `listed`, by a field's index
    cdef readonly list keys      # the presence of each field that names an entity or a key
    cdef readonly list repeats   # whether each of those sticks; then the id, and the time
    cdef readonly PresenceCheck ids, times, carried
    cdef readonly RejectionCheck refusals
    cdef readonly DistributionCheck scores, mix
    cdef readonly SilenceCheck silence
    cdef readonly LossCheck loss
    cdef readonly dict reasons  # of this window's refusals: [count, an example], by field
    cdef bint learning, holding
    cdef public object check_more  # called with the time at each window's end; True if it has noted a change

    def __init__(self, settings, bint learning, note, tell):
        self.note, self.tell, self.learning = note, tell, learning
        self.tracks, self.listed, self.suspects, self.reasons = {}, [], [], {}
        self.is_plain_gaussian = frozenset().__contains__
        self.holding = learning and bool(settings.label_delay or settings.label_time)
        self.at.now = self.at.trouble_from = self.at.trouble_until = NAN
        self.keys = [PresenceCheck("missing", name) for name in settings.key_fields]
        self.repeats = [StuckCheck(name) for name in settings.key_fields]
        self.repeats += [StuckCheck(settings.id, is_id=True), StuckCheck(settings.time, is_time=True)]
        self.ids, self.times = PresenceCheck("needed", settings.id), PresenceCheck("needed", settings.time)
        self.carried, self.silence = PresenceCheck("carried", settings.label), SilenceCheck("silence", settings.label)
        self.refusals, self.loss = RejectionCheck("rejections", None), LossCheck("quality", None, 2)
        self.scores = DistributionCheck("predictions", None, SCORE_EDGES if settings.positive else None)
        self.mix = DistributionCheck("labels", settings.label)

    @property
    def records(self):
        return self.at.records

    @property
    def tallies(self):
        return self.at

    @tallies.setter
    def tallies(self, stored):
        self.at = stored

    def track(self, str name):
        """Watch one more feature. So far, no record has had it."""
        cdef FieldChecks track = FieldChecks(name)
        cdef CheckState* at = &track.presence.at
        at.windows, at.weight = self.refusals.at.windows, self.refusals.at.weight
        at.born = self.refusals.at.born
        self.tracks[name] = track
        self.listed.append(track)
        return track

    cdef Py_ssize_t look_up(self, Field field) except -1000:
        track = self.tracks.get(field.name)
        if track is None and len(self.listed) < WATCHED_FIELDS and len(field.name) <= 200:
            track = self.track(field.name)
        cdef Py_ssize_t place = UNWATCHED if track is None else self.listed.index(track)
        if field.index >= <Py_ssize_t>self.places.size():
            self.places.resize(field.index + 1, UNLOOKED)
        if field.index >= 0:
            self.places[field.index] = place
        return place

    cdef inline int count(self, const Cell* cells, Py_ssize_t size, bint sampled) except -1:
        cdef Py_ssize_t i, place
        cdef size_t index
        for i in range(size):
            index = (<Field>cells[i].field).index
            place = self.places[index] if index < self.places.size() else UNLOOKED
            if place == UNLOOKED:
                place = self.look_up(<Field>cells[i].field)
            if place >= 0 and (<FieldChecks>PyList_GET_ITEM(self.listed, place)).values.wants(sampled):
                (<FieldChecks>PyList_GET_ITEM(self.listed, place)).values.add(cells + i)
        return 0

    cdef int64_t patience(self) noexcept:
        """`check_more` looks at other stages, so they must be where they were at the window's end."""
        return ANY_RECORDS if self.check_more is None else WINDOW_SIZE - 1 - self.at.scored - self.at.refused

    cdef int scored(self, Event event, Py_ssize_t own, Verdict verdict) except -1:
        cdef Py_ssize_t i, keys = len(self.keys)
        cdef bint sampled = is_sampled(self.at.records)
        self.at.sampled += sampled
        if sampled or not self.at.thinned:
            self.count(event.cells.data(), own, sampled)
        for i in range(keys):
            (<PresenceCheck>PyList_GET_ITEM(self.keys, i)).bands.count += event.named[i].kind != BLANK
            (<StuckCheck>PyList_GET_ITEM(self.repeats, i)).add(&event.named[i])
        if not event.id.empty():
            self.ids.bands.count += 1
            (<StuckCheck>PyList_GET_ITEM(self.repeats, keys)).add_text(event.id.data(), event.id.size())
        self.carried.bands.count += event.label is not None
        if not isnan(event.t):
            self.times.bands.count += 1
            (<StuckCheck>PyList_GET_ITEM(self.repeats, keys + 1)).add_number(event.t)
            self.at.now = verdict.time if not verdict.time < self.at.now else self.at.now
        cdef bint settled = self.at.labels >= SETTLED_LABELS or not self.learning
        if self.scores.wants(sampled) and settled and verdict.choice >= 0:
            add_verdict(self.scores, verdict, self.at.records)
        self.silence.records += 1
        self.at.scored += 1
        return self.step(verdict.lane, verdict.place, verdict.time)

    cdef int rejected(self, str lane, int64_t place, double time, error) except -1:
        field = field_of(error)
        self.reasons.setdefault(str(field or "")[:200], [0, str(error)[:300]])[0] += 1
        self.at.refused += 1
        return self.step(lane, place, time)

    cdef int labelled(self, Outcome outcome) except -1:
        self.at.labels += 1
        if not outcome.defaulted:
            self.silence.end()
        if self.suspects and outcome.w:
            self.add_outliers(outcome.event, outcome.scored_at)
        self.at.tainted |= self.at.trouble_from <= outcome.scored_at <= self.at.trouble_until
        cdef bint sampled = is_sampled(self.at.labels)
        if self.mix.wants(sampled):
            self.mix.add_label(outcome.label)
        if self.loss.wants(sampled) and outcome.prediction is not None and self.at.labels > SETTLED_LABELS:
            self.loss.add(outcome.given)
        return 0

    cdef int add_outliers(self, Event event, double scored_at) except -1:
        cdef const Cell* cells = event.cells.data()
        cdef size_t i, size = event.cells.size()
        cdef Py_ssize_t k
        for k in range(len(self.suspects)):
            if not (<OutlierCheck>PyList_GET_ITEM(self.suspects, k)).covers(scored_at):
                continue
            i = 0
            while i < size and cells[i].field != PyList_GET_ITEM(self.suspect_fields, k):
                i += 1
            if i < size and has_number(cells + i):
                (<OutlierCheck>PyList_GET_ITEM(self.suspects, k)).add(cells[i].number)
        return 0

    cdef inline int step(self, str lane, int64_t place, double time) except -1:
        self.at.records += 1
        if self.at.scored + self.at.refused < WINDOW_SIZE:
            return 0
        self.end_window()
        if self.check_more is not None:
            self.noted |= self.check_more(self.at.now)
        if self.noted:
            self.noted = False
            self.tell(lane, place, time)
        return 0

    cdef inline int report(self, Check check, Change change) except -1:
        if change != UNCHANGED:
            self.noted = True
            self.note(check, CHANGES[change])
        return 0

    cdef int close(self, Check check) except -1:
        """Gives 2 if the check is firing, 1 if it may be about to, and otherwise 0."""
        cdef Change change = check.judge(self.at.now, self.at.records)
        self.report(check, change)
        if change == ACCEPTED:
            check.restart()
        check.clear()
        return 2 if check.at.firing else check.at.strikes > 0

    cdef int close_presence(self, PresenceCheck presence) except -1:
        presence.at.size = self.at.scored
        return self.close(presence)

    cdef int close_effect(self, Check check, int cause) except -1:
        """What another alert explains is not told again, and what is usual is learned anew."""
        if cause and not check.at.firing:
            return check.restart() if cause == 2 else check.clear()
        return self.close_if_full(check)

    cdef int close_if_full(self, Check check) except -1:
        """Labels may be few, so these windows can last for many."""
        if check.at.size < WINDOW_SIZE // (8 if check.at.thinned else 2):
            return 2 * check.at.firing
        cdef int cause = self.close(check)
        check.at.thinned = check.can_be_thinned()
        return cause

    cdef int end_window(self) except -1:
        cdef FieldChecks track
        cdef PresenceCheck presence
        cdef StuckCheck repeats
        cdef int cause = 0
        cdef bint thinned, calm
        for track in self.listed:
            presence, thinned = track.presence, track.values.at.thinned or self.at.thinned
            presence.at.size = self.at.sampled if thinned else self.at.scored
            presence.bands.count = min(track.values.at.size, presence.at.size)
            cause = max(cause, self.close(presence))
        self.at.thinned = True
        for track in self.listed:
            cause = max(cause, self.close(track.values))
            cause = max(cause, self.follow_outliers(track))
            calm = not (track.presence.at.strikes or track.presence.at.firing)
            track.values.at.thinned = calm and track.values.can_be_thinned()
            self.at.thinned &= track.values.at.thinned
        self.at.thinned &= len(self.listed) > 0
        for presence in self.keys:
            if presence.field in self.tracks:
                presence.bands.count = 0
            else:
                cause = max(cause, self.close_presence(presence))
        for repeats in self.repeats:
            if repeats.field is None or repeats.field in self.tracks:
                repeats.clear()
            elif repeats.at.size >= WINDOW_SIZE // 2:
                cause = max(cause, self.close(repeats))
        self.find_suspects()
        self.note_trouble(cause)
        cause = max(cause, self.close_others(), 2 * self.at.tainted)
        cause = max(cause, self.close_effect(self.loss, cause))
        self.close_effect(self.scores, cause)
        self.at.scored = self.at.sampled = self.at.refused = self.at.tainted = 0
        self.reasons.clear()
        if len(self.listed) == WATCHED_FIELDS and not self.at.records % (16 * WINDOW_SIZE):
            self.drop_rare_fields()
        return 0

    cdef int follow_outliers(self, FieldChecks track) except -1:
        if not self.learning:
            return 0
        track.outliers.follow(track.values, self.refusals.at.closed_at, self.is_plain_gaussian)
        self.report(track.outliers, track.outliers.weigh(self.at.labels, track.values.at.firing))
        return 2 * track.outliers.at.firing

    cpdef find_suspects(self):
        cdef FieldChecks track
        self.suspects = [track.outliers for track in self.listed if track.outliers.deviation]
        self.suspect_fields = [field_named(check.field) for check in self.suspects]

    cdef void note_trouble(self, int cause) noexcept:
        """Late labels bring a fault's effects long after it is mended."""
        if cause == 2:
            if not self.at.trouble_until >= self.refusals.at.closed_at:
                self.at.trouble_from = self.refusals.at.closed_at
            self.at.trouble_until = self.at.now

    cdef int close_others(self) except -1:
        cdef PresenceCheck presence
        for presence in (self.ids, self.times, self.carried):
            if presence.field is None or (presence is self.carried and not self.holding):
                presence.bands.count = 0
            else:
                self.close_presence(presence)
        self.refusals.at.size, self.refusals.bands.count = WINDOW_SIZE, self.at.refused
        self.close(self.refusals)
        if (<StuckCheck>self.repeats[len(self.keys)]).at.strikes:  # one id takes one label
            self.silence.records = 0
        # Held labels are missed as soon as records stop carrying them.
        if self.carried.bands.mean < 0.5 and self.silence.labels:
            self.silence.at.size = self.at.scored
            self.close(self.silence)
        return self.close_if_full(self.mix)

    cdef int drop_rare_fields(self) except -1:
        """Make room, where words or ids come as the names of fields."""
        cdef FieldChecks track
        rare = []
        for track in self.listed:
            if max(track.presence.bands.mean, track.presence.bands.recent) < 0.05:
                if not (track.presence.at.firing or track.values.at.firing or track.outliers.at.firing):
                    rare.append(track.presence.field)
        self.drop(rare)
        return 0

    def drop(self, names):
        """Watch these fields no more."""
        for name in names:
            del self.tracks[name]
        self.listed = list(self.tracks.values())
        self.places.clear()
        self.find_suspects()
