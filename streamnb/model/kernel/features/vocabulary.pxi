# The row of counts that belongs to each category or word, up to a cap.

OVERFLOW = ()  # the key of the row that values share once the cap is reached


@cython.final
cdef class Vocabulary:
    cdef object name
    cdef Py_ssize_t cap
    cdef dict rows
    cdef list keys  # by row; None where unlearning has freed one
    cdef list free
    cdef Py_ssize_t overflow_row
    cdef int64_t overflows

    def __init__(self, name, Py_ssize_t cap):
        self.name, self.cap = name, cap
        self.restore({"keys": [], "overflows": 0})

    cdef inline Py_ssize_t exact(self, key) except -2:
        cdef PyObject* found = PyDict_GetItemWithError(self.rows, key)
        return -1 if found is NULL else <Py_ssize_t><object>found

    cdef inline Py_ssize_t find(self, key) except -2:
        """The row that counts this key, or -1."""
        cdef Py_ssize_t row = self.exact(key)
        return self.overflow_row if row < 0 and len(self.rows) > self.cap else row

    cdef Py_ssize_t place(self, key, Table counts) except -1:
        """The row in which to learn this key, which is added if there is room."""
        cdef Py_ssize_t row = self.exact(key)
        if row >= 0:
            return row
        if len(self.rows) - (self.overflow_row >= 0) >= self.cap:
            if not self.overflows:
                logger.warning(
                    "feature %s has over %s distinct values, so new ones now share one count. "
                    "If it is an id or a time, declare it as 'ignore'.",
                    shown(self.name), f"{self.cap:,}",
                )
            self.overflows += 1
            if self.overflow_row >= 0:
                return self.overflow_row
            key = OVERFLOW
        if self.free:
            row = self.free.pop()
            self.keys[row] = key
        else:
            row = len(self.keys)
            counts.extend(row + 1)
            self.keys.append(key)
        self.rows[key] = row
        if type(key) is tuple and not key:
            self.overflow_row = row
        return row

    cdef int release(self, Py_ssize_t row) except -1:
        del self.rows[self.keys[row]]
        self.keys[row] = None
        self.free.append(row)
        if row == self.overflow_row:
            self.overflow_row = -1
        return 0

    cdef int absorb(
        self, Table counts, Vocabulary other, Table theirs, Py_ssize_t[::1] classes, double factor
    ) except -1:
        for key, row in other.rows.items():
            counts.absorb_row(self.place(key, counts), theirs, row, classes, factor)
        self.overflows += other.overflows
        return 0

    cdef dict export(self):
        return {"keys": self.keys.copy(), "overflows": self.overflows}

    cdef int restore(self, dict state) except -1:
        self.keys, self.overflows = list(state["keys"]), state["overflows"]
        self.rows = {key: row for row, key in enumerate(self.keys) if key is not None}
        self.free = [row for row, key in enumerate(self.keys) if key is None]
        self.overflow_row = self.rows.get(OVERFLOW, -1)
        return 0
