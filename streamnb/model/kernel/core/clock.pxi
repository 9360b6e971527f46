# Forgetting. Shrinking every count at each event would cost as much as the model is large, so new
# events are inflated instead: one at time t (in half-lives) is stored as w * 2^t, and a stored
# count is worth count * 2^-now. To keep 2^t finite, time is cut into epochs. Each row of counts
# remembers the epoch of its units, and is converted when it is next written.

cdef enum:
    EPOCH_HALF_LIVES = 32

# Below this a weight is dropped, before denormal numbers can slow the arithmetic.
cdef double FORGOTTEN = 1e-200


@cython.final
cdef class Clock:
    cdef double half_life  # 0 for no forgetting
    cdef bint timed        # half_life is in seconds, not in events
    cdef double now        # the latest event's time or number; -inf before the first timed one
    cdef int64_t epoch
    cdef double worth      # of one unit stored in this epoch

    def __init__(self, double half_life, bint timed):
        self.half_life, self.timed = half_life, timed
        self.move(-INFINITY if timed else 0)

    cdef void move(self, double now) noexcept:
        self.now, self.epoch, self.worth = now, 0, 1
        if self.half_life and now > -INFINITY:
            self.epoch = <int64_t>floor(now / self.half_life / EPOCH_HALF_LIVES)
            self.worth = 1 / self.inflation(now)

    cdef inline double inflation(self, double when) noexcept:
        return exp2(when / self.half_life - <double>self.epoch * EPOCH_HALF_LIVES)

    cdef inline double read(self, t) except? -1:
        """Check an event's time. Only forgetting by time looks at it."""
        return spelling.seconds(t) if self.timed else 0

    cdef inline double admit(self, double w, double when) noexcept:
        """Advance to a new event, and give its weight in stored units."""
        if not self.half_life:
            return w
        if not self.timed:
            when = self.now + 1
        if when > self.now:
            self.move(when)
        return w * self.inflation(when)

    cdef double recall(self, double w, double when) noexcept:
        """The stored weight of a past event. Without times, it is taken to be the latest."""
        if not self.half_life:
            return w
        return w * self.inflation(when if self.timed else self.now)

    cdef inline double conversion(self, int64_t epoch) noexcept:
        """The factor from an epoch's units to this one's. It is a power of two, so it is exact."""
        if epoch == self.epoch:
            return 1
        return ldexp(1, EPOCH_HALF_LIVES * <int>max(-64, min(16, epoch - self.epoch)))

    cdef double absorb(self, Clock other) noexcept:
        """Catch up with another clock; give the factor from its present weights to our units."""
        if not self.half_life or other.now == -INFINITY:
            return 1
        if not self.timed:
            self.move(self.now + other.now)
        elif other.now > self.now:
            self.move(other.now)
        return self.recall(1, other.now)
