"""The pages of a keyed store, between memory and disk."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy


@cython.final
cdef class Log:
    def __init__(self, disk, int64_t first, int64_t budget):
        self.disk, self.first, self.written, self.budget = disk, first, first, budget

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.pages.size()):
            free(self.pages[i].data)

    cdef int load(self, int64_t number) except -1:
        return self.cache(number, self.disk.read(number))

    cdef int adopt(self, bytes body) except -1:
        """Let a page that is on disk already take the place of the open one, which is empty."""
        cdef int64_t number = last_page(self)
        free(page_in(self, number).data)
        page_in(self, number)[0] = Page(NULL, len(body), 0, False)
        self.total_bytes, self.written = self.total_bytes + len(body), number + 1
        self.add_page(PAGE_BYTES)
        return self.cache(number, body)

    cdef int cache(self, int64_t number, bytes body) except -1:
        cdef Page* page = page_in(self, number)
        page.data = <char*>malloc(page.size)
        if page.data == NULL:
            raise MemoryError
        memcpy(page.data, PyBytes_AS_STRING(body), min(len(body), page.size))
        return self.keep(number)

    cdef int keep(self, int64_t number) except -1:
        """Cache a page that is on disk, in place of those that were cached longest ago."""
        cdef Page* old
        while self.cached_bytes > self.budget // 2 and not self.cached.empty():
            if self.cached.front() >= self.first:
                old = page_in(self, self.cached.front())
                self.cached_bytes -= old.size
                free(old.data)
                old.data = NULL
            self.cached.pop_front()
        self.cached.push_back(number)
        self.cached_bytes += page_in(self, number).size
        return 0

    cdef int add_page(self, size_t capacity) except -1:
        cdef char* data = <char*>malloc(capacity)
        if data == NULL:
            raise MemoryError
        self.pages.push_back(Page(data, 0, 0, True))
        return 0

    cdef int write(self) except -1:
        """Put every page but the open one on disk."""
        cdef Page* page
        while self.written < last_page(self):
            page = page_in(self, self.written)
            self.disk.write(self.written, page.data[:page.size])
            self.unwritten_bytes -= page.size
            self.written += 1
            if page.size < PAGE_BYTES // 2:  # cached, it would take far more than it counts for
                free(page.data)
                page.data = NULL
            else:
                self.keep(self.written - 1)
        return 0

    cdef int drop(self) except -1:
        """Forget the first page."""
        cdef Page page = self.pages.front()
        if self.first >= self.written:
            self.unwritten_bytes -= page.size
        elif page.data != NULL:
            self.cached_bytes -= page.size
        self.total_bytes -= page.size
        free(page.data)
        self.pages.pop_front()
        self.first += 1
        self.written = max(self.written, self.first)
        while not self.cached.empty() and self.cached.front() < self.first:
            self.cached.pop_front()
        return 0
