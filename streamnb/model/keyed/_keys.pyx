"""The keys of a run, and keys that are isolated. docs/guides/tenants.md has the formulas."""

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.string cimport string

from streamnb.model._protocol cimport Learner, Memo
from streamnb.records._cells cimport BLANK, Cell, Row, text_of
from streamnb.records._events cimport append_text
from streamnb.state._store cimport Entry, Store, value_in

import heapq
import zlib
from collections import deque

from streamnb.errors import EventError, shown


# One key while it is in memory, and how well its records have been predicted.

cdef double RECENT_LABELS = 100
cdef double LEAST_PROBABILITY = 1e-6  # for log loss


@cython.no_gc
cdef class Key:
    cdef Py_ssize_t size(self) except -1:
        raise NotImplementedError

    cdef int encode(self, string& out) except -1:
        raise NotImplementedError

    cdef void measure(self, double w, bint is_right, double given) noexcept:
        cdef KeyTotals* tally = &self.tally
        cdef double right = w * is_right
        tally.weight, tally.right = tally.weight + w, tally.right + right
        tally.loss -= w * log(max(given, LEAST_PROBABILITY))
        if w > 0:
            tally.recent_weight = tally.recent_weight * (1 - 1 / RECENT_LABELS) + w
            tally.recent_right = tally.recent_right * (1 - 1 / RECENT_LABELS) + right

    cdef dict report(self):
        cdef KeyTotals* tally = &self.tally
        cdef bint measured = tally.weight > 0
        return {
            "key": self.name,
            "events_learned": tally.events,
            "weight": tally.weight,
            "accuracy": tally.right / tally.weight if measured else None,
            "recent_accuracy": tally.recent_right / tally.recent_weight if measured else None,
            "log_loss": tally.loss / tally.weight if measured else None,
        }


# The largest and the worst keys, kept up as they change, so that listing them reads no others.

cdef enum:
    CANDIDATES = 200  # far more than are listed, as the worst may get better
    LEAST_LABELS = 20  # to count among the worst


@cython.final
cdef class KeyRanking:
    """The reports of the keys with the highest values."""

    def __init__(self, stored):
        self.entries = {report["key"]: [value, report] for value, report in stored}
        self.trim()

    cdef int offer(self, Key key, double value) except -1:
        if value > self.floor or key.name in self.entries:
            self.entries[key.name] = [value, key.report()]
        return self.trim() if len(self.entries) > 2 * CANDIDATES else 0

    cdef int trim(self) except -1:
        best = heapq.nsmallest(CANDIDATES, self.entries.values(), key=rank_of)
        self.entries = {entry[1]["key"]: entry for entry in best}
        self.floor = best[CANDIDATES - 1][0] if len(best) == CANDIDATES else -INFINITY
        return 0

    cdef list export(self):
        self.trim()
        return list(self.entries.values())


def rank_of(entry):
    return -entry[0], entry[1]["key"]


# The keys that are in memory. One is written to the store when it leaves, or at a checkpoint, and
# then only if it has changed. Those that have gone unused the longest leave first, roughly.


cdef class Keys(Learner):
    """The key is the record's named cell at `place`. It is for one thread at a time."""

    def __init__(self, Store store, str field, Py_ssize_t place, int64_t budget, stored):
        self.store, self.field, self.place, self.budget = store, field, place, budget
        self.cached, self.queue, self.dirty = {}, deque(), set()
        stored = stored or {"count": 0, "largest": [], "worst": []}
        self.count = stored["count"]
        self.largest, self.worst = KeyRanking(stored["largest"]), KeyRanking(stored["worst"])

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
        key = self.make(value_in(entry) + sizeof(KeyTotals), entry.size - sizeof(KeyTotals))
        memcpy(&key.tally, value_in(entry), sizeof(KeyTotals))
        key.name = name
        self.charge(key)
        return key

    cdef Key add(self, str name, Key key):
        key.name = name
        self.count += 1
        self.charge(key)
        return key

    cdef int charge(self, Key key) except -1:
        """Keep the key, at its present size, and let others go if that passes the budget."""
        cdef Py_ssize_t size = key.size()
        cdef Key other
        if not key.charged:
            self.cached[key.name] = key
            self.queue.append(key)
        self.bytes, key.charged = self.bytes + size - key.charged, size
        cdef Py_ssize_t in_use = 1 + (self.key is not None and self.key is not key)
        while self.bytes > self.budget and len(self.cached) > in_use:
            other = self.queue.popleft()
            if other.used or other is key or other is self.key:
                other.used = False
                self.queue.append(other)
                continue
            if other.dirty:
                self.write(other)
                self.dirty.remove(other)
            self.bytes, other.charged = self.bytes - other.charged, 0
            del self.cached[other.name]
        return 0

    cdef int measure(self, const Cell* named, double w, bint is_right, double given) except -1:
        """Count a prediction for the key among these cells. A negative weight takes it back."""
        name = self.name_in(named)
        cdef Key key = None if name is None else self.find(name)
        if key is None:
            return 0
        key.measure(w, is_right, given)
        return self.touch(key)

    cdef int write(self, Key key) except -1:
        cdef bytes spelled = key.name.encode(errors="surrogatepass")
        self.value.assign(<const char*>&key.tally, sizeof(KeyTotals))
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
            lambda _, time, value: (time, value[:sizeof(KeyTotals)] + change(value[sizeof(KeyTotals):]))
        )


# Keys without a shared model. Each has a whole model, of any kind.

cdef enum:
    REHEARSED_KEYS = 4096
    PLAIN_BYTES = 16384


cdef bytes deflated(bytes packed):
    """A large model is mostly zeros until it has seen much. A small one is not worth the time."""
    return zlib.compress(packed, 1) if len(packed) > PLAIN_BYTES else packed


cdef bytes inflated(bytes stored):
    return zlib.decompress(stored) if stored.startswith(b"x") else stored  # no MessagePack map starts as zlib does


@cython.final
cdef class IsolatedKey(Key):
    cdef object model  # a keyed.IsolatedModel
    cdef Learner learner
    cdef dict numerical  # the kinds that its waiting records have decided
    cdef Py_ssize_t suggestions  # that it has taken up

    cdef Py_ssize_t size(self) except -1:
        return self.model.size()

    cdef int encode(self, string& out) except -1:
        cdef bytes packed = deflated(self.model.packed())
        out.append(<const char*>packed, len(packed))
        return 0


@cython.final
cdef class IsolatedKeys(Keys):
    """`copies(packed)` gives a key's model, or a new one for None. `suggested` grows as sources
    name the kinds of their fields."""

    cdef object copies
    cdef dict suggested
    cdef IsolatedKey blank   # it stands in for a key until that has learned something
    cdef Learner held  # the model that is acquired, or None
    cdef str name
    cdef dict rehearsed  # the keys of the records since the first

    def __init__(self, copies, suggested, store, field, place, budget, stored):
        Keys.__init__(self, store, field, place, budget, stored)
        self.copies, self.suggested, self.rehearsed = copies, suggested, {}
        self.blank = self.make(NULL, 0)

    cdef Key make(self, const char* data, Py_ssize_t size):
        cdef IsolatedKey key = IsolatedKey.__new__(IsolatedKey)
        key.model = self.copies(None if data == NULL else inflated(data[:size]))
        key.learner, key.numerical = key.model.learner(), key.model.numerical
        return key

    cdef int hold(self, IsolatedKey key) except -1:
        self.release()
        self.key = key
        if key.suggestions != len(self.suggested):
            key.model.follow()
            key.suggestions = len(self.suggested)
        key.learner.acquire()
        self.held = key.learner
        return 0

    cdef int acquire(self) except -1:
        return 0

    cdef void release(self) noexcept:
        if self.held is not None:
            self.held.release()
        self.held = None

    cdef int read(self, Row x, bint learning) except -1:
        self.name = self.name_in(x.named)
        if self.name is None:
            raise self.keyless()
        self.release()  # or the cache could not write its model
        self.key = None
        cdef IsolatedKey key = self.find(self.name) or self.blank
        cdef Py_ssize_t decided = len(key.numerical)
        self.hold(key)
        self.held.read(x, learning)
        if len(key.numerical) == decided:
            return 0
        if key is self.blank:
            self.enter(key)
        return self.touch(key)

    cdef int enter(self, IsolatedKey key) except -1:
        self.blank = self.make(NULL, 0)
        self.add(self.name, key)
        return 0

    cdef object keyless(self):
        return EventError(f"with --isolate, a record needs the field {shown(self.field)}", self.field)

    cdef int check(self, label) except -1:
        if self.held is None:  # a label without its record
            self.hold(self.blank)
        return self.held.check(label)

    cdef int rehearse(self, Row x, label, bint first) except -1:
        name = self.name_in(x.named)
        if name is None and x.size:
            raise self.keyless()
        if first:
            self.rehearsed = {}
        cdef IsolatedKey key = self.rehearsed.get(name)
        first = key is None
        self.release()
        if first:
            if len(self.rehearsed) == REHEARSED_KEYS:
                del self.rehearsed[next(iter(self.rehearsed))]
            key = self.rehearsed[name] = (name and self.find(name)) or self.make(NULL, 0)
        self.hold(key)
        return self.held.rehearse(x, label, first)

    cdef int64_t events(self) noexcept:
        return self.held.events()

    cdef list labels(self):
        return self.held.labels()

    cdef const double* score(self) except? NULL:
        return self.held.score()

    cdef Memo memo(self) except *:
        return self.held.memo()

    cdef dict explain(self):
        return self.held.explain()

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        cdef IsolatedKey key = <IsolatedKey>self.key
        self.held.learn(label, w, t, memo)
        if not w:
            return 0
        cdef int64_t events = self.held.events()
        self.release()
        key.tally.events = events
        if key is self.blank:
            key.model.measure()
            self.enter(key)
        elif not events & (events - 1):
            key.model.measure()
            self.charge(key)
        elif not events % 64:
            self.charge(key)
        return self.touch(key)

    cdef int unlearn(self, label, double w, double t, Memo memo) except -1:
        self.held.unlearn(label, w, t, memo)
        self.key.tally.events = self.held.events()
        return self.touch(self.key) if w else 0

    def rewrite(self, change):
        Keys.rewrite(self, lambda stored: deflated(change(inflated(stored))))

    def model_of(self, str name):
        return (<IsolatedKey>self.find(name)).model
