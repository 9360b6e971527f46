"""A learned weight for each entity's value, and for each pair of them, in a bounded table.

A share of good labels ignores how hard a student's items were. A weight is learned from what the rest
of the model gets wrong, and so allows for that. Each has a variance, as in a Kalman filter: a new entity
takes most of an error, and a well-known one little.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t

from streamnb.model.core._vectors cimport aligned, item_of, prefetch
from streamnb.records._cells cimport BLANK, INTEGER, NUMERAL, TEXT, Cell, Field, hash_of, mixed, value_of

import numpy as np

from streamnb.records.spelling import as_text, is_missing

cdef enum:
    WAYS = 4  # places in a bucket. When they are full, the smallest weight gives way
    FIRST_PLACES = 64
    MOST_PLACES = 1 << 17

cdef double FIRST_VARIANCE = 0.15
cdef double WANDER = 0.02        # variance that a weight gains, for each unit of curvature that it meets
cdef double LEAST_WEIGHT = 0.01  # that earns a place


cdef uint32_t hash_text(str text, uint64_t salt) except 0:
    cdef bytes spelled = text.encode(errors="surrogatepass")
    return hash_of(spelled, len(spelled), salt) >> 32 | 1


cdef uint32_t hash_cell(const Cell* cell, uint64_t salt) except? 0:
    """Of its text, so that 7 and "7" are one entity. 0 if it is missing."""
    cdef char[24] digits
    cdef Py_ssize_t start = sizeof(digits)
    cdef uint64_t rest
    if cell.kind == TEXT or cell.kind == NUMERAL:
        return hash_of(cell.text, cell.size, salt) >> 32 | 1 if cell.size else 0
    if cell.kind != INTEGER or cell.number < 0:
        if cell.kind == BLANK or is_missing(value_of(cell)):
            return 0
        return hash_text(as_text(value_of(cell)), salt)
    rest = <uint64_t><int64_t>cell.number
    while rest or start == sizeof(digits):
        start -= 1
        digits[start], rest = c'0' + rest % 10, rest // 10
    return hash_of(digits + start, sizeof(digits) - start, salt) >> 32 | 1


@cython.final
cdef class EntityHasher:
    def __init__(self):
        self.fields = [None] * ENTITY_FIELDS

    cdef Py_ssize_t hash(self, Row x, uint32_t* hashes) except -1:
        cdef Py_ssize_t j, size = min(x.entities, ENTITY_FIELDS)
        cdef const Cell* cell
        for j in range(size):
            cell = &x.named[j]
            if cell.kind != BLANK and item_of(<PyObject*>self.fields, j) != cell.field:
                self.fields[j], self.salts[j] = <Field>cell.field, hash_text((<Field>cell.field).name, 0)
            hashes[j] = hash_cell(cell, self.salts[j])
        return size


@cython.final
cdef class EntityEffects:
    def __init__(self):
        self.table, self.hasher = aligned(np.zeros((FIRST_PLACES, 4), np.uint32)), EntityHasher()

    cdef int see(self, Row x) except -1:
        cdef uint32_t[ENTITY_FIELDS] hashes
        self.hold(hashes, self.hasher.hash(x, hashes))
        return 0

    cdef void hold(self, const uint32_t* hashes, Py_ssize_t size) noexcept nogil:
        """Each field is followed by its pairs with the earlier ones, so a later field moves nothing."""
        cdef Py_ssize_t i, j
        self.size = 0
        for j in range(size):
            self.held[self.size] = Effect(hashes[j], 0, 0, 0)
            self.size += 1
            if j < PAIRED_FIELDS:
                for i in range(j):
                    self.held[self.size] = Effect(hashes[i] if hashes[j] else 0, hashes[j], 0, 0)
                    self.size += 1
        for i in range(self.size):
            prefetch(<const double*>self.bucket(&self.held[i]))

    cdef Effect* bucket(self, const Effect* effect) noexcept nogil:
        cdef uint64_t place = mixed(<uint64_t>effect.first << 32 | effect.second)
        return <Effect*>&self.table[place & (self.table.shape[0] - WAYS), 0]

    cdef void fetch(self) noexcept nogil:
        cdef Py_ssize_t i, way
        cdef Effect* effect
        cdef const Effect* bucket
        for i in range(self.size):
            effect = &self.held[i]
            effect.weight, effect.variance = 0, FIRST_VARIANCE if effect.first else 0
            bucket = self.bucket(effect)
            for way in range(WAYS):
                if bucket[way].first == effect.first and bucket[way].second == effect.second:
                    effect[0] = bucket[way]

    cdef int learn(self, double gradient, double curvature) except -1 nogil:
        """After `fetch`, given the loss's first two derivatives by the sum of the weights held."""
        cdef Py_ssize_t i
        cdef Effect* effect
        cdef double total = 0, gain
        for i in range(self.size):
            total += self.held[i].variance
        for i in range(self.size):
            effect = &self.held[i]
            if effect.first:
                gain = effect.variance / (1 + fabs(curvature) * total)
                effect.weight -= gain * gradient
                if curvature > 0:
                    effect.variance = min(
                        FIRST_VARIANCE, effect.variance * (1 - gain * curvature) + WANDER * curvature
                    )
                self.store(effect)
        return 0

    cdef int store(self, const Effect* effect) except -1 nogil:
        cdef Effect* bucket = self.bucket(effect)
        cdef Py_ssize_t way, least = 0
        for way in range(WAYS):
            if bucket[way].first == effect.first and bucket[way].second == effect.second:
                bucket[way] = effect[0]
                return 0
            if fabs(bucket[way].weight) < fabs(bucket[least].weight):
                least = way
        if fabs(effect.weight) < LEAST_WEIGHT:
            return 0
        self.used += not bucket[least].first
        bucket[least] = effect[0]
        if 2 * self.used > self.table.shape[0] and self.table.shape[0] < MOST_PLACES:
            self.grow()
        return 0

    cdef int grow(self) except -1 with gil:
        cdef uint32_t[:, ::1] old = self.table
        cdef Py_ssize_t place
        self.table, self.used = aligned(np.zeros((2 * old.shape[0], 4), np.uint32)), 0
        for place in range(old.shape[0]):
            self.store(<Effect*>&old[place, 0])
        return 0

    cdef list names(self):
        """Of the effects held."""
        fields = [field and field.name for field in self.hasher.fields]
        names = []
        for j, field in enumerate(fields):
            names += [field, *(f"{other}+{field}" for other in fields[:j] if j < PAIRED_FIELDS)]
        return names

    cdef int forget(self, str field, str value) except -1:
        """Its own weight, and those of its pairs."""
        table = np.array(self.table)
        table[(table[:, :2] == hash_text(value, hash_text(field, 0))).any(1)] = 0
        return self.restore(table)

    cdef object export(self):
        return np.array(self.table)

    cdef int restore(self, table) except -1:
        self.table, self.used = aligned(table), np.count_nonzero(table[:, 0])
        return 0
