"""A visit is one record's or one label's call on its entities' rows."""

cimport cython
from libc.math cimport INFINITY, NAN, copysign, fabs
from libc.string cimport memcpy

from streamnb.features._journal cimport TRACKED_NUMBERS
from streamnb.features._operator cimport LabelNews, Operator
from streamnb.records._cells cimport BOOLEAN, REAL
from streamnb.records._events cimport SHORT_KEY
from streamnb.state._names cimport set_text

from ._history import Calendar


def can_visit(Features features):
    """Any other operator may read history's features, or have state that a record's second try would disturb."""
    return list(map(type, features.listed)) == [History, Calendar]


cdef inline ByteReader keys_of(const Visit* visit) noexcept nogil:
    cdef ByteReader keys
    keys.at, keys.end = <const char*>(<const double*>(visit + 1) + visit.numbers), <const char*>visit + visit.length
    return keys


@cython.final
cdef class Visits(Job):
    def __init__(self, History history):
        self.history = history

    cdef bint is_empty(self) noexcept:
        return not self.bytes.size()

    cdef bint is_local(self) noexcept:
        """If the last ones had to read from disk."""
        return self.history.store.log.has_loaded

    cdef int run(self) except -1 nogil:
        """The store fetches from memory in two steps, a visit apart."""
        cdef const char* at = self.bytes.data()
        cdef const char* end = at + self.bytes.size()
        cdef const char* ahead = at
        cdef int lead = 0
        if at < end:
            self.history.store.log.has_loaded = False
        self.bytes.clear()
        while at < end:
            self.history.store.approach()
            if ahead < end:
                self.expect(<const Visit*>ahead)
                ahead += (<const Visit*>ahead).length
            if (lead := lead + 1) > 2:
                self.pay(<const Visit*>at)
                at += (<const Visit*>at).length
        return 0

    cdef void expect(self, const Visit* visit) noexcept nogil:
        cdef ByteReader keys = keys_of(visit)
        cdef size_t size
        while keys.at < keys.end:
            size = keys.count()
            self.history.store.expect(keys.skip(size), size)

    cdef int pay(self, const Visit* visit) except -1 nogil:
        cdef ByteReader keys = keys_of(visit)
        cdef float* out = visit.out
        cdef size_t n
        self.history.store.drop_before(visit.expired)
        if visit.numbers:
            memcpy(self.history.values.data(), visit + 1, visit.numbers * sizeof(double))
        for n in range(self.history.places.size() if out != NULL else self.history.counted):
            self.visit_entity(<Entity>self.history.entity(n), &keys, visit.now, &out)
        if visit.out == NULL:
            return self.history.count_label(visit.label, -1, visit.now, visit.since)
        return self.history.count_record() if visit.counts else 0

    cdef int visit_entity(self, Entity entity, ByteReader* keys, double now, float** next_out) except -1 nogil:
        cdef size_t i, size = keys.count()
        cdef const double* numbers
        cdef float* out = next_out[0]
        cdef double number
        set_text(entity.key, keys.skip(size), size)
        if size:
            self.history.load(entity, now)
        if out == NULL:
            return 0
        numbers = self.history.numbers_of(entity) if size else NULL
        for i in range(entity.slots.size() - 1):
            if entity.slots[i] != NULL:
                number = numbers[i] if size else NAN
                out[0], out = copysign(1e30, number) if fabs(number) > 1e30 else number, out + 1
        next_out[0] = out
        return 0


@cython.final
cdef class DeferredFeatures(Features):
    def __init__(self, Features features, finish):
        Features.__init__(self, features.operators)
        self.history, self.finish, self.edition = self.listed[0], finish, -1

    cdef int lay_out(self) except -1:
        """With more than two classes, one feature is a text."""
        cdef Entity entity
        cdef size_t i
        self.edition, self.awaited = self.history.edition, None
        self.blanks.clear()
        for entity in self.history.shown:
            for i in range(entity.slots.size() - 1):
                if entity.slots[i] != NULL:
                    self.blanks.push_back(Cell(entity.slots[i], NULL, 0, 0, REAL if i else BOOLEAN))
        if self.blanks.size() and not self.history.shows_classes():
            self.awaited = Row.__new__(Row)
            self.awaited.cells, self.awaited.size = self.blanks.data(), self.blanks.size()
        return 0

    cdef bint prepare(self, Event event, double now, double own_time) except -1:
        cdef double[TRACKED_NUMBERS] numbers
        cdef Py_ssize_t i
        if self.edition != self.history.edition:
            self.lay_out()
        if self.awaited is None:
            return False
        if self.history.read_numbers(event, numbers):
            for i in range(event.own):
                if self.history.is_strange(&event.cells[i]):
                    return False
        self.draft.clear()
        self.draft.put(numbers, self.history.number_fields.size() * sizeof(double))
        self.add_keys(event, self.history.places.size())
        event.awaited = self.awaited
        (<Operator>self.listed[1]).enrich(event, now, own_time)
        return True

    cdef int add_keys(self, Event event, Py_ssize_t entities) except -1:
        cdef Py_ssize_t n, size
        cdef char* at
        for n in range(entities):
            at = self.draft.reserve(SHORT_KEY + 2)
            if size := self.history.short_key(at + 1, n, event):
                at[0] = size
                self.draft.advance(1 + size)
            else:
                self.history.spell(self.key, n, event)
                self.draft.put_bytes(self.key.data(), self.key.size())
        return 0

    cdef Visit* add_visit(self, double now) except NULL:
        """It is padded with empty keys."""
        cdef size_t length = (sizeof(Visit) + self.draft.size() + 7) // 8 * 8
        cdef Visit* visit = <Visit*>self.visits.bytes.reserve(length)
        (<double*>visit)[length // 8 - 1] = 0
        memcpy(visit + 1, self.draft.data(), self.draft.size())
        visit.out, visit.now, visit.expired, visit.length, visit.numbers = <float*>NULL, now, self.expired, length, 0
        self.visits.bytes.advance(length)
        return visit

    cdef int defer(self, double now, float* out) except -1:
        if not self.is_lent:
            self.is_lent, self.history.store.pinned, self.expired = True, True, -INFINITY
        self.latest = self.add_visit(now)
        self.latest.out, self.latest.numbers, self.latest.counts = out, self.history.number_fields.size(), False
        return 0

    cdef int take_back(self) except -1:
        if self.is_lent:
            self.is_lent, self.latest = False, <Visit*>NULL
            self.finish()
            self.history.store.drop_before(self.expired)
            self.history.store.unpin()
        return 0

    cdef int expect(self, Event event) except -1:
        return 0 if self.is_lent else Features.expect(self, event)

    cdef void approach(self) noexcept:
        if not self.is_lent:
            Features.approach(self)

    cdef int enrich(self, Event event, double now, double own_time) except -1:
        self.take_back()
        return Features.enrich(self, event, now, own_time)

    cdef int observe(self, Event event, double now) except -1:
        if not self.is_lent:
            return Features.observe(self, event, now)
        self.latest.counts = True
        return 0

    cdef int label(self, Event event, LabelNews news) except -1:
        cdef Py_ssize_t c = self.history.find_class(news.label)
        if not self.is_lent or c < 0 or news.old is not None:
            self.take_back()
            return Features.label(self, event, news)
        self.draft.clear()
        self.add_keys(event, self.history.counted)
        cdef Visit* visit = self.add_visit(news.now)
        visit.label, visit.since = c, news.scored_at
        return 0

    cdef int expire(self, double now) except -1:
        if not self.is_lent:
            return Features.expire(self, now)
        self.expired = max(self.expired, now)
        return 0

    def restart(self, now, was):
        self.take_back()
        Features.restart(self, now, was)
