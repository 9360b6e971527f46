"""The checks of a field's values. bins.py chooses their bins, from a sample."""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memcpy, memset

from streamnb.monitor._checks cimport CERTAIN, FIRED, ODD, RESOLVED, UNCHANGED, WINDOW_SIZE, Band, with_odds
from streamnb.records._cells cimport BOOLEAN, TEXT, has_number, hash_of

from streamnb.monitor import bins

cdef enum:
    SAMPLE_SIZE = 256
    PREFIX_BYTES = 40  # texts are told apart by their start

LAYOUT = TEXTS, OTHERS, BINS

cdef Tolerance FIELD = Tolerance(3, 0.1, 20, 0.3, 12, True), CLASSES = Tolerance(3, 0.1, 5, 0.2, 30, False)


cdef inline Py_ssize_t shape_of(const char* text, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, shape = 2
    for i in range(size):
        if c'a' <= text[i] <= c'z':
            return 0
        if c'A' <= text[i] <= c'Z':
            shape = 1
    return shape


@cython.final
cdef class DistributionCheck(Check):
    def __init__(self, str kind, str field, edges=None):
        self.tolerance = FIELD if kind == "shift" else CLASSES
        self.fixed, self.edges = bool(edges), edges
        Check.__init__(self, kind, field, BINS + 2)
        self.judged = BINS

    cdef int restart(self) except -1:
        self.sample, self.latest, self.keeping, self.fitted = [], [], True, False
        self.run = self.last = self.last_bin = 0
        self.longest = self.held_run = 0
        if self.fixed:
            self.use(self.edges, [])
        return Check.restart(self)

    cdef int use(self, list edges, list texts) except -1:
        cdef Py_ssize_t i, slot
        cdef uint64_t hashed
        self.edges, self.texts, self.fitted = edges, texts, True
        for i in range(TEXTS):
            self.limits[i] = edges[i] if i < len(edges) else INFINITY
        memset(self.places, 0, SLOTS)
        for i in range(len(texts)):
            hashed = hash_of(<bytes>texts[i], len(texts[i]), 0)
            slot = hashed % SLOTS
            while self.places[slot]:
                slot = (slot + 1) % SLOTS
            self.hashes[slot], self.places[slot] = hashed, TEXTS + i
        return 0

    cdef inline void count(self, Py_ssize_t bin, uint64_t mark) noexcept:
        cdef int64_t same = mark == self.last
        self.at.size += 1
        self.bands[bin].count += 1
        self.bands[CHANGED].count += 1 - same
        self.bands[MOVED].count += <int>(bin != self.last_bin)
        self.run, self.last, self.last_bin = self.run * same + 1, mark, bin

    cdef int keep(self, value) except -1:
        """One value of each window is kept, and all of them while they may be needed."""
        self.latest.append(value)
        self.keeping = len(self.latest) < SAMPLE_SIZE and (
            not self.fitted or (self.at.strikes > 0 and not self.at.firing)
        )
        return 0

    cdef int add_number(self, double number) except -1:
        cdef uint64_t mark
        cdef const double* edges = self.limits
        cdef Py_ssize_t bin = 4 * (<int>(number > edges[3]) + <int>(number > edges[7]) + <int>(number > edges[11]))
        bin += <int>(number > edges[bin]) + <int>(number > edges[bin + 1]) + <int>(number > edges[bin + 2])
        memcpy(&mark, &number, 8)
        self.count(bin, mark)
        return self.keep(number) if self.keeping else 0

    cdef int add_text(self, const char* text, Py_ssize_t size) except -1:
        cdef Py_ssize_t start = min(size, <Py_ssize_t>PREFIX_BYTES)
        cdef uint64_t mark = hash_of(text, start, 0)
        cdef Py_ssize_t slot = mark % SLOTS
        while self.places[slot] and self.hashes[slot] != mark:
            slot = (slot + 1) % SLOTS
        if size > start:
            mark = hash_of(text + size - 16, 16, mark + size)
        self.count(self.places[slot] or OTHERS + shape_of(text, start), mark)
        return self.keep(text[:start]) if self.keeping else 0

    cdef int add_label(self, str label) except -1:
        cdef Py_ssize_t size
        cdef const char* text = PyUnicode_AsUTF8AndSize(label, &size)
        return self.add_text(text, size)

    cdef int add(self, const Cell* cell) except -1:
        if has_number(cell):
            return self.add_number(cell.number)
        if cell.kind == TEXT:
            return self.add_text(cell.text, cell.size)
        if cell.kind == BOOLEAN:
            return self.add_text(b"true", 4) if cell.number else self.add_text(b"false", 5)
        self.count(BINS - 1, self.last + 1)
        return self.keep(None) if self.keeping else 0

    cdef bint is_slow(self) noexcept:
        """Whether it keeps to one bin for long spells, as a date or a counter does."""
        cdef double alike = 0, numbers = 0, moves = self.bands[MOVED].mean
        cdef Py_ssize_t i
        for i in range(BINS):
            alike += self.bands[i].mean * self.bands[i].mean
            numbers += self.bands[i].mean * (i < TEXTS)
        return moves < (1 - alike) / 4 or (numbers > 0.5 and moves < self.bands[CHANGED].mean / 50)

    cdef bint can_be_thinned(self) noexcept:
        """Whether it varies so much that a few of its values would show a fault."""
        if not Check.can_be_thinned(self) or self.run >= 16:
            return False
        return self.bands[CHANGED].mean > 0.25 and (self.at.thinned or not self.is_slow())

    cdef double stuck(self, bint young) noexcept:
        """1 where the run is long enough to count. It ends with at least half the usual chance of
        a change, the other half being the changes back to the most common value."""
        cdef Band* changes = self.bands + CHANGED
        cdef double chance = min(changes.mean, 1.5 * changes.low) / 2
        cdef double needed = self.tolerance.stuck * (1.5 if young else 1) / max(chance, 1e-9)
        return self.run / max(needed, 1.5 * self.longest, 1.5 * WINDOW_SIZE)

    cdef double evidence(self, bint young) except -1:
        cdef Tolerance* tolerance = &self.tolerance
        if tolerance.of_field and (young or isnan(self.at.born)):
            if self.is_slow() or (young and not self.bands[CHANGED].mean):
                return 0
        cdef double factor = tolerance.young_factor if young else tolerance.factor
        cdef double commonest = 0, stuck = self.stuck(young)
        cdef double most = CERTAIN if stuck >= 1 else 2 * ODD if stuck > 0.6 else 0
        cdef Py_ssize_t i
        for i in range(BINS):
            commonest = max(commonest, self.bands[i].mean)
        # In a field that is mostly zero, it is the other values that tell.
        cdef double margin = tolerance.young_margin if young else tolerance.margin
        margin *= max(1 - commonest, 0.04 if tolerance.of_field else 0.2)
        for i in range(BINS):
            if self.bands[i].count > self.bands[i].mean * self.at.size:
                most = max(most, self.above(i, factor, margin))
            elif self.bands[i].mean > margin:
                most = max(most, self.below(i, with_odds(self.lowest(i), 1 / factor) - margin / 4))
        return most

    cdef int learn(self, double fading) except -1:
        if not self.fitted:
            self.sample += self.latest[:SAMPLE_SIZE - len(self.sample)]
            return self.fit() if len(self.sample) >= 0.9 * WINDOW_SIZE else 0
        self.longest = max(self.longest * (1 - fading), self.held_run)
        self.held_run = self.run
        Check.learn(self, fading)
        cdef int64_t windows = self.at.windows
        if self.fixed or not self.latest:
            return 0
        if len(self.sample) < SAMPLE_SIZE:
            self.sample.append(self.latest[0])
        else:
            self.sample[windows % SAMPLE_SIZE] = self.latest[0]
        if windows >= 64 and not (windows & (windows - 1) and windows % 2048):
            if not self.is_slow() and bins.are_outgrown(self.sample, self.edges, self.texts):
                self.fit()
        return 0

    cdef int fit(self) except -1:
        edges, texts = bins.chosen(self.sample, TEXTS - 1, OTHERS - TEXTS)
        self.use(edges, texts)
        return Check.restart(self)

    cdef int clear(self) except -1:
        # A long run becomes usual if it ends before an alert, or is of a value that most records have.
        if self.at.strikes and (not self.at.firing or self.bands[self.last_bin].mean > 0.5):
            self.held_run = max(self.held_run, self.run)
        del self.latest[:]
        self.keeping = True
        return Check.clear(self)

    @property
    def is_stuck(self):
        return self.run >= max(self.at.size, WINDOW_SIZE // 2)

    def export(self):
        return Check.export(self) | {
            "bins": [self.edges, self.texts] if self.fitted else None,
            "values": [self.sample[:], self.latest[:], self.keeping],
            "runs": [self.last, self.last_bin, self.run, self.longest, self.held_run],
        }

    def restore(self, stored):
        Check.restore(self, stored)
        sample, latest, self.keeping = stored["values"]
        self.sample, self.latest = sample[:], latest[:]
        self.last, self.last_bin, self.run, self.longest, self.held_run = stored["runs"]
        if stored["bins"]:
            self.use(stored["bins"][0], stored["bins"][1])

    def start_afresh(self):
        Check.start_afresh(self)
        self.run = 0

    def mask(self, masked):
        """Put `masked(value)` in place of each value that it holds."""
        self.sample, self.latest = list(map(masked, self.sample)), list(map(masked, self.latest))
        if self.fitted:
            self.use(self.edges, list(map(masked, self.texts)))


@cython.final
cdef class OutlierCheck(Check):
    """How far the outliers of a field's faults have widened a Gaussian that never forgets them.

    With n labels, they have multiplied its variance by about 1 + squares / n."""

    cdef int restart(self) except -1:
        self.since = self.until = NAN
        self.mean = self.deviation = self.squares = self.count = 0
        self.open = self.confirmed = False
        return Check.restart(self)

    cdef int follow(self, DistributionCheck values, double start, is_plain_gaussian) except -1:
        """After each of the field's windows. `start` is when that one began."""
        cdef bint odd = values.at.strikes > 0
        if odd and not self.open and is_plain_gaussian(self.field):
            self.mean, self.deviation = bins.moments(values.sample)
            self.open, self.since = self.deviation > 0, self.since if self.confirmed else start
        if not self.open:
            return 0
        self.open, self.until = odd, values.at.closed_at
        self.confirmed |= values.at.firing
        return 0 if odd or self.confirmed else self.restart()

    cdef void add(self, double number) noexcept:
        cdef double z = (number - self.mean) / self.deviation
        if z * z > 25:
            self.squares, self.count = self.squares + min(z * z, 1e100), self.count + 1

    cdef Change weigh(self, int64_t labels, bint told) noexcept:
        """It gives way while the field's own alert is `told`."""
        cdef bint was = self.at.firing
        self.at.firing = self.confirmed and not told and self.squares > (1 if was else 3) * labels
        return UNCHANGED if self.at.firing == was else RESOLVED if was else FIRED

    def export(self):
        moments = [self.mean, self.deviation, self.squares, self.count]
        return {"moments": moments, "spell": [self.since, self.until, self.open, self.confirmed, self.at.firing]}

    def restore(self, stored):
        self.mean, self.deviation, self.squares, self.count = stored["moments"]
        self.since, self.until, self.open, self.confirmed, self.at.firing = stored["spell"]
