"""The pages of a keyed store, between memory and disk."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.string cimport memcpy

cdef extern from "streamnb/state/store/pool.h" nogil:
    char* take_block(size_t size) except +
    void give_back(char* block, size_t size)


cdef inline void unload(Page* page) noexcept nogil:
    give_back(page.data, page.capacity)
    page.data = NULL


@cython.final
cdef class Log:
    def __init__(self, disk, int64_t first, int64_t budget):
        self.disk, self.first, self.last, self.written, self.budget = disk, first, first - 1, first, budget
        self.ring.resize(1)

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.ring.size()):
            unload(&self.ring[i])

    cdef int load(self, int64_t number) except -1 with gil:
        self.has_loaded = True
        return self.cache(number, self.disk.read(number))

    cdef int adopt(self, bytes body) except -1:
        """Let a page that is on disk already take the place of the open one, which is empty."""
        cdef int64_t number = self.last
        unload(page_in(self, number))
        page_in(self, number)[0] = Page(NULL, len(body), len(body), 0, False, False)
        self.total_bytes, self.written = self.total_bytes + len(body), number + 1
        self.add_page(PAGE_BYTES)
        return self.cache(number, body)

    cdef int cache(self, int64_t number, bytes body) except -1:
        cdef Page* page = page_in(self, number)
        page.capacity = PAGE_BYTES if PAGE_BYTES // 2 <= page.size <= PAGE_BYTES else page.size
        page.data = take_block(page.capacity)
        memcpy(page.data, PyBytes_AS_STRING(body), min(len(body), page.size))
        return self.keep(number)

    cdef int keep(self, int64_t number) except -1:
        """Cache a page that is on disk."""
        self.evict()
        self.cached.push_back(number)
        self.cached_bytes += page_in(self, number).capacity
        return 0

    cdef void evict(self) noexcept nogil:
        """Those that were cached longest ago go first."""
        while self.cached_bytes + self.unwritten_bytes > self.budget // 2 * 3 and not self.cached.empty():
            if self.cached.front() >= self.first:
                self.cached_bytes -= page_in(self, self.cached.front()).capacity
                unload(page_in(self, self.cached.front()))
            self.cached.pop_front()

    cdef int add_page(self, size_t capacity) except -1 nogil:
        cdef vector[Page] ring
        cdef int64_t number
        self.evict()
        if self.last - self.first == self.mask:
            ring.resize(2 * self.ring.size())
            for number in range(self.first, self.last + 1):
                ring[number & (2 * self.mask + 1)] = page_in(self, number)[0]
            self.ring.swap(ring)
            self.mask = 2 * self.mask + 1
        page_in(self, self.last + 1)[0] = Page(take_block(capacity), capacity, 0, 0, False, True)
        self.last += 1
        return 0

    cdef void remove_page(self) noexcept nogil:
        """The open one, which is empty. Another must be added at once."""
        unload(page_in(self, self.last))
        self.last -= 1

    cdef int write(self) except -1 with gil:
        """Put every page but the open one on disk."""
        cdef Page* page
        while self.written < self.last:
            page = page_in(self, self.written)
            self.disk.write(self.written, page.data[:page.size])
            self.unwritten_bytes -= page.size
            self.written += 1
            if page.size < PAGE_BYTES // 2:  # it would waste the cache
                unload(page)
            else:
                self.keep(self.written - 1)
        return 0

    cdef int drop(self) except -1 nogil:
        """Forget the first page."""
        cdef Page* page = page_in(self, self.first)
        if self.first >= self.written:
            self.unwritten_bytes -= page.size
        elif page.data != NULL:
            self.cached_bytes -= page.capacity
        self.total_bytes -= page.size
        unload(page)
        self.first += 1
        self.written = max(self.written, self.first)
        while not self.cached.empty() and self.cached.front() < self.first:
            self.cached.pop_front()
        return 0
