"""--distinct: how many values of a field an entity has had, each decayed from its latest sighting.

An entity's row is a time, and then that sum for each half-life. Each pair of an entity and a value
has an entry with its latest sighting, so the count is exact, and costs the same however large it is.
"""

cimport cython
from cpython.object cimport PyObject
from libc.string cimport memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.features._operator cimport Operator, add_number, decay, faded_by
from streamnb.records._events cimport Event
from streamnb.state._store cimport Entry, value_in

from array import array

from ..config.parsing import spelled
from . import explanations

cdef enum:  # as the keys of the store are numbered; the roles follow
    ENTITY, PAIR


@cython.final
cdef class DistinctCount(Operator):
    cdef vector[double] spans, row
    cdef vector[PyObject*] slots  # for the entity and then each role, a feature for each half-life
    cdef string entity, pair
    cdef dict meanings

    cache_bytes = 1 << 26

    def __init__(self, context):
        settings = context.settings
        entity, field = settings.counted[settings.distinct.index(context.subject)]
        fields, roles = settings.fields_of(entity), context.roles([entity])
        Operator.__init__(self, context, [fields, [*fields, field]], roles)
        self.spans, self.meanings = settings.memory, {}
        for owner in [entity, *[role.name for role in roles]]:
            for span in settings.memory:
                name = f"{owner}.distinct_{field}_{spelled(span)}"
                self.meanings[name] = owner, field, span
                self.slots.push_back(self.field(name))

    cdef int load(self, double now) except -1:
        """Take the entity's row in hand, decayed to now."""
        cdef Entry* entry = self.store.find(self.entity.data(), self.entity.size())
        cdef size_t h
        self.row.assign(1 + self.spans.size(), 0)
        if entry != NULL and entry.time >= now:
            memcpy(self.row.data(), value_in(entry), entry.size)
            for h in range(self.spans.size()):
                self.row[1 + h] *= decay(now - self.row[0], self.spans[h])
            now = max(now, self.row[0])
        self.row[0] = now
        return 0

    cdef int describe(self, Event event, Py_ssize_t number, double now) except -1:
        cdef size_t h, first = max(0, number - PAIR) * self.spans.size()
        if self.spell(self.entity, number, event):
            self.load(now)
            for h in range(self.spans.size()):
                add_number(event, self.slots[first + h], self.row[1 + h])
        return 0

    cpdef int enrich(self, Event event, double now, double own_time) except -1:
        cdef size_t number
        self.spell(self.pair, PAIR, event)
        for number in range(PAIR + 1, self.places.size()):
            self.describe(event, number, now)
        return self.describe(event, ENTITY, now)  # last, which leaves its row in hand

    cpdef int observe(self, Event event, double now) except -1:
        if self.pair.empty():
            return 0
        cdef Entry* entry = self.store.find(self.pair.data(), self.pair.size())
        cdef double* row = self.row.data()
        cdef double longest = self.spans.back()
        cdef size_t h
        for h in range(self.spans.size()):
            row[1 + h] += 1
            if entry != NULL and entry.time >= now:
                row[1 + h] -= decay(row[0] - (<double*>value_in(entry))[0], self.spans[h])
        self.store.put(self.pair.data(), self.pair.size(), faded_by(row[0], 1, longest), <char*>row, sizeof(double))
        return self.store.put(
            self.entity.data(), self.entity.size(), faded_by(row[0], self.row.back(), longest),
            <char*>row, self.row.size() * sizeof(double),
        )

    def restart(self, double now, double was):
        """Both kinds of entry begin with a time."""
        def moved(key, time, value):
            row = array("d", value)
            row[0] += now - was
            return time + now - was, row.tobytes()

        self.store.rewrite(moved)

    def sentence(self, name, value):
        if name in self.meanings:
            return explanations.distinct_sentence(value, *self.meanings[name])
