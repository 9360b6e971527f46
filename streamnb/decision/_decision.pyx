"""Chooses the class to predict, from the probabilities."""

cimport cython
from libc.math cimport NAN, isnan, nextafter
from libcpp.vector cimport vector

from streamnb.model.slots._verdict cimport SCORE_BINS, bin_floor, score_bin


@cython.final
cdef class Decision:
    def __init__(self, settings, stored):
        self.positive, stored = settings.positive, stored or {}
        self.wanted = settings.positive, settings.threshold, settings.flag_rate
        if settings.flag_rate and self.positive:
            self.cut = FlagRate(settings.flag_rate, self.positive, stored.get("flag_rate"))
        else:
            self.cut = Threshold(settings.threshold)

    def fits(self, settings):
        return self.wanted == (settings.positive, settings.threshold, settings.flag_rate)

    @property
    def threshold(self):
        return self.cut.value

    def export(self):
        return {"flag_rate": self.cut.export()}

    cdef int decide(self, Verdict verdict) except -1:
        cdef Py_ssize_t positive = verdict.positive, size = len(verdict.labels)
        verdict.threshold, verdict.decision, verdict.stake = self.cut.value, None, NAN
        if isnan(self.cut.value):
            verdict.choice = most_probable(verdict.probabilities, size, -1)
        elif positive >= 0 and verdict.score >= self.cut.value:
            verdict.choice = positive
        else:
            verdict.choice = most_probable(verdict.probabilities, size, positive)
        return 0

    cdef int observe(self, Verdict verdict) except -1:
        if verdict.positive >= 0:
            self.cut.see(verdict.score)
        return 0


cdef inline Py_ssize_t most_probable(const double* p, Py_ssize_t size, Py_ssize_t but) noexcept:
    """The earliest wins a tie. `but` is chosen only if there is no other."""
    cdef Py_ssize_t c, best = -1
    for c in range(size):
        if c != but and (best < 0 or p[c] > p[best]):
            best = c
    return best if best >= 0 else but


cdef class Threshold:
    def __init__(self, value):
        self.value = NAN if value is None else value

    cdef void see(self, double score) noexcept:
        pass

    def export(self):
        return None


cdef enum:
    FLAGS_REMEMBERED = 100  # the scores fade over as many records as should give this many flags
    FLAGS_OWED = 20         # a surplus or a shortfall is made up for over as many


@cython.final
cdef class FlagRate(Threshold):
    """Keeps the threshold where this share of recent scores reach it.

    Tied scores and a drifting stream would still leave the share off, so it also keeps count of
    the flags given beyond the share, and aims lower or higher until they are made up for.
    """

    cdef str positive
    cdef double share, growth, unit, total, above, surplus
    cdef Py_ssize_t edge  # the lowest bin that is flagged. `above` is the weight from there on
    cdef vector[double] weights

    def __init__(self, double share, str positive, stored=None):
        self.share, self.growth, self.unit, self.edge = share, 1 + share / FLAGS_REMEMBERED, 1, SCORE_BINS
        self.weights.resize(SCORE_BINS + 1)
        if stored and stored[0] == positive:
            _, self.unit, self.total, self.above, self.surplus, self.edge, self.weights = stored
        self.positive = positive
        self.place()

    def export(self):
        return [self.positive, self.unit, self.total, self.above, self.surplus, self.edge, self.weights]

    cdef void place(self) noexcept:
        """The top bins hold the scores that round to 1. Above them, nothing is flagged."""
        self.value = bin_floor(self.edge) if self.edge <= score_bin(1) else nextafter(1, 2)

    cdef void see(self, double score) noexcept:
        cdef Py_ssize_t i, bin = score_bin(score), before = self.edge
        self.surplus += (score >= self.value) - self.share
        self.surplus = max(-FLAGS_OWED, min(FLAGS_OWED, self.surplus))
        self.weights[bin] += self.unit
        self.total += self.unit
        self.above += self.unit * (bin >= self.edge)
        self.unit *= self.growth
        if self.unit > 1e3:  # which also clears the rounding that `above` has gathered
            self.total = self.above = 0
            for i in range(SCORE_BINS):
                self.weights[i] = self.weights[i] / self.unit if self.weights[i] > 1e-30 else 0
                self.total += self.weights[i]
                self.above += self.weights[i] * (i >= self.edge)
            self.unit = 1
        cdef double wanted = self.total * self.share * (1 - self.surplus / FLAGS_OWED)
        wanted = self.total if self.surplus <= -FLAGS_OWED else wanted
        while self.edge < SCORE_BINS and self.above - self.weights[self.edge] / 2 > wanted:
            self.above -= self.weights[self.edge]
            self.edge += 1
        i = self.edge
        while i and not self.weights[i - 1]:
            i -= 1
        if i and self.above + self.weights[i - 1] / 2 <= wanted:
            self.edge = i - 1
            self.above += self.weights[self.edge]
        if self.edge != before:
            self.place()
