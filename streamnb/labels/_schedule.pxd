# When the models may take a label. docs/guides/time.md gives the reasons.

from libc.stdint cimport int64_t

from streamnb.labels._waiting cimport WaitingRecord


cdef class Schedule:
    cdef readonly bint holding   # some class's labels come sooner than another's
    cdef readonly bint doubtful  # a model that has met one class, unless it is the default, cannot know yet
    cdef readonly bint guessing  # silent records may be learned early, with the default label
    cdef readonly double completeness  # the share of the real labels that those guesses have waited for

    # A record has begun to wait. Gives its number, which is never 0.
    cdef int64_t admit(self, WaitingRecord record) except -1
    # Its label has become known, at `record.known_at`. One that never waited has the number 0.
    cdef int arrive(self, WaitingRecord record) except -1
    # It will have no label: its wait has expired, or it has been withdrawn.
    cdef int drop(self, WaitingRecord record, bint expired) except -1
    # While `holding`: when a record like this has its label, whatever it is. If that is not known
    # yet, it is a later time at which to ask again.
    cdef double settle_time(self, WaitingRecord record, double now) except? -1
    # When a record that is scored now should be guessed at.
    cdef double guess_time(self, double now) noexcept
