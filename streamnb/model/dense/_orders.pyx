"""Writes a record as an order."""

cimport cython
from libc.math cimport NAN, fabs, isnan
from libc.string cimport memset

from streamnb.model.core._context cimport NUMBER_LIMIT
from streamnb.model.core._vectors cimport item_of, lengthened, vectorised
from streamnb.model.heads._entities cimport ENTITY_FIELDS
from streamnb.model.likelihoods._bins cimport LearnedBins
from streamnb.model.likelihoods._categorical cimport Categorical
from streamnb.model.likelihoods._feature cimport Feature
from streamnb.records._cells cimport BOOLEAN, CHECKED, OBJECT, has_number, value_of

import numpy as np

cdef enum:
    EXACT_CELLS = 1 << 24  # that a float can number


cdef inline Py_ssize_t write_floats(const Cell* cells, Py_ssize_t size, const Route* route, float* values) noexcept:
    """For as long as they take these routes, and are numbers that a float holds, as history's are. Gives how many."""
    cdef const Cell* cell = cells
    cdef const Cell* end = cells + size
    cdef float rounded
    while cell < end and cell.field == route.field and cell.kind == route.kind:
        rounded = cell.number
        if not fabs(rounded - cell.number) <= 0:
            break
        values[route.member], cell, route = rounded, cell + 1, route + 1
    return cell - cells


cdef vectorised count_gaps(const float* values, int width, int* gaps) noexcept:
    cdef int i, found = 0
    for i in range(width // 8 * 8):
        found += values[i] != values[i]
    gaps[0] = found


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
        cdef const Cell* cell
        cdef size_t index
        cdef Py_ssize_t row, at = 0, size = x.size
        cdef int route, gaps, width = width_for(len(self.members))
        if not 0 < size <= len(self.members):
            return False
        order.width, order.exacts, self.is_known = width, 0, True
        memset(values, 255, width * sizeof(float))  # which is a NaN
        while (at := at + write_floats(x.cells + at, size - at, &self.latest[at], values)) < size:
            cell = x.cells + at
            index = (<Field>cell.field).index
            route = self.routes[index] if index < <size_t>self.routes.shape[0] else 0
            route = route or self.route(<Field>cell.field)
            if route > 0 and has_number(cell) and fabs(cell.number) <= NUMBER_LIMIT:
                values[route - 1], self.latest[at] = cell.number, Route(cell.field, route - 1, cell.kind)
                exacts_of(order)[order.exacts] = Exact(cell.number, route - 1)
                order.exacts += values[route - 1] != cell.number
            elif route < 0:
                row = (<Categorical>item_of(<PyObject*>self.members, -route - 1)).truths[cell.number != 0]
                values[-route - 1] = row if cell.kind == BOOLEAN and 0 <= row < 2 else self.cell_of(-route - 1, cell)
            if not route or isnan(values[abs(route) - 1]):
                return False
            at += 1
        if x.use == CHECKED:  # which needs no order
            return True
        count_gaps(values, width, &gaps)
        order.entities = self.hasher.hash(x, hashes_of(order))
        order.answer, order.c, order.memo_size, order.laters = <Answer*>NULL, -1, 0, 0
        return gaps + x.size == width  # or some field has come twice

    cdef bint add_later(self, Row x, Row awaited, const float* values, Order* order) except -1:
        cdef Py_ssize_t i, route
        if awaited is not self.awaited:
            return False
        for i in range(x.size):
            route = self.routes[(<Field>x.cells[i].field).index]
            if self.is_later[max(route, -route) - 1]:
                return False
        order.later, order.columns, order.laters = values, <const Column*>&self.columns[0, 0], awaited.size
        return True

    cdef bint map_columns(self, Row awaited) except -1:
        """No order may be waiting. False if the model lacks one of these features, or a value of a boolean."""
        cdef Py_ssize_t i, route, truth
        cdef Cell cell
        columns = []
        for i in range(awaited.size):
            cell, truths, self.is_known = awaited.cells[i], [-1, -1], True
            route = self.route(<Field>cell.field)
            if not route or (route < 0) != (cell.kind == BOOLEAN):
                return False
            if route < 0:
                for truth in range(2):
                    cell.number = truth
                    truths[truth] = self.cell_of(-route - 1, &cell)
                if not (self.is_known and sum(truths) > 0):
                    return False
            columns.append([abs(route) - 1, *truths])
        self.awaited, self.columns = awaited, np.array(columns, np.intc)
        self.is_later = np.isin(range(len(self.members)), [member for member, _, _ in columns]).view(np.uint8)
        return True

    cdef void check_columns(self) noexcept:
        cdef const Column* column
        cdef const Py_ssize_t* truths
        cdef Py_ssize_t i
        for i in range(0 if self.awaited is None else self.columns.shape[0]):
            column = <const Column*>&self.columns[i, 0]
            if column.truths[0] >= 0:
                truths = (<Categorical>item_of(<PyObject*>self.members, column.member)).truths
                if truths[0] != column.truths[0] or truths[1] != column.truths[1]:
                    self.awaited = None

    cdef int route(self, Field field) except? 0:
        cdef Feature feature = self.model.schema.features.get(field.name)
        if feature is None or feature.member < 0 or field.index < 0 or type(feature) not in (LearnedBins, Categorical):
            return 0
        if field.index >= self.routes.shape[0]:
            self.routes = lengthened(self.routes, 2 * field.index)
        self.routes[field.index] = (feature.member + 1) * (1 if feature.numeric else -1)
        return self.routes[field.index]

    cdef double cell_of(self, Py_ssize_t member, const Cell* cell) except? -2:
        """-1 for a category that is new, and NaN for one that only the general model can read."""
        cdef Categorical feature = self.members[member]
        value = value_of(cell)
        if cell.kind == OBJECT or self.model.schema.is_blank(value) or not feature.read(value):
            return NAN
        self.is_known &= feature.cell >= 0 and feature.cell != feature.vocabulary.overflow_row
        return feature.cell if feature.cell < min(feature.counts.dense, EXACT_CELLS) else NAN
