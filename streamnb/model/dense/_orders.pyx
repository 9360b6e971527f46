"""Writes a record as an order."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs, isnan

from streamnb.model.core._context cimport NUMBER_LIMIT
from streamnb.model.core._vectors cimport item_of, lengthened
from streamnb.model.heads._entities cimport ENTITY_FIELDS
from streamnb.model.likelihoods._bins cimport LearnedBins
from streamnb.model.likelihoods._categorical cimport Categorical
from streamnb.model.likelihoods._feature cimport Feature
from streamnb.records._cells cimport BOOLEAN, CHECKED, OBJECT, has_number, value_of

import numpy as np

cdef enum:
    EXACT_CELLS = 1 << 24  # that a float can number


cdef inline Py_ssize_t write_floats(
    const Cell* cells, Py_ssize_t size, const short* routes, size_t routed, float* values
) noexcept:
    """For as long as they are numbers that a float holds, as history's are. Gives how many."""
    cdef const Cell* cell = cells
    cdef const Cell* end = cells + size
    cdef size_t index
    cdef float rounded
    while cell < end:
        index, rounded = (<Field>cell.field).index, <float>cell.number
        if index >= routed or routes[index] <= 0 or not has_number(cell) or rounded - cell.number != 0:
            break
        values[routes[index] - 1], cell = rounded, cell + 1
    return cell - cells


@cython.final
cdef class OrderWriter:
    """For a model whose head has these members."""

    def __init__(self, Statistics model, EntityHasher hasher):
        self.model, self.hasher, self.members = model, hasher, model.head.members[:]
        self.routes = np.zeros(1, np.short)
        self.longest = sizeof(Order) + width_for(len(self.members)) * (sizeof(float) + sizeof(Exact))
        self.longest += ENTITY_FIELDS * sizeof(uint32_t) + sizeof(Snapshot) + 8

    cdef bint write(self, Row x, Order* order) except -1:
        cdef float* values = values_of(order)
        cdef const Cell* cell = x.cells
        cdef const Cell* end = cell + x.size
        cdef int i, route, gaps = 0, width = width_for(len(self.members))
        if not 0 < x.size <= len(self.members):
            return False
        order.width, order.exacts, self.is_known = width, 0, True
        for i in range(width):
            values[i] = NAN
        while (cell := cell + write_floats(cell, end - cell, &self.routes[0], self.routes.shape[0], values)) < end:
            route = self.route(<Field>cell.field)
            if route > 0 and has_number(cell) and fabs(cell.number) <= NUMBER_LIMIT:
                values[route - 1] = cell.number
                exacts_of(order)[order.exacts] = Exact(cell.number, route - 1)
                order.exacts += 1
            elif route < 0:
                values[-route - 1] = self.cell_of(-route - 1, cell)
            if not route or isnan(values[abs(route) - 1]):
                return False
            cell += 1
        if x.use == CHECKED:
            return True
        for i in range(width):
            gaps += values[i] != values[i]
        order.entities = self.hasher.hash(x, hashes_of(order))
        order.answer, order.c, order.memo_size = <Answer*>NULL, -1, 0
        return gaps + x.size == width  # or some field has come twice

    cdef int route(self, Field field) except? 0:
        if <size_t>field.index < <size_t>self.routes.shape[0] and self.routes[field.index]:
            return self.routes[field.index]
        cdef Feature feature = self.model.schema.features.get(field.name)
        if feature is None or feature.member < 0 or field.index < 0 or type(feature) not in (LearnedBins, Categorical):
            return 0
        if field.index >= self.routes.shape[0]:
            self.routes = lengthened(self.routes, 2 * field.index)
        self.routes[field.index] = (feature.member + 1) * (1 if feature.numeric else -1)
        return self.routes[field.index]

    cdef double cell_of(self, Py_ssize_t member, const Cell* cell) except? -2:
        """-1 for a category that is new, and NaN for one that only the general model can read."""
        cdef PyObject* found = item_of(<PyObject*>self.members, member)
        cdef Py_ssize_t row = (<Categorical>found).truths[cell.number != 0] if cell.kind == BOOLEAN else -1
        if 0 <= row < 2:
            return row
        cdef Categorical feature = <Categorical>found
        value = value_of(cell)
        if cell.kind == OBJECT or self.model.schema.is_blank(value) or not feature.read(value):
            return NAN
        self.is_known &= feature.cell >= 0 and feature.cell != feature.vocabulary.overflow_row
        return feature.cell if feature.cell < min(feature.counts.dense, EXACT_CELLS) else NAN
