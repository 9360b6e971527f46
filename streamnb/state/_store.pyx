"""The keyed store: values by key, each with a timer.

A change appends an entry to the log, unless the old one is not on disk yet and can be overwritten.
So a checkpoint writes what changed, in whole pages. Room is won back at the log's old end, by
appending the entries that are still live there and dropping the page.

Timers need no structure on disk: each page has one timer in a heap, for its next entry. Popping
writes nothing either, as every entry before the stored horizon is known to be gone.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from streamnb.records._cells cimport are_equal, hash_of
from streamnb.state.store._entry cimport REMOVED, length_of
from streamnb.state.store._index cimport PLACE_BITS, add_slot, first_slot, home_slot, next_slot, remove_slot
from streamnb.state.store._log cimport PAGE_BYTES, Page, entry_in, page_in
from streamnb.state.store._timers cimport is_earlier

cdef extern from *:
    void __builtin_prefetch(const void* address) nogil

cdef enum:
    SPARE_BYTES = 1 << 22  # the log may be twice as large as its live entries, and this
    PAGE_OVERHEAD = 256    # what a page counts for beside its bytes, so that tiny ones are joined
    OFFSET_BITS = 11       # a place is a page's number, as far as it fits, and an offset in 8 bytes

cdef uint64_t PLACE_MASK = (1ULL << PLACE_BITS) - 1


cdef inline uint64_t place_of(int64_t page, uint32_t offset) noexcept nogil:
    return (<uint64_t>page << OFFSET_BITS | offset >> 3) & PLACE_MASK


cdef inline uint32_t offset_at(uint64_t slot) noexcept nogil:
    return (slot & ((1 << OFFSET_BITS) - 1)) << 3


cdef inline void prefetch_lines(const char* start, uint32_t length) noexcept nogil:
    cdef const char* end = start + min(length, 640U)
    while start < end:
        __builtin_prefetch(start)
        start += 64
    __builtin_prefetch(end - 1)


@cython.final
cdef class Store:
    """`disk` is a pages.Pages, and `stored` what `save` gave."""

    def __init__(self, disk, stored=None, budget_bytes=1 << 24):
        self.log = Log(disk, stored["first"] if stored else 0, budget_bytes)
        self.index, self.horizon, self.soonest = Index(), -INFINITY, INFINITY
        self.log.add_page(PAGE_BYTES)
        if stored:
            self.follow(stored)

    def follow(self, stored):
        """Take in the pages that have been put on disk from outside, as far as `stored` says."""
        cdef Log log = self.log
        cdef uint32_t offset
        cdef int64_t number
        cdef bytes body
        cdef const Entry* entry
        self.serial, self.horizon = stored["serial"], stored["horizon"]
        self.edition = stored["edition"]
        self.drop_before(self.horizon)
        for number in range(log.last, stored["next"]):
            body, offset = log.disk.read(number), 0
            log.adopt(body)
            while offset < len(body):
                entry = <const Entry*>(PyBytes_AS_STRING(body) + offset)
                self.enter(entry, number, offset, self.length_under(key_in(entry), entry.key_size))
                offset += length_of(entry)
            self.schedule(number)
        while log.first < stored["first"]:
            log.drop()
        self.sealed.drop_before(log.first)

    cdef inline int64_t page_at(self, uint64_t slot) noexcept nogil:
        cdef uint64_t onward = (slot >> OFFSET_BITS) - <uint64_t>self.log.first
        return self.log.first + <int64_t>(onward & (PLACE_MASK >> OFFSET_BITS))

    cdef inline Entry* seek(self, const char* key, size_t key_size) except <Entry*>1 nogil:
        cdef Entry* entry
        self.code = hash_of(key, key_size, self.index.seed)
        self.slot = first_slot(self.index, self.code)
        while self.slot != NULL:
            self.found_page = self.page_at(self.slot[0])
            entry = entry_in(self.log, self.found_page, offset_at(self.slot[0]))
            if entry.key_size == key_size and are_equal(key_in(entry), key, key_size):
                return entry
            self.slot = next_slot(self.index, self.code, self.slot)
        return NULL

    cdef Entry* find(self, const char* key, size_t key_size) except <Entry*>1 nogil:
        return self.seek(key, key_size) if self.size and key_size else NULL

    cdef inline int64_t length_under(self, const char* key, size_t key_size) except -1:
        """Of the entry that has this key, or 0."""
        cdef Entry* old = self.seek(key, key_size) if key_size else NULL
        return 0 if old == NULL else length_of(old)

    cdef void expect(self, const char* key, size_t key_size) noexcept nogil:
        cdef uint64_t code
        if self.size and key_size:
            code = self.expected[self.expecting % 8] = hash_of(key, key_size, self.index.seed)
            self.expecting = min(self.expecting + 1, 8)
            __builtin_prefetch(home_slot(self.index, code))

    cdef void approach(self) noexcept nogil:
        cdef const uint64_t* slot
        cdef const char* data
        while self.expecting:
            self.expecting -= 1
            slot = first_slot(self.index, self.expected[self.expecting])
            if slot == NULL:
                continue
            data = page_in(self.log, self.page_at(slot[0])).data
            if data != NULL:
                prefetch_lines(data + offset_at(slot[0]), self.usual_length)

    cdef uint64_t* slot_at(self, const Entry* entry, int64_t page, uint32_t offset) noexcept nogil:
        """The slot that points to this very entry, or NULL."""
        self.code = hash_of(key_in(entry), entry.key_size, self.index.seed)
        cdef uint64_t* slot = first_slot(self.index, self.code)
        while slot != NULL and slot[0] & PLACE_MASK != place_of(page, offset):
            slot = next_slot(self.index, self.code, slot)
        return slot

    cdef inline void retire(self, uint32_t length, int64_t page) noexcept nogil:
        page_in(self.log, page).live -= 1
        self.live_bytes -= length
        self.size -= 1

    cdef inline int enter(self, const Entry* entry, int64_t page, uint32_t offset, uint32_t replaced) except -1 nogil:
        """Let an entry that is in the log take the place of the one that `seek` has found, which has that length."""
        cdef bint live = entry.size != REMOVED and entry.time >= self.horizon
        if replaced:
            self.retire(replaced, self.found_page)
            page_in(self.log, self.found_page).thinned = True
            if live:
                self.slot[0] = self.slot[0] & ~PLACE_MASK | place_of(page, offset)
            else:
                remove_slot(self.index, self.code, self.slot)
        elif live and entry.key_size:
            add_slot(self.index, self.code, place_of(page, offset))
        if live:
            page_in(self.log, page).live += 1
            self.live_bytes += length_of(entry)
            self.size += 1
        elif entry.size != REMOVED:
            page_in(self.log, page).thinned = True
        return 0

    cdef int append(self, const Entry* head, const char* key, const char* value, uint32_t replaced) except -1 nogil:
        """After `seek` or `slot_at`, unless the key is empty."""
        cdef uint32_t length = length_of(head)
        self.usual_length = length
        if page_in(self.log, self.log.last).size + length > PAGE_BYTES:
            self.seal()
        if length > PAGE_BYTES:
            self.log.remove_page()
            self.log.add_page(length)
        cdef Page* page = page_in(self.log, self.log.last)
        cdef uint32_t offset = page.size
        cdef Entry* entry = <Entry*>(page.data + offset)
        memset(<char*>entry + length - 8, 0, 8)
        entry.time, entry.serial, entry.size, entry.key_size = head.time, head.serial, head.size, head.key_size
        self.newest = entry
        if head.size != REMOVED:
            memcpy(value_in(entry), value, head.size)
            self.open.add(head.time, head.serial, self.log.last, offset)
            self.soonest = min(self.soonest, head.time)
        memcpy(key_in(entry), key, head.key_size)
        page.size += length
        if page.size + 2 * length <= page.capacity:  # or the next entries would wait for their memory
            prefetch_lines(page.data + page.size + length, length)
        self.log.total_bytes += length
        self.log.unwritten_bytes += length
        return self.enter(entry, self.log.last, offset, replaced)

    cdef int put(
        self, const char* key, size_t key_size, double time, const char* value, size_t size
    ) except -1 nogil:
        cdef Entry* old = self.seek(key, key_size) if key_size else NULL
        cdef Entry head = Entry(max(time, self.horizon), self.serial, size, key_size)
        if old == NULL or old.time != head.time:
            self.serial += 1
        elif old.size == size and self.found_page >= self.log.written:
            memcpy(value_in(old), value, size)
            self.newest = old
            return 0
        else:  # its turn must not depend on whether it could be overwritten
            head.serial = old.serial
        return self.append(&head, key, value, 0 if old == NULL else length_of(old))

    cdef int remove(self, const char* key, size_t key_size) except -1:
        cdef Entry head = Entry(0, 0, REMOVED, key_size)
        return self.append(&head, key, NULL, self.length_under(key, key_size))

    cdef int seal(self) except -1 nogil:
        """Close the open page, unless it is empty."""
        if not page_in(self.log, self.log.last).size:
            return 0
        cdef Timer first
        self.scan(self.log.last, NULL, &first)
        if not self.open.empty():
            self.sealed.push(self.open.top())
        self.open.clear()
        self.log.add_page(PAGE_BYTES)
        return 0 if self.pinned else self.spill()

    cdef int unpin(self) except -1:
        self.pinned = False
        return self.spill()

    cdef int spill(self) except -1 nogil:
        if self.log.unwritten_bytes > self.log.budget:
            while self.log.first < self.log.last and not page_in(self.log, self.log.first).live:
                self.log.drop()
            if self.log.unwritten_bytes > self.log.budget // 8 * 7:
                self.log.write()
        return 0

    cdef int schedule(self, int64_t number) except -1:
        cdef Timer timer
        self.scan(number, NULL, &timer)
        if timer.page >= 0:
            self.sealed.push(timer)
            self.soonest = min(self.soonest, timer.time)
        return 0

    cdef int scan(self, int64_t number, const Timer* after, Timer* found) except -1 nogil:
        """Find the timer of a page's first entry, or of the first after this one. Its page is -1 if
        there is none. Looking for the very first also finds out whether the page is ordered."""
        cdef Page* page = page_in(self.log, number)
        if not page.live:
            found.page = -1
            return 0
        cdef const char* data = <const char*>entry_in(self.log, number, 0)
        cdef const Entry* entry
        cdef bint onward = after != NULL and page.ordered, ordered = True
        cdef uint32_t offset = after.offset if onward else 0
        cdef Timer timer, best = Timer(INFINITY, 0, -1, 0), previous = Timer(-INFINITY, 0, 0, 0)
        while offset < page.size and not (onward and best.page >= 0):
            entry = <const Entry*>(data + offset)
            timer = Timer(entry.time, entry.serial, number, offset)
            offset += length_of(entry)
            if entry.size == REMOVED or entry.time < self.horizon:
                continue
            ordered, previous = ordered and is_earlier(previous, timer), timer
            if (after == NULL or is_earlier(after[0], timer)) and (
                best.page < 0 or is_earlier(timer, best)
            ):
                best = timer
        if after == NULL:
            page.ordered = ordered
        found[0] = best
        return 0

    cdef inline Timers* earliest(self) noexcept nogil:
        if self.open.empty() and self.sealed.empty():
            return NULL
        if self.open.empty():
            return &self.sealed
        if self.sealed.empty():
            return &self.open
        return &self.open if is_earlier(self.open.top(), self.sealed.top()) else &self.sealed

    cdef int advance(self, Timers* timers) except -1 nogil:
        cdef Timer timer = timers.top(), onward = Timer(INFINITY, 0, -1, 0)
        if timers == &self.sealed and timer.page >= self.log.first:
            self.scan(timer.page, &timer, &onward)
        if onward.page < 0:
            timers.pop()
        else:
            timers.replace_top(onward)
        return 0

    cdef double find_due(self, double before) except? -1 nogil:
        cdef Timers* timers = self.earliest()
        cdef Timer timer
        cdef Entry* entry
        while timers != NULL and timers.top().time < before:
            timer = timers.top()
            if timer.page >= self.log.first and page_in(self.log, timer.page).live:
                if not page_in(self.log, timer.page).thinned:
                    return timer.time
                entry = entry_in(self.log, timer.page, timer.offset)
                if not entry.key_size or self.slot_at(entry, timer.page, timer.offset) != NULL:
                    return timer.time
            self.advance(timers)
            timers = self.earliest()
        self.soonest = INFINITY if timers == NULL else timers.top().time
        return INFINITY

    cdef Entry* first(self) except NULL nogil:
        cdef Timer timer = self.earliest().top()
        return entry_in(self.log, timer.page, timer.offset)

    cdef Entry* pop(self) except NULL nogil:
        cdef Timers* timers = self.earliest()
        cdef Timer timer = timers.top()
        cdef Entry* entry = entry_in(self.log, timer.page, timer.offset)
        cdef uint64_t* slot
        cdef Entry* neighbour
        if entry.key_size:
            slot = self.slot_at(entry, timer.page, timer.offset)
            remove_slot(self.index, self.code, slot)
        self.retire(length_of(entry), timer.page)
        if timers == &self.open:  # an earlier one may yet be appended
            page_in(self.log, timer.page).thinned = True
        cdef uint32_t onward = timer.offset + length_of(entry)
        if onward < page_in(self.log, timer.page).size:  # its neighbour is likely to be next
            neighbour = <Entry*>(<char*>entry + length_of(entry))
            __builtin_prefetch(home_slot(self.index, hash_of(key_in(neighbour), neighbour.key_size, self.index.seed)))
            prefetch_lines(<char*>neighbour + length_of(neighbour), length_of(neighbour) + sizeof(Entry))
        self.advance(timers)
        return entry

    cdef int drop_before(self, double time) except -1 nogil:
        while self.due(time) < INFINITY:
            self.pop()
        self.horizon = max(self.horizon, time)
        return 0

    cdef int recycle(self, change, double horizon) except -1:
        """Drop the first page, after appending its live entries as `change` gives them."""
        cdef int64_t number = self.log.first
        cdef Page* page = page_in(self.log, number)
        cdef uint32_t offset = 0
        cdef const Entry* entry
        cdef Entry head
        cdef uint64_t* slot
        page.thinned = True
        cdef bytes body = (<char*>entry_in(self.log, number, 0))[:page.size] if page.live else b""
        while offset < len(body) and self.log.first == number:
            entry = <const Entry*>(PyBytes_AS_STRING(body) + offset)
            slot = self.slot_at(entry, number, offset) if entry.key_size else NULL
            if slot != NULL or (not entry.key_size and entry.time >= horizon):
                if slot != NULL:
                    remove_slot(self.index, self.code, slot)
                self.retire(length_of(entry), number)
                if change is None:
                    self.append(entry, key_in(entry), value_in(entry), 0)
                elif kept := change(
                    key_in(entry)[:entry.key_size], entry.time, value_in(entry)[:entry.size]
                ):
                    head = Entry(kept[0], entry.serial, len(kept[1]), entry.key_size)
                    self.append(&head, key_in(entry), kept[1], self.length_under(key_in(entry), entry.key_size))
            offset += length_of(entry)
        return self.log.drop() if self.log.first == number else 0

    def tidy(self):
        """Win back room. The work is in proportion to what has been appended."""
        cdef Log log = self.log
        cdef int64_t stop = log.last
        while log.first < stop and (
            not page_in(log, log.first).live
            or log.total_bytes + PAGE_OVERHEAD * (log.last + 1 - log.first)
            > 2 * self.live_bytes + SPARE_BYTES
        ):
            self.recycle(None, self.horizon)
        if self.sealed.size() > 2 * <size_t>(log.last + 1 - log.first) + 64:
            self.sealed.drop_before(log.first)
        log.disk.drop(log.first)

    def save(self):
        """Put everything on disk, within the caller's transaction."""
        self.tidy()
        self.seal()
        self.log.write()
        return {
            "first": self.log.first, "next": self.log.last,
            "serial": self.serial, "horizon": self.horizon, "edition": self.edition,
        }

    def rewrite(self, change):
        """Copy every entry to new pages, and drop the old ones.

        `change(key, time, value)` gives the new (time, value), or None to leave the entry out.
        The new time may be before the horizon, which starts afresh.
        """
        self.seal()
        cdef int64_t stop = self.log.last
        cdef double horizon = self.horizon
        self.horizon, self.edition = -INFINITY, self.edition + 1
        while self.log.first < stop:
            self.recycle(change, horizon)
        self.log.disk.drop(stop)

    def clear(self):
        self.seal()
        while self.log.first < self.log.last:
            self.log.drop()
        self.sealed.clear()
        self.edition += 1
        self.index, self.size, self.live_bytes, self.horizon = Index(), 0, 0, -INFINITY

    def get(self, bytes key):
        """(time, value), or None."""
        cdef Entry* entry = self.find(key, len(key))
        return None if entry == NULL else (entry.time, value_in(entry)[:entry.size])

    def set(self, bytes key, double time, bytes value):
        self.put(key, len(key), time, value, len(value))

    def delete(self, bytes key):
        self.remove(key, len(key))

    def expire(self, double before):
        """Pop the entries before this time, as a list of (key, time, value)."""
        cdef Entry* entry
        entries = []
        while self.due(before) < INFINITY:
            entry = self.pop()
            entries.append((key_in(entry)[:entry.key_size], entry.time, value_in(entry)[:entry.size]))
        self.horizon = max(self.horizon, before)
        return entries
