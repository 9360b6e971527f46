# The features stage. tests/features/test_contract.py is what every operator must pass.
#
# For a record, the stage calls `enrich`, and then `observe` if the record counts. Its label may
# follow at any later time, with the record's named cells and perhaps no others.
# An operator with a source of its own is also fed that source's rows, perhaps before their time.

cimport cython
from cpython.object cimport PyObject
from libc.math cimport copysign, exp2, fabs, floor, frexp, isnan
from libc.stdint cimport int64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.records._cells cimport REAL, Cell
from streamnb.records._events cimport Event
from streamnb.state._store cimport Store

cdef enum:  # how many versions of one key's row are held
    PAST_VERSIONS = 4      # before the clock, for records that are late
    FUTURE_VERSIONS = 256  # after it, if more come in their turn


@cython.final
cdef class LabelNews:
    cdef readonly str label  # None if the record has been withdrawn
    cdef readonly str old    # the label that it corrects, or None
    cdef readonly double now, scored_at, old_time


@cython.final
cdef class SourceTally:  # of an operator's own source, for alerts
    cdef readonly int64_t rows, updates    # those that were later than all before them
    cdef readonly int64_t sought, matched  # records; those whose key had a row
    cdef readonly double earliest, latest, longest_gap
    cdef void add_row(self, double time) noexcept


cdef class Operator:
    cdef readonly object context
    cdef readonly SourceTally tally  # or None
    cdef readonly Store store  # or None. A key is an entity's number in a byte, then its values
    cdef readonly list entities
    # For each entity, and then for each role: its fields' places among an event's named cells, and
    # the number of the entity whose rows it finds.
    cdef vector[vector[Py_ssize_t]] places
    cdef string numbers_in_keys
    cdef dict fields
    cdef string spelled

    # Add the features. It changes nothing that is stored, and may raise EventError.
    cpdef int enrich(self, Event event, double now, double own_time) except -1
    # Count the record that was enriched last.
    cpdef int observe(self, Event event, double now) except -1
    cpdef int label(self, Event event, LabelNews news) except -1
    # Take a row of its source, which no record before `event.t` may see. Records before `now` are
    # late. Gives how many later rows its key holds; with `in_turn`, it need not hold them all.
    cpdef Py_ssize_t feed(self, Event event, double now, bint in_turn) except -1
    # Drop the rows whose time is up.
    cpdef int expire(self, double now) except -1

    # An entity's key in the store. False, and empty, if the record lacks the entity.
    cdef bint spell(self, string& key, Py_ssize_t number, Event event) except -1
    # The same for one field with a short value, and its size. Otherwise 0.
    cdef Py_ssize_t short_key(self, char* key, Py_ssize_t number, Event event) noexcept
    # A Field that lives as long as the operator, or NULL for a name that is None or left out.
    cdef PyObject* field(self, name) except? NULL


cdef class Features:
    cdef readonly dict operators
    cdef list listed, stored  # all of them; those with a store
    # Two hints, a record or so apart: the processor fetches what this one will look up.
    cdef int expect(self, Event event) except -1
    cdef void approach(self) noexcept
    cdef int enrich(self, Event event, double now, double own_time) except -1
    cdef int observe(self, Event event, double now) except -1
    cdef int label(self, Event event, LabelNews news) except -1
    cdef int expire(self, double now) except -1


cdef inline double decay(double seconds, double half_life) noexcept nogil:
    return exp2(-max(0, seconds) / half_life) if seconds < 60 * half_life else 0


cdef inline double faded_by(double time, double weight, double half_life) noexcept nogil:
    """When a weight is below a millionth: a whole number of half-lives, so that it seldom changes."""
    cdef int halvings
    frexp(weight * 1e6, &halvings)
    return (floor(time / half_life) + 1 + max(0, halvings)) * half_life


cdef inline void put_number(Cell** place, PyObject* field, double number) noexcept:
    """Fill a cell that is there already, and move on. Single precision is plenty for a feature, and
    halves what a waiting record takes."""
    cdef Cell* cell = place[0]
    if not fabs(number) <= 1e30:
        number = number if isnan(number) else copysign(1e30, number)
        field = <PyObject*>NULL if isnan(number) else field
    if field != NULL:
        cell.field, cell.number, cell.kind = field, <float>number, REAL
        place[0] += 1


cdef inline int add_number(Event event, PyObject* field, double number) except -1:
    cdef Cell* cell
    if field != NULL and not isnan(number):
        event.cells.emplace_back()
        cell = &event.cells.back()
        put_number(&cell, field, number)
    return 0
