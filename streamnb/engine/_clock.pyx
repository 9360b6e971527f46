"""The clock, and the counts of records."""

cimport cython
from libc.math cimport INFINITY

from collections import Counter

COUNT_NAMES = ("records", "scored", "rejected", "skipped", "late", "ahead", "before_snapshot", "flagged", "overlap")


@cython.final
cdef class Clock:
    def __init__(self, stored, bint stamping):
        stored = stored or {"now": -INFINITY, "latest": -INFINITY, "timed": False}
        self.now, self.latest, self.timed = stored["now"], stored["latest"], stored["timed"]
        self.stamping = stamping

    def export(self):
        return {"now": self.now, "latest": self.latest, "timed": self.timed}

    cdef double moment(self, double t, bint live) noexcept:
        if trusts(self, t):
            return max(t, self.now) if self.timed else t
        return max(self.wall, self.now) if not self.timed or (live and self.stamping) else self.now

    cdef double target(self, double t, bint live) noexcept:
        if self.cut_off or (live and self.behind) or (self.timed and not trusts(self, t)):
            return self.now
        return self.moment(t, live)


@cython.final
cdef class Counts:
    def __init__(self, stored=None):
        self.others = Counter(stored)
        self.of = [self.others.pop(name, 0) for name in COUNT_NAMES]

    def export(self):
        return dict(self.others) | dict(zip(COUNT_NAMES, list(self.of)))
