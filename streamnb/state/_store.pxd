cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from streamnb.state.store._entry cimport Entry, key_in, value_in
from streamnb.state.store._index cimport Index
from streamnb.state.store._log cimport Log
from streamnb.state.store._timers cimport Timer, Timers


cdef struct Found:
    Entry* entry  # or NULL
    int64_t page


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
    cdef double soonest  # no timer is before this
    cdef Entry* newest  # that was put
    cdef bint pinned    # until `unpin`, the entries that are put stay where they are, and may be changed there
    cdef uint64_t expected[8]  # hashes
    cdef int expecting
    cdef uint32_t usual_length  # of an entry
    # What `seek` found.
    cdef uint64_t code
    cdef uint64_t* slot
    cdef int64_t found_page

    # An entry is valid until the store's next call. NULL is none: to ask whether it is an error takes the GIL.
    cdef Entry* find(self, const char* key, size_t key_size) except <Entry*>1 nogil
    # Two hints, as a look-up waits for memory twice. The first fetches a key's slot in the index,
    # and the second, a little later, the entries of the keys that were expected since the last.
    cdef void expect(self, const char* key, size_t key_size) noexcept nogil
    cdef void approach(self) noexcept nogil
    # An empty key is never found, and replaces nothing.
    cdef int put(
        self, const char* key, size_t key_size, double time, const char* value, size_t size
    ) except -1 nogil
    cdef int remove(self, const char* key, size_t key_size) except -1
    # The time of the entry that `pop` would give, if it is before this time; or else infinity.
    cdef inline double due(self, double before) except? -1 nogil:
        return INFINITY if before <= self.soonest else self.find_due(before)

    # After `due` has given a time: that entry.
    cdef Entry* first(self) except NULL nogil
    # After `due` has given a time: take that entry out.
    cdef Entry* pop(self) except NULL nogil
    # Pop all entries before this time.
    cdef int drop_before(self, double time) except -1 nogil
    cdef int unpin(self) except -1

    # As `put`, for a key that was last found there, if nothing has been put under it since.
    cdef inline int put_at(
        self, Found found, const char* key, size_t key_size, double time, const char* value, size_t size
    ) except -1 nogil:
        if found.entry == NULL or found.page < self.log.written or found.entry.time != time or found.entry.size != size:
            return self.put(key, key_size, time, value, size)
        memcpy(value_in(found.entry), value, size)
        return 0

    cdef double find_due(self, double before) except? -1 nogil
    cdef inline int64_t page_at(self, uint64_t slot) noexcept nogil
    cdef inline Entry* seek(self, const char* key, size_t key_size) except <Entry*>1 nogil
    cdef inline int64_t length_under(self, const char* key, size_t key_size) except -1
    cdef uint64_t* slot_at(self, const Entry* entry, int64_t page, uint32_t offset) noexcept nogil
    cdef inline void retire(self, uint32_t length, int64_t page) noexcept nogil
    cdef inline int enter(self, const Entry* entry, int64_t page, uint32_t offset, uint32_t replaced) except -1 nogil
    cdef int append(self, const Entry* head, const char* key, const char* value, uint32_t replaced) except -1 nogil
    cdef int seal(self) except -1 nogil
    cdef int spill(self) except -1 nogil
    cdef int schedule(self, int64_t page) except -1
    cdef int scan(self, int64_t number, const Timer* after, Timer* found) except -1 nogil
    cdef inline Timers* earliest(self) noexcept nogil
    cdef int advance(self, Timers* timers) except -1 nogil
    cdef int recycle(self, change, double horizon) except -1
