# An entry as it lies in a page, which is part of the stored format.

from libc.stdint cimport uint32_t, uint64_t

cdef extern from *:
    const uint32_t REMOVED "0xFFFFFFFFU"


cdef struct Entry:  # followed by its value, its key, and padding to 8 bytes
    double time
    uint64_t serial  # orders the entries of one time
    uint32_t size    # of the value, or REMOVED
    uint32_t key_size


cdef inline char* value_in(const Entry* entry) noexcept nogil:
    return <char*>(entry + 1)


cdef inline char* key_in(const Entry* entry) noexcept nogil:
    return <char*>(entry + 1) + (0 if entry.size == REMOVED else entry.size)


cdef inline uint32_t length_of(const Entry* entry) noexcept nogil:
    return (key_in(entry) - <const char*>entry + entry.key_size + 7) // 8 * 8
