# Numbered pages, added at one end and dropped at the other. A page never changes once it is on
# disk. Those that are not written yet, and those that are cached, each stay within the budget.


@cython.final
cdef class Log:
    def __init__(self, disk, int64_t first, int64_t budget):
        self.disk, self.first, self.written, self.budget = disk, first, first, budget

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.pages.size()):
            free(self.pages[i].data)

    cdef Page* page(self, int64_t number) noexcept:
        return &self.pages[number - self.first]

    cdef int64_t last(self) noexcept:
        return self.first + <int64_t>self.pages.size() - 1

    cdef Entry* entry(self, int64_t number, uint32_t offset) except NULL:
        if self.page(number).data == NULL:
            self.cache(number, self.disk.read(number))
        return <Entry*>(self.page(number).data + offset)

    cdef int cache(self, int64_t number, bytes body) except -1:
        cdef Page* page = self.page(number)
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
                old = self.page(self.cached.front())
                self.cached_bytes -= old.size
                free(old.data)
                old.data = NULL
            self.cached.pop_front()
        self.cached.push_back(number)
        self.cached_bytes += self.page(number).size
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
        while self.written < self.last():
            page = self.page(self.written)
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
