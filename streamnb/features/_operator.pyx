"""The base of a feature operator, and the stage that calls each in turn."""

cimport cython
from libc.math cimport INFINITY

from streamnb.records._cells cimport Field, field_named, has_number
from streamnb.records._events cimport SHORT_KEY, append_text, spell_short
from streamnb.state._names cimport set_text


@cython.final
cdef class LabelNews:
    """A label that has just become known."""


@cython.final
cdef class SourceTally:
    def __init__(self, stored):
        self.rows, self.updates, self.sought, self.matched, self.earliest, self.latest, self.longest_gap = (
            stored or [0, 0, 0, 0, INFINITY, -INFINITY, 0]
        )

    def export(self):
        return [self.rows, self.updates, self.sought, self.matched, self.earliest, self.latest, self.longest_gap]

    cdef void add_row(self, double time) noexcept:
        self.rows += 1
        self.earliest = min(self.earliest, time)
        if time > self.latest:
            if self.updates:
                self.longest_gap = max(self.longest_gap, time - self.latest)
            self.latest, self.updates = time, self.updates + 1


cdef class Operator:
    """Its store is committed, published to scorers, expired and erased by entity without its help."""

    cache_bytes = 1 << 24  # of its store

    def __init__(self, context, entities=(), roles=()):
        """`entities` has the fields of each. With any, it gets a store."""
        self.context, self.entities, self.fields = context, list(entities), {}
        looked_up = self.entities + [role.fields for role in roles]
        self.places = [list(map(context.place_of, fields)) for fields in looked_up]
        self.numbers_in_keys = bytes([*range(len(self.entities)), *[role.number for role in roles]])
        self.store = context.open_store(self.cache_bytes) if self.entities else None

    cpdef int enrich(self, Event event, double now, double own_time) except -1:
        return 0

    cpdef int observe(self, Event event, double now) except -1:
        return 0

    cpdef int label(self, Event event, LabelNews news) except -1:
        return 0

    cpdef Py_ssize_t feed(self, Event event, double now, bint in_turn) except -1:
        raise NotImplementedError

    cpdef int expire(self, double now) except -1:
        return self.store.drop_before(now)

    cdef Py_ssize_t short_key(self, char* key, Py_ssize_t number, Event event) noexcept:
        if self.places[number].size() != 1:
            return 0
        cdef Py_ssize_t size = spell_short(key + 1, &event.named[self.places[number][0]])
        key[0] = self.numbers_in_keys[number]
        return size + 1 if size > 0 else 0

    cdef bint spell(self, string& key, Py_ssize_t number, Event event) except -1:
        cdef char[SHORT_KEY + 1] short
        cdef size_t i, before, size = self.short_key(short, number, event)
        if size:
            set_text(key, short, size)
            return True
        key.clear()
        key.push_back(self.numbers_in_keys[number])
        for i in range(self.places[number].size()):
            if i:
                key.push_back(0)
            before = key.size()
            append_text(key, &event.named[self.places[number][i]])
            if key.size() == before:
                key.clear()
                return False
        return True

    cdef PyObject* field(self, name) except? NULL:
        if name not in self.fields:  # none is dropped, as the record in hand may point to it
            self.fields[name] = field_named(name) if name and self.context.wants(name) else None
        field = self.fields[name]
        return <PyObject*>NULL if field is None else <PyObject*>field

    def key(self, Py_ssize_t number, Event event):
        """Of the record's entity in the store, or None if the record lacks it."""
        return <bytes>self.spelled if self.spell(self.spelled, number, event) else None

    def number(self, Event event, str name):
        """The record's value in this field, or None if that is no number."""
        cdef size_t i
        for i in range(event.cells.size()):
            if has_number(&event.cells[i]) and (<Field>event.cells[i].field).name == name:
                return event.cells[i].number

    def add(self, Event event, str name, double number):
        """Give the record a feature."""
        add_number(event, self.field(name), number)

    def sentence(self, name, value):
        """What one of its features says in plain words, or None if it is not one of them."""

    def export(self):
        """Plain data, which comes back as `context.stored`."""

    def restart(self, double now, double was):
        """The times so far were those of arrival, and the clock stood at `was`."""
        if self.store is not None:
            self.store.rewrite(lambda key, time, value: (time + now - was, value))

    def erase(self, erasure):
        subject = erasure.name, erasure.value.encode()

        def change(key, time, row):
            fields = self.entities[key[0]]
            return None if subject in zip(fields, key[1:].split(b"\0")) else (time, row)

        if self.store is not None:
            size = self.store.size
            self.store.rewrite(change)
            erasure.removed["entities"] += size - self.store.size

    def texts(self):
        """Those of the records' texts that `export` may hold."""
        return set()

    def forget(self, erasure):
        """Drop the texts in `erasure.gone`."""


cdef class Features:
    def __init__(self, dict operators):
        self.operators, self.listed = operators, list(operators.values())
        self.stored = [operator for operator in self.listed if operator.store is not None]

    cdef int expect(self, Event event) except -1:
        cdef Operator operator
        cdef char[SHORT_KEY + 1] key
        cdef size_t number, size
        for operator in self.stored:
            for number in range(operator.places.size()):
                if size := operator.short_key(key, number, event):
                    operator.store.expect(key, size)
                elif operator.spell(operator.spelled, number, event):
                    operator.store.expect(operator.spelled.data(), operator.spelled.size())
        return 0

    cdef void approach(self) noexcept:
        for operator in self.stored:
            (<Operator>operator).store.approach()

    cdef int enrich(self, Event event, double now, double own_time) except -1:
        for operator in self.listed:
            (<Operator>operator).enrich(event, now, own_time)
        return 0

    cdef int observe(self, Event event, double now) except -1:
        for operator in self.listed:
            (<Operator>operator).observe(event, now)
        return 0

    cdef int label(self, Event event, LabelNews news) except -1:
        for operator in self.listed:
            (<Operator>operator).label(event, news)
        return 0

    cdef int expire(self, double now) except -1:
        for operator in self.stored:
            (<Operator>operator).expire(now)
        return 0

    def restart(self, now, was):
        for operator in self.listed:
            operator.restart(now, was)

    def of_source(self, flag, name):
        """The operator that takes the rows of --table or --activity NAME."""
        for state, operator in self.operators.items():
            if state.startswith(flag) and operator.context.subject == name:
                return operator

    def sentences(self, values):
        """For those of these features that an operator made."""
        found = ((name, operator.sentence(name, values[name])) for name in values for operator in self.listed)
        return {name: sentence for name, sentence in found if sentence}

    def export(self):
        return {name: operator.export() for name, operator in self.operators.items()}

    def erase(self, erasure):
        for operator in self.listed:
            operator.erase(erasure)

    def texts(self):
        return {text for operator in self.listed for text in operator.texts()}

    def forget(self, erasure):
        for operator in self.listed:
            operator.forget(erasure)
