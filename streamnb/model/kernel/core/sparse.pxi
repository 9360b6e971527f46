# Rows that keep only the weights that are not zero. With many classes, most values meet few of them.

cdef struct Entry:
    double weight
    Py_ssize_t c

cdef struct Entries:  # in the order of their classes
    Entry* items
    int size, room

cdef enum:
    ENTRY_BYTES = 24  # with the room that its row keeps spare


@cython.final
cdef class SparseRows:
    cdef Context context
    cdef Entries* rows
    cdef Py_ssize_t room
    cdef double[::1] spread  # the row that was last asked for whole

    def __init__(self, Context context):
        self.context, self.spread = context, np.zeros(context.width)

    def __dealloc__(self):
        cdef Py_ssize_t row
        for row in range(self.room):
            PyMem_Free(self.rows[row].items)
        PyMem_Free(self.rows)

    cdef int extend(self, Py_ssize_t rows) except -1:
        if rows > self.room:
            rows += rows // 2
            self.rows = <Entries*>resized(self.rows, rows * sizeof(Entries))
            memset(&self.rows[self.room], 0, (rows - self.room) * sizeof(Entries))
            self.room = rows
        return 0

    cdef inline int place(self, Entries* row, Py_ssize_t c) noexcept:
        """How many of the entries are of earlier classes."""
        cdef int low = 0, high = row.size, middle
        while low < high:
            middle = (low + high) // 2
            if row.items[middle].c < c:
                low = middle + 1
            else:
                high = middle
        return low

    cdef double get(self, Py_ssize_t index, Py_ssize_t c) noexcept:
        cdef Entries* row = &self.rows[index]
        cdef int i = self.place(row, c)
        return row.items[i].weight if i < row.size and row.items[i].c == c else 0

    cdef int put(self, Py_ssize_t index, Py_ssize_t c, double weight) except -1:
        cdef Entries* row = &self.rows[index]
        cdef int i = self.place(row, c)
        if i < row.size and row.items[i].c == c:
            row.items[i].weight = weight
            if not weight:
                self.prune(row)
        elif weight:
            if row.size == row.room:
                row.items = <Entry*>resized(row.items, max(1, 2 * row.room) * sizeof(Entry))
                row.room = max(1, 2 * row.room)
            memmove(&row.items[i + 1], &row.items[i], (row.size - i) * sizeof(Entry))
            row.items[i] = Entry(weight, c)
            row.size += 1
            self.context.spent += ENTRY_BYTES
        return 0

    cdef void prune(self, Entries* row) noexcept:
        cdef int i, size = 0
        for i in range(row.size):
            if row.items[i].weight:
                row.items[size] = row.items[i]
                size += 1
        self.context.spent -= (row.size - size) * ENTRY_BYTES
        row.size = size

    cdef double* whole(self, Py_ssize_t index) noexcept:
        """A weight for each class, valid until another row is asked for."""
        cdef Entries* row = &self.rows[index]
        cdef int i
        memset(&self.spread[0], 0, self.spread.shape[0] * sizeof(double))
        for i in range(row.size):
            self.spread[row.items[i].c] = row.items[i].weight
        return &self.spread[0]

    cdef void scale(self, Py_ssize_t index, double factor) noexcept:
        cdef Entries* row = &self.rows[index]
        cdef int i
        for i in range(row.size):
            row.items[i].weight *= factor
            if row.items[i].weight < FORGOTTEN:
                row.items[i].weight = 0
        self.prune(row)

    cdef int arrange(self, keep) except -1:
        """`keep` is in rising order."""
        cdef Py_ssize_t index, i
        cdef Entry* entry
        self.spread = np.zeros(self.context.width)
        if len(keep) == self.context.classes:
            return 0
        places = np.full(MAX_CLASSES, -1, np.intp)
        places[keep] = np.arange(len(keep))
        cdef Py_ssize_t[::1] moved = places
        for index in range(self.room):
            for i in range(self.rows[index].size):
                entry = &self.rows[index].items[i]
                entry.c = moved[entry.c]
                if entry.c < 0:
                    entry.weight = 0
            self.prune(&self.rows[index])
        return 0

    cdef dict export(self):
        cdef Py_ssize_t index, i, size = 0
        for index in range(self.room):
            size += self.rows[index].size
        cdef int[::1] rows = np.empty(size, np.intc)
        cdef short[::1] classes = np.empty(size, np.short)
        cdef double[::1] cells = np.empty(size)
        size = 0
        for index in range(self.room):
            for i in range(self.rows[index].size):
                rows[size], classes[size] = index, self.rows[index].items[i].c
                cells[size] = self.rows[index].items[i].weight
                size += 1
        return {"rows": rows.base, "classes": classes.base, "cells": cells.base}

    cdef int fill(self, rows, classes, cells) except -1:
        cdef const Py_ssize_t[:] index = rows.astype(np.intp), c = classes.astype(np.intp)
        cdef const double[:] weights = np.array(cells)
        cdef Py_ssize_t i
        for i in range(index.shape[0]):
            if not (0 <= index[i] < self.room and 0 <= c[i] < self.context.width):
                raise ValueError("a stored count lies outside its table")
            self.put(index[i], c[i], weights[i])
        return 0


cdef void* resized(void* memory, size_t size) except NULL:
    memory = PyMem_Realloc(memory, size)
    if memory is NULL:
        raise MemoryError
    return memory
