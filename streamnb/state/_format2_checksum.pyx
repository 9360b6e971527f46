"""The checksum that format 2 gave its pages."""

from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset


def checksum(uint64_t number, bytes body not None):
    """Four sums take the words in turn, so that the processor works on them side by side."""
    cdef const char* data = PyBytes_AS_STRING(body)
    cdef uint64_t[4] sums = [number, len(body), 1, 2]
    cdef uint64_t[4] words
    cdef Py_ssize_t start, i, whole = len(body) // 32 * 32
    for start in range(0, whole + 1, 32):
        if start < whole:
            memcpy(words, data + start, 32)
        else:
            memset(words, 0, 32)
            memcpy(words, data + start, len(body) - whole)
        for i in range(4):
            sums[i] = stirred(sums[i] ^ words[i])
    return stirred(stirred(stirred(stirred(sums[0]) + sums[1]) + sums[2]) + sums[3]) >> 1


cdef inline uint64_t stirred(uint64_t bits) noexcept nogil:
    bits *= 0x9E3779B97F4A7C15ULL
    return bits ^ bits >> 29
