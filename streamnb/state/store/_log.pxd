# Numbered pages, added at one end and dropped at the other. A page never changes once it is on
# disk. Those that are not written yet stay within the budget, and with the cached ones within 1.5 times it.

cimport cython
from libc.stdint cimport int64_t, uint32_t
from libcpp.deque cimport deque
from libcpp.vector cimport vector

from streamnb.state.store._entry cimport Entry

cdef enum:
    PAGE_BYTES = 1 << 14  # an entry that is larger has a page to itself


cdef struct Page:
    char* data  # NULL while it is only on disk
    uint32_t capacity, size
    uint32_t live  # entries
    bint thinned   # some have been replaced or removed, and not only popped in their order
    bint ordered   # they lie in the order of their timers


@cython.final
cdef class Log:
    cdef object disk
    cdef vector[Page] ring  # a page lies at its number, as far as `mask` leaves it
    cdef int64_t first, last, mask  # the last page is open to more entries
    cdef int64_t written  # the first that is not on disk
    cdef deque[int64_t] cached
    cdef int64_t total_bytes, unwritten_bytes, cached_bytes, budget
    cdef bint has_loaded  # a page from disk, since its owner cleared this
    cdef int load(self, int64_t number) except -1 nogil
    cdef int adopt(self, bytes body) except -1
    cdef int cache(self, int64_t number, bytes body) except -1
    cdef int keep(self, int64_t number) except -1
    cdef void evict(self) noexcept nogil
    cdef int add_page(self, size_t capacity) except -1 nogil
    cdef void remove_page(self) noexcept nogil
    cdef int write(self) except -1 nogil
    cdef int drop(self) except -1 nogil


cdef inline Page* page_in(Log log, int64_t number) noexcept nogil:
    return &log.ring[number & log.mask]


cdef inline Entry* entry_in(Log log, int64_t number, uint32_t offset) except NULL nogil:
    if page_in(log, number).data == NULL:
        log.load(number)
    return <Entry*>(page_in(log, number).data + offset)
