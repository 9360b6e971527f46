cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.deque cimport deque
from libcpp.vector cimport vector

cdef extern from "streamnb/state/store/timers.h" nogil:
    cdef struct Timer:
        double time
        uint64_t serial
        int64_t page
        uint32_t offset

    cdef cppclass Timers:
        bint empty()
        const Timer& top()
        void push(const Timer&) except +
        void pop()
        void clear()
        size_t size()
        void drop_before(int64_t page)

    bint is_earlier(const Timer&, const Timer&)


cdef struct Entry:  # followed by its value, its key, and padding to 8 bytes
    double time
    uint64_t serial  # orders the entries of one time
    uint32_t size    # of the value, or REMOVED
    uint32_t key_size


cdef struct Page:
    char* data  # NULL while it is only on disk
    uint32_t size
    uint32_t live  # entries
    bint ordered   # they lie in the order of their timers


cdef struct Shard:
    uint64_t* slots
    uint32_t capacity
    uint32_t used


@cython.final
cdef class Index:
    cdef Shard shards[256]
    cdef uint64_t seed
    cdef uint64_t* first(self, uint64_t code) noexcept
    cdef uint64_t* next(self, uint64_t code, uint64_t* slot) noexcept
    cdef int add(self, uint64_t code, uint64_t place) except -1
    cdef int remove(self, uint64_t code, uint64_t* slot) except -1
    cdef int resize(self, Shard* shard, uint32_t capacity) except -1


@cython.final
cdef class Log:
    cdef object disk
    cdef deque[Page] pages  # the last is open to more entries
    cdef readonly int64_t first, written  # the first page; the first that is not on disk
    cdef deque[int64_t] cached
    cdef int64_t total_bytes, unwritten_bytes, cached_bytes, budget
    cdef Page* page(self, int64_t number) noexcept
    cdef int64_t last(self) noexcept
    cdef Entry* entry(self, int64_t number, uint32_t offset) except NULL
    cdef int cache(self, int64_t number, bytes body) except -1
    cdef int keep(self, int64_t number) except -1
    cdef int add_page(self, size_t capacity) except -1
    cdef int write(self) except -1
    cdef int drop(self) except -1


@cython.final
cdef class Store:
    cdef Log log
    cdef Index index
    cdef Timers sealed, open
    cdef uint64_t serial
    cdef int64_t edition  # moves on when entries vanish in a way that later pages do not show
    # Every entry before this time has been popped. Whoever pops must move it past those entries
    # before the next `tidy` or `save`.
    cdef double horizon
    cdef int64_t live_bytes
    cdef readonly int64_t size
    cdef vector[char] popped
    cdef uint64_t expected[8]  # hashes
    cdef int expecting
    cdef uint32_t usual_length  # of an entry
    # What `seek` found.
    cdef uint64_t code
    cdef uint64_t* slot
    cdef int64_t found_page

    # An entry is valid until the store's next call.
    cdef Entry* find(self, const char* key, size_t key_size) except? NULL
    # Two hints, as a look-up waits for memory twice. The first fetches a key's slot in the index,
    # and the second, a little later, the entries of the keys that were expected since the last.
    cdef void expect(self, const char* key, size_t key_size) noexcept
    cdef void approach(self) noexcept
    # An empty key is never found, and replaces nothing.
    cdef int put(
        self, const char* key, size_t key_size, double time, const char* value, size_t size
    ) except -1
    cdef int remove(self, const char* key, size_t key_size) except -1
    # The time of the entry that `pop` would give, if it is before this time; or else infinity.
    cdef double due(self, double before) except? -1
    # After `due` has given a time: take that entry out. The copy lasts until the next `pop`.
    cdef Entry* pop(self) except NULL

    cdef inline int64_t page_at(self, uint64_t slot) noexcept
    cdef Entry* seek(self, const char* key, size_t key_size) except? NULL
    cdef uint64_t* slot_at(self, const Entry* entry, int64_t page, uint32_t offset) noexcept
    cdef void retire(self, const Entry* entry, int64_t page) noexcept
    cdef int enter(self, const Entry* entry, int64_t page, uint32_t offset) except -1
    cdef int append(self, Entry head, const char* key, const char* value) except -1
    cdef int seal(self) except -1
    cdef int schedule(self, int64_t page, const Timer* after) except -1
    cdef Timer scan(self, int64_t number, const Timer* after) except *
    cdef Timers* earliest(self) noexcept
    cdef int advance(self, Timers* timers) except -1
    cdef int recycle(self, change, double horizon) except -1


cdef inline char* value_in(const Entry* entry) noexcept nogil:
    return <char*>(entry + 1)


cdef inline char* key_in(const Entry* entry) noexcept nogil:
    return <char*>(entry + 1) + (0 if entry.size == 0xFFFFFFFFU else entry.size)
