# The keys that are in memory. One is written to the store when it leaves, or at a checkpoint, and
# then only if it has changed. Those that have gone unused the longest leave first, roughly.


cdef class Keys(Learner):
    """The key is the record's named cell at `place`. It is for one thread at a time."""

    cdef readonly Store store
    cdef str field
    cdef Py_ssize_t place
    cdef dict cached
    cdef object queue  # of the cached keys, in the order in which they are considered
    cdef set dirty
    cdef readonly int64_t bytes, count
    cdef int64_t budget
    cdef Ranking largest, worst
    cdef string text, value
    cdef Key key  # of the record held, or None

    def __init__(self, Store store, str field, Py_ssize_t place, int64_t budget, stored):
        self.store, self.field, self.place, self.budget = store, field, place, budget
        self.cached, self.queue, self.dirty = {}, deque(), set()
        stored = stored or {"count": 0, "largest": [], "worst": []}
        self.count = stored["count"]
        self.largest, self.worst = Ranking(stored["largest"]), Ranking(stored["worst"])

    cdef Key make(self, const char* data, Py_ssize_t size):
        """From what `encode` wrote, or a new one if that is NULL."""
        raise NotImplementedError

    cdef str name_in(self, const Cell* named):
        if named == NULL or named[self.place].kind == BLANK:
            return None
        self.text.clear()
        append_text(self.text, &named[self.place])
        return text_of(self.text.data(), self.text.size()) if self.text.size() else None

    cdef Key find(self, str name):
        """The key, or None if it has learned nothing."""
        cdef Key key = self.cached.get(name)
        if key is not None:
            key.used = True
            return key
        cdef bytes spelled = name.encode(errors="surrogatepass")
        cdef Entry* entry = self.store.find(spelled, len(spelled))
        if entry == NULL:
            return None
        key = self.make(value_in(entry) + sizeof(Tally), entry.size - sizeof(Tally))
        memcpy(&key.tally, value_in(entry), sizeof(Tally))
        key.name = name
        self.charge(key)
        return key

    cdef Key add(self, str name, Key key):
        key.name = name
        self.count += 1
        self.charge(key)
        return key

    cdef inline int touch(self, Key key) except -1:
        if not key.dirty:
            key.dirty = True
            self.dirty.add(key)
        return 0

    cdef int charge(self, Key key) except -1:
        """Keep the key, at its present size, and let others go if that passes the budget."""
        cdef Py_ssize_t size = key.size()
        cdef Key other
        if not key.charged:
            self.cached[key.name] = key
            self.queue.append(key)
        self.bytes, key.charged = self.bytes + size - key.charged, size
        while self.bytes > self.budget and len(self.cached) > 1:
            other = self.queue.popleft()
            if other.used or other is key:
                other.used = False
                self.queue.append(other)
                continue
            if other.dirty:
                self.write(other)
                self.dirty.remove(other)
            self.bytes, other.charged = self.bytes - other.charged, 0
            del self.cached[other.name]
        return 0

    cdef int write(self, Key key) except -1:
        cdef bytes spelled = key.name.encode(errors="surrogatepass")
        self.value.assign(<const char*>&key.tally, sizeof(Tally))
        key.encode(self.value)
        self.store.put(spelled, len(spelled), 0, self.value.data(), self.value.size())
        key.dirty = False
        return self.rank(key)

    cdef int rank(self, Key key) except -1:
        self.largest.offer(key, key.tally.events)
        if key.tally.events >= LEAST_LABELS and key.tally.weight > 0:
            self.worst.offer(key, 1 - key.tally.recent_right / key.tally.recent_weight)
        return 0

    def export(self):
        """It hands the store every key that has changed."""
        for key in self.dirty:
            self.write(key)
        self.dirty.clear()
        return self.rankings()

    def rankings(self):
        for key in self.dirty:
            self.rank(key)
        return {"count": self.count, "largest": self.largest.export(), "worst": self.worst.export()}

    def report(self, str name):
        cdef Key key = self.find(name)
        return None if key is None else key.report()

    def forget(self, str name):
        """Drop a key. Its bytes stay in the store's old pages until that is rewritten."""
        cdef Key key = self.find(name)
        self.dirty.discard(key)
        self.queue.remove(key)
        del self.cached[name]
        self.bytes, self.count, self.key = self.bytes - key.charged, self.count - 1, None
        self.largest.entries.pop(name, None)
        self.worst.entries.pop(name, None)
        self.store.delete(name.encode(errors="surrogatepass"))

    def rewrite(self, change):
        """Copy every key to new pages, as `change` gives what follows its tally. The cache is stale
        after this, so the keys must be made anew."""
        self.export()
        self.store.rewrite(
            lambda _, time, value: (time, value[:sizeof(Tally)] + change(value[sizeof(Tally):]))
        )


@cython.final
cdef class KeyMetrics(Observer):
    cdef Keys keys

    def __init__(self, Keys keys):
        self.keys = keys

    cdef int measure(self, Outcome outcome, double sign) except -1:
        """An outcome is told straight after it is learned, so its key is the one held."""
        cdef Key key = self.keys.key
        if key is None or not key.charged or outcome.prediction is None or not outcome.w:
            return 0
        key.measure(outcome, sign)
        return self.keys.touch(key)

    cdef int labelled(self, Outcome outcome) except -1:
        return self.measure(outcome, 1)

    cdef int retracted(self, Outcome outcome) except -1:
        return self.measure(outcome, -1)
