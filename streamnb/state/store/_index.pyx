"""The memory of the index. Its look-ups are inline, in _index.pxd."""

cimport cython
from libc.stdlib cimport calloc, free
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap

import os

cdef size_t MAPPED_SLOTS = 1 << 13


cdef uint64_t* new_slots(size_t capacity) except NULL nogil:
    """Large shards are mapped, as on the heap their outgrown places would stay in memory."""
    cdef void* slots
    if capacity < MAPPED_SLOTS:
        slots = calloc(capacity, sizeof(uint64_t))
    else:
        slots = mmap(NULL, capacity * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)
    if slots == NULL or slots == MAP_FAILED:
        with gil:
            raise MemoryError
    return <uint64_t*>slots


cdef void free_slots(Shard shard) noexcept nogil:
    if shard.capacity < MAPPED_SLOTS:
        free(shard.slots)
    else:
        munmap(shard.slots, shard.capacity * sizeof(uint64_t))


@cython.final
cdef class Index:
    def __cinit__(self):
        self.seed = int.from_bytes(os.urandom(8))

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(256):
            free_slots(self.shards[i])

    cdef int resize(self, Shard* shard, uint32_t capacity) except -1 nogil:
        cdef Shard old = shard[0]
        cdef uint32_t i
        shard.slots = new_slots(capacity)
        shard.capacity = capacity
        for i in range(old.capacity):
            if old.slots[i]:
                settle(shard, old.slots[i])
        free_slots(old)
        return 0
