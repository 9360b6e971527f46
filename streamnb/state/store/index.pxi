# Finds an entry's place from its key's hash, in about 12 bytes for each key. The keys themselves
# stay in the log, so a match must be confirmed there.
#
# A slot holds 24 bits of the hash, then the place; 0 is an empty one. Another 8 bits choose a shard.
# Shards grow one at a time, so growing never doubles the memory. The index is not stored, and its
# seed is new in each process.

cdef extern from *:
    void __builtin_prefetch(const void* address) nogil

cdef uint64_t PLACE_MASK = (1ULL << PLACE_BITS) - 1
cdef size_t MAPPED_SLOTS = 1 << 13


cdef uint64_t* new_slots(size_t capacity) except NULL:
    """Large shards are mapped, as on the heap their outgrown places would stay in memory."""
    cdef void* slots
    if capacity < MAPPED_SLOTS:
        slots = calloc(capacity, sizeof(uint64_t))
    else:
        slots = mmap(NULL, capacity * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)
    if slots == NULL or slots == MAP_FAILED:
        raise MemoryError
    return <uint64_t*>slots


cdef void free_slots(Shard shard) noexcept:
    if shard.capacity < MAPPED_SLOTS:
        free(shard.slots)
    else:
        munmap(shard.slots, shard.capacity * sizeof(uint64_t))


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


@cython.final
cdef class Index:
    def __cinit__(self):
        self.seed = int.from_bytes(os.urandom(8))

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(256):
            free_slots(self.shards[i])

    cdef uint64_t* first(self, uint64_t code) noexcept:
        """The first slot that may be this hash's, or NULL."""
        cdef Shard* shard = &self.shards[code & 255]
        return matching(shard, home_of(shard, mark_of(code)), mark_of(code)) if shard.used else NULL

    cdef uint64_t* next(self, uint64_t code, uint64_t* slot) noexcept:
        cdef Shard* shard = &self.shards[code & 255]
        return matching(shard, following(shard, slot), mark_of(code))

    cdef int add(self, uint64_t code, uint64_t place) except -1:
        cdef Shard* shard = &self.shards[code & 255]
        if shard.used >= shard.capacity // 5 * 4:
            self.resize(shard, shard.capacity + shard.capacity // 2 + 16)
        settle(shard, mark_of(code) << PLACE_BITS | place)
        shard.used += 1
        return 0

    cdef int remove(self, uint64_t code, uint64_t* slot) except -1:
        """Later slots move up into the gap, unless that would put them before their home."""
        cdef Shard* shard = &self.shards[code & 255]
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
            self.resize(shard, shard.capacity // 2)
        return 0

    cdef int resize(self, Shard* shard, uint32_t capacity) except -1:
        cdef Shard old = shard[0]
        cdef uint32_t i
        shard.slots = new_slots(capacity)
        shard.capacity = capacity
        for i in range(old.capacity):
            if old.slots[i]:
                settle(shard, old.slots[i])
        free_slots(old)
        return 0
