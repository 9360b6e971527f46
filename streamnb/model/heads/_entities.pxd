cimport cython
from libc.stdint cimport uint32_t

from streamnb.records._cells cimport Row

cdef enum:
    ENTITY_FIELDS = 9  # that get weights
    PAIRED_FIELDS = 4  # the first of those also get one for each pair
    EFFECTS = 15       # both together


cdef struct Effect:
    uint32_t first, second  # hashes of a field and its value. A single entity has 0 for its second
    float weight            # in log odds
    float variance          # of the weight; 0 in a free place


cdef inline Py_ssize_t effects_of(Py_ssize_t entities) noexcept:
    cdef Py_ssize_t paired = min(entities, PAIRED_FIELDS)
    return min(entities, ENTITY_FIELDS) + paired * (paired - 1) // 2


@cython.final
cdef class EntityHasher:
    cdef list fields  # the latest Field at each place among a record's entities
    cdef uint32_t[ENTITY_FIELDS] salts

    # Gives how many there are.
    cdef Py_ssize_t hash(self, Row x, uint32_t* hashes) except -1


@cython.final
cdef class EntityEffects:
    cdef uint32_t[:, ::1] table  # an Effect in each row
    cdef Py_ssize_t used
    cdef EntityHasher hasher
    # Of the record held. Where it lacks an entity, `first` is 0.
    cdef Effect[EFFECTS] held
    cdef Py_ssize_t size

    cdef int see(self, Row x) except -1
    cdef void hold(self, const uint32_t* hashes, Py_ssize_t size) noexcept nogil
    cdef Effect* bucket(self, const Effect* effect) noexcept nogil
    cdef void fetch(self) noexcept nogil
    cdef int learn(self, double gradient, double curvature) except -1 nogil
    cdef int store(self, const Effect* effect) except -1 nogil
    cdef int grow(self) except -1 nogil
    cdef list names(self)
    cdef int forget(self, str field, str value) except -1
    cdef object export(self)
    cdef int restore(self, table) except -1
