from libc.stdint cimport int64_t, uint32_t

from streamnb.model._protocol cimport Memo
from streamnb.model.heads._entities cimport EFFECTS, EntityEffects
from streamnb.model.heads._evidence cimport Evidence
from streamnb.model.heads._network cimport Network
from streamnb.model.heads._residual cimport ResidualCorrections
from streamnb.records._cells cimport Row

cdef enum:
    SETTLED_STEPS = 1000
    SEASONED_STEPS = 20_000
    TELLING_MEMBERS = 16  # with fewer, events are alike by chance


cdef struct Snapshot:  # the memo: only as many effects are stored as the record has
    uint32_t steps
    float alarm  # how far the network raised the odds of the rarer class
    float[EFFECTS] effects


cdef inline Py_ssize_t snapshot_size(Py_ssize_t effects) noexcept nogil:
    return 8 + 4 * effects


cdef class Corrections(ResidualCorrections):
    cdef Network network
    cdef EntityEffects entities
    cdef float[:, ::1] strengths    # by member that the network has: its mean square evidence, and its rank's scale
    cdef double lag                 # the usual number of steps between an event's score and its review
    cdef unsigned char[:, ::1] patterns  # by member, and then the codes of a few recent events
    cdef int64_t[::1] repeats            # how many events each of those has stood for; then, how many there have been
    cdef int64_t[3] gathered  # what its members in the event were last found from, which seldom changes
    # The event held.
    cdef int64_t reading    # the schema's, when its entities were seen
    cdef Snapshot snapshot
    cdef bint recalled      # `snapshot` is from when it was scored
    cdef bint reviewing
    cdef float alarm
    cdef Evidence evidence
    cdef Row unseen         # its entities are yet to be seen; or None
    cdef double constant    # the part of the network's output that is neither a feature's nor an entity's

    cdef int start(self) except -1
    cdef int widen(self) except -1
    cdef int see_entities(self) except -1
    cdef bint averaged(self) noexcept nogil
    cdef double output(self) except? -1
    # Once the evidence is collected and the entities are seen.
    cdef double respond(self) noexcept nogil
    # Add that output to the first two classes' scores.
    cdef void tilt(self, double* logs, double output) noexcept nogil
    # Fill `snapshot`, and give its size.
    cdef Py_ssize_t snap(self) noexcept nogil
    cdef void take_memo(self, Memo memo) noexcept nogil
    cdef int adjust(self, const double* errors, Py_ssize_t c, double w) except -1 nogil
    cdef double novelty(self, bint counting) noexcept nogil
    cdef void tidy(self) noexcept nogil
    cdef double memory(self) noexcept nogil


cdef inline bint is_seasoned(Corrections head) noexcept nogil:
    return (
        head.network.steps >= SEASONED_STEPS or head.member_count() < TELLING_MEMBERS or head.context.clock.half_life
    )
