# Event time. docs/guides/time.md gives the rules.

# A time further ahead of the wall clock than this is no time to go by. Zones are off by less.
cdef double AHEAD_SECONDS = 86400
cdef double REFUSED_SECONDS = 366 * 86400


@cython.final
cdef class Clock:
    cdef readonly double now     # every timer before this has fired
    cdef readonly double latest  # of the times accepted; `now` follows once nothing holds it back
    cdef readonly bint timed     # until a record has a time, `now` is the time of arrival
    cdef public double wall
    cdef public bint behind      # a lane has a backlog, so only the merge may move the clock
    cdef public bint cut_off     # a lane is unreachable, so nothing may
    cdef bint stamping           # a live record without a time is as old as its arrival

    def __init__(self, stored, bint stamping):
        stored = stored or {"now": -INFINITY, "latest": -INFINITY, "timed": False}
        self.now, self.latest, self.timed = stored["now"], stored["latest"], stored["timed"]
        self.stamping = stamping

    def export(self):
        return {"now": self.now, "latest": self.latest, "timed": self.timed}

    cdef int check(self, Event event) except -1:
        if event.t > self.wall + REFUSED_SECONDS or event.label_t > self.wall + REFUSED_SECONDS:
            raise EventError("the record's time is over a year ahead: fix its clock")
        return 0

    cdef inline bint trusts(self, double t) noexcept:
        return t <= self.wall + AHEAD_SECONDS  # and not NaN

    cdef inline double moment(self, double t, bint live) noexcept:
        """When a record of this time is handled."""
        if self.trusts(t):
            return max(t, self.now) if self.timed else t
        return max(self.wall, self.now) if not self.timed or (live and self.stamping) else self.now

    cdef inline double target(self, double t, bint live) noexcept:
        """How far such a record moves the clock."""
        if self.cut_off or (live and self.behind) or (self.timed and not self.trusts(t)):
            return self.now
        return self.moment(t, live)
