"""--activity: decayed counts and sums of the events that name each entity.

An entity's row is doubles: a head, then a version for each time at which it had events. A version is
that time, then the count and each number's sum as of then, for each half-life. A record reads the
last version before its own time, so events may come early and in any order.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport INFINITY, NAN, fabs
from libc.string cimport memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.features._operator cimport (
    FUTURE_VERSIONS, PAST_VERSIONS, Operator, SourceTally, add_number, decay, faded_by,
)
from streamnb.records._cells cimport Field, has_number
from streamnb.records._events cimport Event
from streamnb.state._store cimport Entry, value_in

import logging

from ..config.parsing import spelled
from ..errors import shown
from . import explanations

logger = logging.getLogger("streamnb")

cdef enum:  # the head
    WIDTH    # of a version, which grows as numbers are met
    TRIMMED  # 1 once older versions have been dropped
    HEAD

cdef enum:
    SUMMED_NUMBERS = 16


@cython.final
cdef class Activity(Operator):
    cdef vector[double] spans, decays, row, values
    cdef Py_ssize_t H
    cdef list owners     # the entities' names, and then the roles'
    cdef list numbers    # the fields that are summed
    cdef set named       # the entities that any event has named
    cdef set passed_over
    cdef vector[vector[PyObject*]] slots  # for each owner: the gap, then as in a version
    cdef vector[string] keys
    cdef dict meanings
    cdef bint found

    def __init__(self, context):
        settings, stored = context.settings, context.stored or {"numbers": [], "named": [], "tally": None}
        roles = context.roles(settings.entity_names)
        Operator.__init__(self, context, map(settings.fields_of, settings.entity_names), roles)
        self.spans, self.decays, self.H = settings.memory, settings.memory, len(settings.memory)
        self.owners = settings.entity_names + [role.name for role in roles]
        self.numbers, self.named, self.passed_over = list(stored["numbers"]), set(stored["named"]), set()
        self.tally = SourceTally(stored["tally"])
        self.keys.resize(len(self.owners))
        self.lay_out()

    def export(self):
        return {"numbers": self.numbers[:], "named": sorted(self.named), "tally": self.tally.export()}

    cdef int lay_out(self) except -1:
        cdef Py_ssize_t n
        activity, self.meanings = self.context.subject, {}
        self.slots.clear()
        self.slots.resize(len(self.owners))
        for n, owner in enumerate(self.owners):
            if self.owners[<Py_ssize_t>self.numbers_in_keys[n]] not in self.named:
                continue
            for field, span in [(None, None), *[(f, s) for f in [None, *self.numbers] for s in self.spans]]:
                what = "gap" if span is None else f"{'count' if field is None else field + '_sum'}_{spelled(span)}"
                name = f"{owner}.{activity}_{what}"
                self.meanings[name] = owner, activity, field, span
                self.slots[n].push_back(self.field(name))
        return 0

    cpdef int enrich(self, Event event, double now, double own_time) except -1:
        cdef size_t n
        self.found = False
        for n in range(self.slots.size()):
            if self.slots[n].size() and self.spell(self.keys[n], n, event):
                self.describe(event, n, now, own_time)
        return 0

    cdef int describe(self, Event event, size_t n, double now, double own_time) except -1:
        cdef Entry* entry = self.store.find(self.keys[n].data(), self.keys[n].size())
        cdef const double* row
        cdef const double* version = NULL
        cdef Py_ssize_t i, earlier, width = 0
        if entry != NULL and entry.time >= now:
            row = <const double*>value_in(entry)
            earlier = versions_before(row, entry.size // sizeof(double), own_time)
            if earlier:
                self.found, width = True, <Py_ssize_t>row[WIDTH]
                version = row + HEAD + (earlier - 1) * width
                for i in range(self.H):
                    self.decays[i] = decay(own_time - version[0], self.spans[i])
            elif row[TRIMMED]:  # the record is so late that only its future is known
                return 0
        add_number(event, self.slots[n][0], NAN if version == NULL else own_time - version[0])
        for i in range(1, <Py_ssize_t>self.slots[n].size()):
            add_number(event, self.slots[n][i], version[i] * self.decays[(i - 1) % self.H] if i < width else 0)
        return 0

    cpdef int observe(self, Event event, double now) except -1:
        self.tally.sought += 1
        self.tally.matched += self.found
        return 0

    cpdef Py_ssize_t feed(self, Event event, double now, bint in_turn) except -1:
        cdef Py_ssize_t n, ahead = 0, entities = len(self.entities)
        for n in range(entities):  # first, as one may be refused
            self.spell(self.keys[n], n, event)
        self.read_numbers(event)
        self.tally.add_row(event.t)
        for n in range(entities):
            if self.keys[n].empty():
                continue
            if self.slots[n].empty():
                self.named.add(self.owners[n])
                self.lay_out()
            self.load(self.keys[n], now)
            self.count(event.t)
            ahead = max(ahead, self.save(self.keys[n], now, in_turn))
        return ahead

    cdef int read_numbers(self, Event event) except -1:
        """Into `values`, after a 1 for the count."""
        cdef Py_ssize_t i
        self.values.assign(1 + SUMMED_NUMBERS, 0)
        self.values[0] = 1
        for i in range(event.own):
            name = (<Field>event.cells[i].field).name
            if has_number(&event.cells[i]) and (name in self.numbers or self.takes_up(name)):
                self.values[1 + self.numbers.index(name)] = max(-1e30, min(1e30, event.cells[i].number))
        return 0

    cdef bint takes_up(self, str name) except -1:
        if name in self.passed_over or len(self.passed_over) > 1000:
            return False
        endings = [f"{self.context.subject}_{name}_sum_{spelled(span)}" for span in self.spans]
        if any([self.context.wants(f"{owner}.{ending}") for owner in self.owners for ending in endings]):
            if len(self.numbers) < SUMMED_NUMBERS:
                self.numbers.append(name)
                return not self.lay_out()
            logger.warning(
                "--activity sums %d numeric fields, so %s has no sum. To choose, start again with --ignore",
                SUMMED_NUMBERS, shown(name),
            )
        self.passed_over.add(name)
        return False

    cdef int load(self, const string& key, double now) except -1:
        """Take a row in hand, at today's width."""
        cdef Entry* entry = self.store.find(key.data(), key.size())
        cdef Py_ssize_t i, stored_width, versions, width = 1 + self.H * (1 + len(self.numbers))
        cdef const double* stored
        self.row.assign(HEAD, 0)
        self.row[WIDTH] = width
        if entry != NULL and entry.time >= now:
            stored = <const double*>value_in(entry)
            self.row[TRIMMED], stored_width = stored[TRIMMED], <Py_ssize_t>stored[WIDTH]
            versions = (entry.size // sizeof(double) - HEAD) // stored_width
            self.row.resize(HEAD + versions * width)
            for i in range(versions):
                memcpy(&self.row[HEAD + i * width], stored + HEAD + i * stored_width, stored_width * sizeof(double))
        return 0

    cdef int count(self, double t) except -1:
        """Add the event to the version of its time, which may be new, and to all later ones."""
        cdef Py_ssize_t i, h, width = <Py_ssize_t>self.row[WIDTH]
        cdef size_t at = HEAD + versions_before(self.row.data(), self.row.size(), t) * width
        if (at == self.row.size() or self.row[at] > t) and (at > HEAD or not self.row[TRIMMED]):
            self.row.insert(self.row.begin() + at, <size_t>width, <double>0)
            self.row[at] = t
            if at > HEAD:
                for h in range(self.H):
                    self.decays[h] = decay(t - self.row[at - width], self.spans[h])
                for i in range(1, width):
                    self.row[at + i] = self.row[at - width + i] * self.decays[(i - 1) % self.H]
        while at < self.row.size():
            for h in range(self.H):
                self.decays[h] = decay(self.row[at] - t, self.spans[h])
            for i in range(1, width):
                self.row[at + i] += self.values[(i - 1) // self.H] * self.decays[(i - 1) % self.H]
            at += width
        return 0

    cdef Py_ssize_t save(self, const string& key, double now, bint in_turn) except -1:
        """Gives how many of its versions are ahead of `now`."""
        cdef Py_ssize_t i, width = <Py_ssize_t>self.row[WIDTH]
        cdef Py_ssize_t versions = versions_before(self.row.data(), self.row.size(), INFINITY)
        cdef Py_ssize_t past = versions_before(self.row.data(), self.row.size(), now)
        cdef Py_ssize_t spent = max(past, versions - FUTURE_VERSIONS if in_turn else 0) - PAST_VERSIONS
        cdef double weight = 0
        if spent > 0:
            self.row.erase(self.row.begin() + HEAD, self.row.begin() + HEAD + spent * width)
            self.row[TRIMMED] = 1
        cdef const double* last = self.row.data() + self.row.size() - width
        for i in range(1, width):
            weight = max(weight, fabs(last[i]))
        self.store.put(
            key.data(), key.size(), faded_by(last[0], weight, self.spans.back()),
            <char*>self.row.data(), self.row.size() * sizeof(double),
        )
        return versions - past

    def restart(self, now, was):
        """Its events have their own times."""

    def sentence(self, name, value):
        if name in self.meanings:
            return explanations.activity_sentence(value, *self.meanings[name])


cdef inline Py_ssize_t versions_before(const double* row, Py_ssize_t size, double time) noexcept nogil:
    cdef Py_ssize_t middle, width = <Py_ssize_t>row[WIDTH]
    cdef Py_ssize_t low = 0, high = (size - HEAD) // width
    while low < high:
        middle = (low + high) // 2
        if row[HEAD + middle * width] < time:
            low = middle + 1
        else:
            high = middle
    return low
