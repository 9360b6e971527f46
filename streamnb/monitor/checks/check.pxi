# What every check does: count over a window, compare with the usual shares, and fire or resolve.

cdef enum:
    WINDOW_SIZE = 200
    WARM_WINDOWS = 3  # are learned before the first is judged
    SETTLED_WINDOWS = 10  # are learned before it is thinned
    CALM_WINDOWS = 4  # in a row resolve an alert
    LASTING_RECORDS = 50_000  # a change that lasts for so many, and for a week, is the new usual
    ONSETS = 8

# Evidence is a log likelihood ratio, against the nearest share that is tolerated.
cdef double ODD = 1, CONVINCING = 10, CERTAIN = 100
cdef double DAY = 86400, WEEK = 7 * DAY

cdef enum Change:
    UNCHANGED, FIRED, RESOLVED, ACCEPTED

CHANGES = (None, "fired", "resolved", "accepted")


cdef struct Band:  # one share
    double count, held  # in this window, and in the one before
    double recent, mean
    double low, high    # the extremes that it has reached, beyond what chance explains


cdef struct Standing:
    double size, held_size, weight  # of this window, the one before, and all that are learned
    int64_t windows
    double born, closed_at  # event times, or NaN
    double evidence
    int64_t strikes, calm   # odd windows in a row; while it fires, the others
    bint firing, excused
    bint thinned            # it is shown only the records that are sampled
    int64_t fired_record
    double onset


cdef inline double surprise(double share, double expected) noexcept nogil:
    """The Kullback-Leibler divergence of two coins."""
    expected = max(1e-6, min(1 - 1e-6, expected))
    return (
        (share * log(share / expected) if share > 0 else 0)
        + ((1 - share) * log((1 - share) / (1 - expected)) if share < 1 else 0)
    )


cdef inline double with_odds(double share, double factor) noexcept nogil:
    return share * factor / (1 - share + share * factor)


cdef inline double bound(double share, double size, double z) noexcept nogil:
    """Wilson's confidence bound: the upper one if z is positive."""
    return (share + z * z / (2 * size) + z * sqrt(
        max(0, share * (1 - share)) / size + z * z / (4 * size * size)
    )) / (1 + z * z / size)


cdef class Check:
    """A window is learned one window late, so that the start of a fault never becomes usual."""

    cdef readonly str kind, field
    cdef vector[double] numbers
    cdef Band* bands  # they lie in `numbers`
    cdef Py_ssize_t width
    cdef Standing at
    cdef list onsets  # the times at which it last turned odd enough to fire

    def __init__(self, str kind, str field, Py_ssize_t width=1):
        self.kind, self.field, self.width, self.onsets = kind, field, width, []
        self.numbers.resize(width * sizeof(Band) // sizeof(double))
        self.bands = <Band*>self.numbers.data()
        self.restart()

    cdef int restart(self) except -1:
        cdef Py_ssize_t i
        for i in range(self.width):
            self.bands[i] = Band(0, 0, 0, 0, 1, 0)
        memset(&self.at, 0, sizeof(Standing))
        self.at.born = self.at.closed_at = self.at.onset = NAN
        return 0

    cdef double evidence(self, bint young) except -1:
        """A check is young until it has seen a whole week, and so every daily and weekly rhythm."""
        return 0

    cdef bint can_be_thinned(self) noexcept:
        return self.at.windows >= SETTLED_WINDOWS and not (self.at.strikes or self.at.firing)

    cdef inline bint wants(self, bint sampled) noexcept:
        return sampled or not self.at.thinned

    cdef inline double above(self, Py_ssize_t i, double factor, double margin) noexcept:
        cdef Band* band = self.bands + i
        cdef double share = band.count / self.at.size
        if share <= band.mean + margin:
            return 0
        cdef double most = with_odds(max(band.mean, band.high), factor) + margin
        return self.at.size * surprise(share, most) if share > most else 0

    cdef inline double below(self, Py_ssize_t i, double least) noexcept:
        cdef double share = self.bands[i].count / self.at.size
        return self.at.size * surprise(share, least) if share < least else 0

    cdef inline double lowest(self, Py_ssize_t i) noexcept:
        return min(self.bands[i].mean, self.bands[i].low)

    cdef Change judge(self, double now, int64_t records) except *:
        """The window is full. `now` is NaN where records have no times."""
        cdef Standing* at = &self.at
        cdef double step = now - at.closed_at, evidence = 0
        at.born, at.closed_at = now if isnan(at.born) else at.born, now
        if at.size and at.windows >= WARM_WINDOWS:
            evidence = self.evidence(now - at.born < WEEK + DAY)
        if at.firing:
            at.calm = 0 if evidence > ODD else at.calm + (at.size > 0)
            if at.calm >= CALM_WINDOWS:
                at.firing, at.strikes, at.calm, at.evidence = False, 0, 0, 0
                return RESOLVED
            lasted = records - at.fired_record >= LASTING_RECORDS and not now - at.onset < WEEK
            return ACCEPTED if lasted else UNCHANGED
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

    cdef bint is_rhythm(self, double step) except -1:
        """Whether the same happened a day or a week before."""
        cdef double onset = self.at.onset, leeway = max(3600, min(3 * 3600, 2 * step))
        earlier, self.onsets = self.onsets, [*self.onsets[1 - ONSETS:], onset]
        for before in earlier:
            if abs(onset - before - DAY) < leeway or abs(onset - before - WEEK) < leeway:
                return True
        return False

    cdef int learn(self, double fading) except -1:
        cdef Standing* at = &self.at
        cdef double size = at.held_size, share
        cdef Band* band
        cdef Py_ssize_t i
        at.weight, at.windows = at.weight * (1 - fading) + size, at.windows + (size > 0)
        cdef double pull = size / max(at.weight, 1.)
        for i in range(self.width):
            band = self.bands + i
            if size and (band.held or band.mean):
                share = band.held / size
                band.mean += (share - band.mean) * pull
                band.low += fading * max(0, band.mean - band.low)
                band.high -= fading * max(0, band.high - band.mean)
                if share < band.low:
                    band.low = min(band.low, bound(share, size, 2))
                if share > band.high:
                    band.high = max(band.high, bound(share, size, -2))
            band.held = band.count
        at.held_size = at.size
        return 0

    cdef int clear(self) except -1:
        """Begin the next window."""
        cdef Py_ssize_t i
        cdef double size = self.at.size, each = 1 / max(size, 1.)
        cdef double pull = min(0.5, size / (2 * WINDOW_SIZE)) if self.at.windows else 1
        cdef Band* band
        for i in range(self.width if size else 0):
            band = self.bands + i
            if band.count or band.recent:
                band.recent += pull * (band.count * each - band.recent)
                band.recent, band.count = band.recent if band.recent > 1e-9 else 0, 0
        self.at.size = 0
        return 0

    @property
    def ready(self):
        return self.at.windows > 0

    def shares(self):
        """For each band: its share in this window, lately, and usually."""
        cdef double size = self.at.size or 1
        return [(band.count / size, band.recent, band.mean) for band in self.bands[:self.width]]

    def export(self):
        return {"at": self.at, "bands": self.numbers, "onsets": self.onsets}

    def restore(self, stored):
        self.at, self.numbers, self.onsets = stored["at"], stored["bands"], stored["onsets"]
        self.bands = <Band*>self.numbers.data()

    def start_afresh(self):
        """Keep only what is usual, for another process's records."""
        self.clear()
        self.at.firing = self.at.excused = self.at.thinned = False
        self.at.held_size = self.at.evidence = self.at.strikes = self.at.calm = 0
