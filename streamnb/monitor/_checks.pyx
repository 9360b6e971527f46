"""What every check does: count over a window, compare with the usual shares, and fire or resolve.

Evidence is a log likelihood ratio, against the nearest share that is tolerated.
"""

cimport cython
from libc.math cimport INFINITY, NAN, isnan, log, sqrt
from libc.string cimport memcpy, memset

from streamnb.records._cells cimport BLANK, NUMERAL, REAL, TEXT, hash_of

cdef enum:
    WARM_WINDOWS = 3  # are learned before the first is judged
    SETTLED_WINDOWS = 10  # are learned before it is thinned
    GROWN_WINDOWS = 20  # and, with times, eight days, are learned before a small change counts
    CALM_WINDOWS = 4  # in a row resolve an alert
    LASTING_RECORDS = 50_000
    ONSETS = 8
    FIRST_RUNS = 5  # of equal values, show how long one usually is

WINDOW = WINDOW_SIZE
cdef double DAY = 86400, WEEK = 7 * DAY
cdef double WORST_LOSS = -log(1e-6)


cdef inline double surprise(double share, double expected) noexcept nogil:
    """The Kullback-Leibler divergence of two coins."""
    expected = max(1e-6, min(1 - 1e-6, expected))
    return (
        (share * log(share / expected) if share > 0 else 0)
        + ((1 - share) * log((1 - share) / (1 - expected)) if share < 1 else 0)
    )


cdef inline double bound(double share, double size, double z) noexcept nogil:
    """Wilson's confidence bound: the upper one if z is positive."""
    return (share + z * z / (2 * size) + z * sqrt(
        max(0, share * (1 - share)) / size + z * z / (4 * size * size)
    )) / (1 + z * z / size)


cdef class Check:
    """A window is learned one window late, so that the start of a fault never becomes usual."""

    def __init__(self, str kind, str field, Py_ssize_t width=1):
        self.kind, self.field, self.width, self.onsets = kind, field, width, []
        self.judged = 1
        self.numbers.resize(width * sizeof(Band) // sizeof(double))
        self.bands = <Band*>self.numbers.data()
        self.restart()

    cdef int restart(self) except -1:
        cdef Py_ssize_t i
        for i in range(self.width):
            self.bands[i] = Band(0, 0, 0, 0, 1, 0)
        memset(&self.at, 0, sizeof(CheckState))
        self.at.born = self.at.closed_at = self.at.onset = NAN
        self.excess = self.variance = 0
        return 0

    cdef double evidence(self, bint young) except -1:
        """A check is young until it has seen a whole week, and so every daily and weekly rhythm."""
        return 0

    cdef bint can_be_thinned(self) noexcept:
        return self.at.windows >= SETTLED_WINDOWS and not (self.at.strikes or self.at.firing)

    cdef double discounted(self, double divergence) noexcept:
        """The evidence in a window whose share is so far from what is tolerated.

        Records often come in clumps, as an order's lines do, and so many are worth fewer. The design
        effect is 1 + (size - 1) * correlation; up to 2 it may be chance, so it is halved. However
        large the clumps, four very odd windows in a row convince."""
        cdef double correlation = min(self.excess / self.variance, 1.) if self.variance > 0 else 0
        cdef double evidence = self.at.size * divergence
        cdef double effect = max(1., (1 + (self.at.size - 1) * correlation) / 2)
        return max(evidence / effect, min(evidence / 8, ODD + CONVINCING / 4.))

    cdef double above(self, Py_ssize_t i, double factor, double margin) noexcept:
        cdef Band* band = self.bands + i
        cdef double share = band.count / self.at.size
        if share <= band.mean + margin:
            return 0
        cdef double most = with_odds(max(band.mean, band.high), factor) + margin
        return self.discounted(surprise(share, most)) if share > most else 0

    cdef double below(self, Py_ssize_t i, double least) noexcept:
        cdef double share = self.bands[i].count / self.at.size
        return self.discounted(surprise(share, least)) if share < least else 0

    cdef Change judge(self, double now, int64_t records) except *:
        """The window is full. `now` is NaN where records have no times."""
        cdef CheckState* at = &self.at
        cdef double step = now - at.closed_at, evidence = 0
        at.born, at.closed_at = now if isnan(at.born) else at.born, now
        if at.size and at.windows >= WARM_WINDOWS:
            evidence = self.evidence(now - at.born < (WEEK + DAY if at.windows >= GROWN_WINDOWS else INFINITY))
        if at.firing:
            at.calm = 0 if evidence > ODD else at.calm + (at.size > 0)
            if at.calm >= CALM_WINDOWS:
                at.firing, at.strikes, at.calm, at.evidence = False, 0, 0, 0
                return RESOLVED
            return ACCEPTED if self.has_lasted(now - at.onset, records - at.fired_record) else UNCHANGED
        if evidence > ODD and not at.excused:
            at.onset = at.onset if at.strikes else now
            at.strikes, at.evidence, at.held_size = at.strikes + 1, at.evidence + evidence - ODD, 0
            if at.strikes < 2 or at.evidence < CONVINCING:
                return UNCHANGED
            at.excused = self.is_rhythm(step)
            if not at.excused:
                at.firing, at.fired_record = True, records
                return FIRED
        at.strikes, at.evidence, at.excused = 0, 0, at.excused and evidence > ODD
        if at.size:
            self.learn(1 / 4000. if isnan(step) else max(0, min(1 / 400., step / (8 * WEEK))))
        return UNCHANGED

    cdef bint has_lasted(self, double seconds, int64_t records) noexcept:
        """Whether a change is the new usual. In a slow stream it is a season once it has gone on
        for four weeks, and for more records than had made the old usual."""
        if seconds >= 4 * WEEK and records >= self.at.windows * WINDOW_SIZE:
            return True
        return records >= LASTING_RECORDS and not seconds < WEEK

    cdef bint is_rhythm(self, double step) except -1:
        """Whether the same happened a day or a week before."""
        cdef double onset = self.at.onset, leeway = max(3600, min(3 * 3600, 2 * step))
        earlier, self.onsets = self.onsets, [*self.onsets[1 - ONSETS:], onset]
        for before in earlier:
            if abs(onset - before - DAY) < leeway or abs(onset - before - WEEK) < leeway:
                return True
        return False

    cdef int learn(self, double fading) except -1:
        cdef CheckState* at = &self.at
        cdef double size = at.held_size, share, excess = 0, variance = 0
        cdef double chance = 1 / max(size, 1.) + 1 / max(at.weight, 1.)
        cdef Band* band
        cdef Py_ssize_t i
        at.weight, at.windows = at.weight * (1 - fading) + size, at.windows + (size > 0)
        cdef double pull = size / max(at.weight, 1.)
        for i in range(self.width):
            band = self.bands + i
            if size and (band.held or band.mean):
                share = band.held / size
                if i < self.judged and at.windows > 1:
                    variance += band.mean * (1 - band.mean)
                    excess += (share - band.mean) * (share - band.mean)
                band.mean += (share - band.mean) * pull
                band.low += fading * max(0, band.mean - band.low)
                band.high -= fading * max(0, band.high - band.mean)
                if share < band.low:
                    band.low = min(band.low, bound(share, size, 2))
                if share > band.high:
                    band.high = max(band.high, bound(share, size, -2))
            band.held = band.count
        self.excess += (excess - chance * variance - self.excess) * pull
        self.variance += (variance - self.variance) * pull
        at.held_size = at.size
        return 0

    cdef int clear(self) except -1:
        """Begin the next window."""
        cdef Py_ssize_t i
        cdef double size = self.at.size, each = 1 / max(size, 1.)
        cdef double pull = min(0.5, size / (2 * WINDOW_SIZE)) if self.at.windows else 1
        cdef Band* band
        if not size:
            return 0
        for i in range(self.width):
            band = self.bands + i
            if band.count or band.recent:
                band.recent += pull * (band.count * each - band.recent)
                band.recent, band.count = band.recent if band.recent > 1e-9 else 0, 0
        self.at.size = 0
        return 0

    @property
    def ready(self):
        return self.at.windows > 0

    @property
    def suspicion(self):
        """The odd windows in a row, their evidence, and whether it fires."""
        return self.at.strikes, self.at.evidence, self.at.firing

    def shares(self):
        """For each band: its share in this window, lately, and usually."""
        cdef double size = self.at.size or 1
        return [(band.count / size, band.recent, band.mean) for band in self.bands[:self.width]]

    def export(self):
        clumping = [self.excess, self.variance]
        return {"at": self.at, "bands": self.numbers, "onsets": self.onsets, "clumping": clumping}

    def restore(self, stored):
        self.at, self.numbers, self.onsets = stored["at"], stored["bands"], stored["onsets"]
        self.excess, self.variance = stored.get("clumping", (0, 0))
        self.bands = <Band*>self.numbers.data()

    def start_afresh(self):
        """Keep only what is usual, for another process's records."""
        self.clear()
        self.at.firing = self.at.excused = self.at.thinned = False
        self.at.held_size = self.at.evidence = self.at.strikes = self.at.calm = 0


@cython.final
cdef class PresenceCheck(Check):
    """The share of records that have a field."""

    cpdef bint is_usual(self) noexcept:
        """A field that is in fewer records is not missed, and can still be new."""
        return self.bands.mean >= 0.1

    cdef double evidence(self, bint young) except -1:
        if self.is_usual():
            return self.below(0, self.lowest(0) * (0.2 if young else 0.7))
        return self.above(0, 1, 0.3) if self.kind == "missing" else 0


@cython.final
cdef class RejectionCheck(Check):
    cdef double evidence(self, bint young) except -1:
        return self.above(0, 3, 0.02)


@cython.final
cdef class LossCheck(Check):
    """It is judged on the probability that the label was not given, which one bad miss cannot
    sway. The second band has the log loss, as a share of WORST_LOSS, for people to read."""

    cdef void add(self, double given) noexcept:
        self.at.size += 1
        self.bands[0].count += 1 - given
        self.bands[1].count -= log(max(given, 1e-6)) / WORST_LOSS

    cdef double evidence(self, bint young) except -1:
        return self.above(0, 3, 0.04) if young else self.above(0, 2, 0.02)

    def losses(self):
        return [share * WORST_LOSS for share in self.shares()[1]]


@cython.final
cdef class StuckCheck(Check):
    """The share of an id's, an entity's or the time's values that repeat the one before."""

    def __init__(self, str field, bint is_time=False, bint is_id=False):
        self.is_time, self.is_id = is_time, is_id
        Check.__init__(self, "stuck", field)

    cdef int restart(self) except -1:
        self.is_id &= not self.runs  # one that has lasted is usual too
        self.run = self.runs = self.last = 0
        self.longest, self.value = 0, None
        return Check.restart(self)

    cdef inline bint count(self, uint64_t mark) noexcept:
        """True if the value is to be noted."""
        self.at.size += 1
        if mark == self.last and self.run:
            self.bands.count += 1
            self.run += 1
            return self.at.strikes and not self.at.firing
        if not self.at.firing:
            self.longest = max(self.longest * (1 - 1e-6), self.run)
        self.run, self.runs, self.last = 1, self.runs + 1, mark
        return False

    cdef int add_number(self, double number) except -1:
        cdef uint64_t mark
        memcpy(&mark, &number, 8)
        if self.count(mark):
            self.value = number
        return 0

    cdef int add_text(self, const char* text, Py_ssize_t size) except -1:
        if self.count(hash_of(text, size, 0)):
            self.value = text[:size]
        return 0

    cdef int add(self, const Cell* cell) except -1:
        if cell.kind == BLANK:
            return 0
        if cell.kind <= REAL or (cell.kind == NUMERAL and -1e15 < cell.number < 1e15):  # longer ones may round alike
            return self.add_number(cell.number)
        return self.add_text(cell.text, cell.size) if cell.kind <= TEXT else 0

    cdef double evidence(self, bint young) except -1:
        """A time repeats more as traffic grows, so only a long run of one counts."""
        known = self.runs > FIRST_RUNS or self.is_id
        if known and self.run > max(1.5 * WINDOW_SIZE, 4 * self.longest):
            return CERTAIN
        return 0 if self.is_time else self.above(0, 3, 0.1)

    cdef int clear(self) except -1:
        if not self.at.strikes:
            self.value = None
        return Check.clear(self)

    def export(self):
        runs = [self.last, self.run, self.runs, self.longest, self.is_id]
        return Check.export(self) | {"runs": runs, "value": self.value}

    def restore(self, stored):
        Check.restore(self, stored)
        self.last, self.run, self.runs, self.longest, self.is_id = stored["runs"]
        self.value = stored["value"]

    def start_afresh(self):
        Check.start_afresh(self)
        self.run = 0


@cython.final
cdef class SilenceCheck(Check):
    """Labels may come in batches, so it compares the wait for one with the longest wait so far."""

    cdef int restart(self) except -1:
        self.labels = self.records = 0
        self.longest = 0
        return Check.restart(self)

    cdef double evidence(self, bint young) except -1:
        regular = self.labels >= WINDOW_SIZE and self.longest
        return CERTAIN if regular and self.records > max(2 * WINDOW_SIZE, 4 * self.longest) else 0

    def export(self):
        return Check.export(self) | {"waits": [self.records, self.longest, self.labels]}

    def restore(self, stored):
        Check.restore(self, stored)
        self.records, self.longest, self.labels = stored["waits"]
