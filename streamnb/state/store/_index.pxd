# Finds an entry's place from its key's hash, in about 12 bytes for each key. The keys themselves
# stay in the log, so a match must be confirmed there.
#
# A slot holds 24 bits of the hash, then the place; 0 is an empty one. Another 8 bits choose a shard.
# Shards grow one at a time, so growing never doubles the memory. The index is not stored, and its
# seed is new in each process.

cimport cython
from libc.stdint cimport uint32_t, uint64_t

cdef enum:
    PLACE_BITS = 40
    ROOMY_SLOTS = 2048  # a smaller shard is kept half empty, so that a search ends soon


cdef struct Shard:
    uint64_t* slots
    uint32_t capacity
    uint32_t used


@cython.final
cdef class Index:
    cdef Shard shards[256]
    cdef uint64_t seed
    cdef int resize(self, Shard* shard, uint32_t capacity) except -1 nogil


cdef inline uint64_t* first_slot(Index index, uint64_t code) noexcept nogil:
    """The first slot that may be this hash's, or NULL."""
    cdef Shard* shard = &index.shards[code & 255]
    return matching(shard, home_of(shard, mark_of(code)), mark_of(code)) if shard.used else NULL


cdef inline uint64_t* next_slot(Index index, uint64_t code, uint64_t* slot) noexcept nogil:
    cdef Shard* shard = &index.shards[code & 255]
    return matching(shard, following(shard, slot), mark_of(code))


cdef inline uint64_t* home_slot(Index index, uint64_t code) noexcept nogil:
    """Where a search for this hash begins."""
    return home_of(&index.shards[code & 255], mark_of(code))


cdef inline int add_slot(Index index, uint64_t code, uint64_t place) except -1 nogil:
    cdef Shard* shard = &index.shards[code & 255]
    if shard.used >= (shard.capacity // 2 if shard.capacity < ROOMY_SLOTS else shard.capacity // 5 * 4):
        index.resize(shard, shard.capacity + shard.capacity // 2 + 16)
    settle(shard, mark_of(code) << PLACE_BITS | place)
    shard.used += 1
    return 0


cdef inline int remove_slot(Index index, uint64_t code, uint64_t* slot) except -1 nogil:
    """Later slots move up into the gap, unless that would put them before their home."""
    cdef Shard* shard = &index.shards[code & 255]
    cdef uint64_t* later = following(shard, slot)
    cdef uint64_t* home
    while later[0]:
        home = home_of(shard, later[0] >> PLACE_BITS)
        if (home <= slot or home > later) if slot < later else (later < home <= slot):
            slot[0] = later[0]
            slot = later
        later = following(shard, later)
    slot[0] = 0
    shard.used -= 1
    if shard.capacity > 64 and shard.used < shard.capacity // 8:
        index.resize(shard, shard.capacity // 2)
    return 0


cdef inline uint64_t mark_of(uint64_t code) noexcept nogil:
    return max(code >> PLACE_BITS, 1ULL)


cdef inline uint64_t* home_of(const Shard* shard, uint64_t mark) noexcept nogil:
    return shard.slots + (mark * shard.capacity >> (64 - PLACE_BITS))


cdef inline uint64_t* following(const Shard* shard, uint64_t* slot) noexcept nogil:
    return shard.slots if slot + 1 == shard.slots + shard.capacity else slot + 1


cdef inline uint64_t* matching(const Shard* shard, uint64_t* slot, uint64_t mark) noexcept nogil:
    while slot[0] and slot[0] >> PLACE_BITS != mark:
        slot = following(shard, slot)
    return slot if slot[0] else NULL


cdef inline void settle(Shard* shard, uint64_t content) noexcept nogil:
    cdef uint64_t* slot = home_of(shard, content >> PLACE_BITS)
    while slot[0]:
        slot = following(shard, slot)
    slot[0] = content
