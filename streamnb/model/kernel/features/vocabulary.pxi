# The row of counts that belongs to each category or word, up to a cap.

OVERFLOW = ()  # the key of the row that values share once the cap is reached
TWINS = {"1": "true", "true": "1", "0": "false", "false": "0"}  # one category, in either spelling

cdef enum:
    VALUE_BYTES = 200  # beside its characters and its counts


@cython.final
cdef class Vocabulary:
    cdef Context context
    cdef object name
    cdef Py_ssize_t cap
    cdef dict rows
    cdef list keys  # by row; None where unlearning has freed one
    cdef list free
    cdef Py_ssize_t overflow_row
    cdef int64_t overflows

    def __init__(self, name, Py_ssize_t cap, Table counts):
        self.context, self.name, self.cap = counts.context, name, cap
        counts.of_values = True
        self.restore({"keys": [], "overflows": 0})

    cdef inline Py_ssize_t exact(self, key) except -2:
        cdef PyObject* found = PyDict_GetItemWithError(self.rows, key)
        return -1 if found is NULL else <Py_ssize_t><object>found

    cdef inline Py_ssize_t find(self, key) except -2:
        """The row that counts this key, or -1."""
        cdef Py_ssize_t row = self.exact(key)
        if row < 0 and self.overflow_row >= 0:
            if len(self.rows) > self.cap or self.context.is_full():
                return self.overflow_row
        return row

    cdef Py_ssize_t place(self, key, Table counts) except -1:
        """The row in which to learn this key, which is added if there is room."""
        cdef Py_ssize_t row = self.exact(key)
        if row >= 0:
            return row
        cdef bint capped = len(self.rows) - (self.overflow_row >= 0) >= self.cap
        if capped or self.context.is_full():
            if not capped:
                self.context.report_full()
            elif not self.overflows and not self.context.quiet:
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
        self.context.spent += bytes_of(key)
        if type(key) is tuple and not key:
            self.overflow_row = row
        return row

    cdef int release(self, Py_ssize_t row) except -1:
        self.context.spent -= bytes_of(self.keys[row])
        del self.rows[self.keys[row]]
        self.keys[row] = None
        self.free.append(row)
        if row == self.overflow_row:
            self.overflow_row = -1
        return 0

    cdef dict export(self):
        return {"keys": self.keys.copy(), "overflows": self.overflows}

    cdef int restore(self, dict state) except -1:
        self.keys, self.overflows = list(state["keys"]), state["overflows"]
        self.rows = {key: row for row, key in enumerate(self.keys) if key is not None}
        self.free = [row for row, key in enumerate(self.keys) if key is None]
        self.overflow_row = self.rows.get(OVERFLOW, -1)
        for key in self.rows:
            self.context.spent += bytes_of(key)
        return 0


cdef inline Py_ssize_t bytes_of(key) except -1:
    if type(key) is str:
        return VALUE_BYTES + len(<str>key) * (1 if PyUnicode_IS_ASCII(key) else 4)
    if type(key) is tuple:
        return VALUE_BYTES + sum([bytes_of(part) for part in key])
    return VALUE_BYTES
