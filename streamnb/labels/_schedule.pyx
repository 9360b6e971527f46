"""A scorer's schedule. It holds nothing back, and knows only what the learner's last said."""

from libc.math cimport NAN


cdef class Schedule:
    def __init__(self, stored=None):
        stored = stored or {}
        self.doubtful, self.completeness = stored.get("doubtful", False), stored.get("completeness", 1)

    def export(self):
        return {"doubtful": self.doubtful, "completeness": self.completeness}

    cdef int64_t admit(self, WaitingRecord record) except -1:
        return 1

    cdef int arrive(self, WaitingRecord record) except -1:
        return 0

    cdef int drop(self, WaitingRecord record, bint expired) except -1:
        return 0

    cdef double settle_time(self, WaitingRecord record, double now) except? -1:
        return now

    cdef double guess_time(self, double now) noexcept:
        return NAN

    def restart(self, double now):
        """The times so far were those of arrival."""

    def texts(self):
        return set()

    def forget(self, erasure):
        pass
