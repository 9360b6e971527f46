# The checks that follow one share.

cdef double USUALLY = 0.1  # a field that is in fewer records is not missed, and can still be new
cdef double WORST_LOSS = -log(1e-6)


@cython.final
cdef class Presence(Check):
    """The share of records that have a field."""

    cdef double evidence(self, bint young) except -1:
        if self.bands.mean >= USUALLY:
            return self.below(0, self.lowest(0) * (0.2 if young else 0.7))
        return self.above(0, 1, 0.3) if self.kind == "missing" else 0


@cython.final
cdef class Refusals(Check):
    cdef double evidence(self, bint young) except -1:
        return self.above(0, 3, 0.02)


@cython.final
cdef class Loss(Check):
    """It is judged on the probability that the label was not given, which one bad miss cannot
    sway. The second band has the log loss, as a share of WORST_LOSS, for people to read."""

    cdef inline void add(self, double given) noexcept:
        self.at.size += 1
        self.bands[0].count += 1 - given
        self.bands[1].count -= log(max(given, 1e-6)) / WORST_LOSS

    cdef double evidence(self, bint young) except -1:
        return self.above(0, 3, 0.04) if young else self.above(0, 2, 0.02)

    def losses(self):
        return [share * WORST_LOSS for share in self.shares()[1]]


@cython.final
cdef class Silence(Check):
    """Labels may come in batches, so it compares the wait for one with the longest wait so far."""

    cdef readonly int64_t records  # since the last label
    cdef readonly double longest
    cdef int64_t labels

    cdef inline void end(self) noexcept:
        if self.labels and not self.at.firing:
            self.longest = max(self.longest * (1 - 1e-6), self.records)
        self.labels, self.records = self.labels + 1, 0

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
