"""Chooses the class to predict, and the decision of --decide."""

cimport cython
from libc.math cimport NAN, isnan, nextafter

from streamnb.model.slots._verdict cimport SCORE_BINS, bin_floor, score_bin
from streamnb.records._cells cimport BLANK, has_number, value_of

from ..records import fields, spelling


cdef list wanted_by(settings):
    return [settings.positive, settings.threshold, settings.flag_rate, settings.stake, settings.decide]


def by_strictness(levels, bint has_stake):
    """A higher score is stricter, and so is a smaller share. Scores under a half come after the shares."""
    return sorted(
        levels, key=lambda each: (1, each[1]) if each[2] else (0 if has_stake or each[1] >= 0.5 else 2, -each[1])
    )


def decisions(levels, stored):
    """For people, from what the stage exports."""
    stored, found = stored or {}, []
    for name, level, is_share in levels:
        _, _, threshold, records, _ = stored.get("levels", {}).get(name, [None, None, None, 0, None])
        found.append({
            "name": name, "level": f"{100 * level:g}%" if is_share else f"{level:g}", "threshold": threshold,
            "records": records, "share": records / max(1, stored.get("scored", 0)),
        })
    return found


@cython.final
cdef class Decision:
    def __init__(self, settings, stored, named):
        """`named` are the fields of an event's named cells."""
        self.positive, self.stake, self.wanted = settings.positive, settings.stake, wanted_by(settings)
        stored = stored or {}
        if settings.flag_rate and self.positive:
            self.cut = FlagRate(settings.flag_rate, self.positive, stored.get("flag_rate"))
        else:
            self.cut = Threshold(settings.threshold)
        self.levels, self.names, self.cuts = by_strictness(settings.decide, bool(self.stake)), [], []
        self.stake_place = named.index(self.stake) if self.stake else -1
        self.scored, (self.usual_stake, self.stakes) = stored.get("scored", 0), stored.get("stakes", (0, 0))
        for name, level, is_share in self.levels:
            was, stake, _, records, rate = stored.get("levels", {}).get(name, [None, None, None, 0, None])
            self.names.append(name)
            self.records.push_back(records)
            if is_share:
                self.cuts.append(FlagRate(level, self.positive, rate if (was, stake) == (level, self.stake) else None))
            else:
                self.cuts.append(Threshold(level / (1 + level) if self.stake else level))

    def fits(self, settings):
        return self.wanted == wanted_by(settings)

    @property
    def threshold(self):
        return self.cut.value

    def export(self):
        cdef Threshold cut
        levels = {}
        for (name, level, is_share), cut, records in zip(self.levels, self.cuts, self.records):
            least = level
            if is_share:
                least = None if cut.value >= 1 else cut.value / (1 - cut.value * bool(self.stake))
            levels[name] = [level, self.stake, least, records, cut.export()]
        stakes = [self.usual_stake, self.stakes]
        return {"flag_rate": self.cut.export(), "levels": levels, "scored": self.scored, "stakes": stakes}

    def report(self):
        return decisions(self.wanted[4], self.export())

    cdef double stake_of(self, Event event) except? -1:
        """A record that lacks it is taken to have the usual one."""
        if self.stake_place < 0:
            return NAN
        if has_number(&event.named[self.stake_place]):
            return min(abs(event.named[self.stake_place].number), 1e15)
        value = None if event.named[self.stake_place].kind == BLANK else value_of(&event.named[self.stake_place])
        if value is None or value == "" or value in fields.MISSING:
            return self.usual_stake
        number = fields.number(isinstance(value, str) and spelling.ungrouped(value) or value)
        if not abs(number) <= 1e15:
            raise fields.bad_field(self.stake, value, "expected a number, the record's stake")
        return abs(number)

    cdef inline double rank_of(self, Verdict verdict) noexcept:
        """An expected loss is ranked as the probability that has it as its odds."""
        cdef double loss = verdict.score * verdict.stake
        return verdict.score if self.stake_place < 0 else loss / (1 + loss)

    cdef int decide(self, Verdict verdict, double stake) except -1:
        cdef Py_ssize_t i, positive = verdict.positive, size = len(verdict.labels)
        verdict.threshold, verdict.decision, verdict.stake = self.cut.value, None, stake
        if isnan(self.cut.value):
            verdict.choice = most_probable(verdict.probabilities, size, -1)
        elif positive >= 0 and verdict.score >= self.cut.value:
            verdict.choice = positive
        else:
            verdict.choice = most_probable(verdict.probabilities, size, positive)
        for i in range(len(self.cuts)):
            if self.rank_of(verdict) >= (<Threshold>self.cuts[i]).value:
                verdict.decision = self.names[i]
                break
        return 0

    cdef int observe(self, Verdict verdict) except -1:
        """A share is of the records that get that very decision, so a stricter one's count for nothing."""
        cdef double rank = self.rank_of(verdict)
        cdef Py_ssize_t i
        self.scored += 1
        if self.stake_place >= 0:
            self.stakes = min(self.stakes + 1, 10_000)
            self.usual_stake += (verdict.stake - self.usual_stake) / self.stakes
        if verdict.positive >= 0:
            self.cut.see(verdict.score)
        for i in range(len(self.cuts)):
            if verdict.positive >= 0:
                (<Threshold>self.cuts[i]).see(rank)
            if verdict.decision is self.names[i]:
                self.records[i], rank = self.records[i] + 1, 0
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
