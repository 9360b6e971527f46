"""A name is written as its number, counted from 1, or as 0 and its text."""

cimport cython

import uuid

cdef enum:
    NUMBERED_NAMES = 1 << 16  # later ones are written out
    FEW = 4  # the first are found without a look-up


@cython.final
cdef class NameTable:
    def __init__(self, stored=None):
        self.fields = [field_named(name) for name in stored or ()]
        self.numbers = {name: number for number, name in enumerate(stored or (), 1)}
        self.first = [None] * FEW

    def export(self):
        return [field.name for field in self.fields]

    def forget(self, names):
        """Their numbers stay taken."""
        for name in self.numbers.keys() & names:
            self.fields[self.numbers.pop(name) - 1] = field_named(stand_in())
        self.by_index.clear()
        self.first = [None] * FEW

    cdef uint32_t put(self, ByteWriter* out, str name) except? 0:
        cdef uint32_t number
        for number in range(1, FEW + 1):
            if PyList_GET_ITEM(self.first, number - 1) == <PyObject*>name:
                out.put_count(number)
                return number
        number = self.numbers.get(name, 0)
        if not number and len(self.fields) < NUMBERED_NAMES:
            self.fields.append(field_named(name))
            number = self.numbers[name] = len(self.fields)
        out.put_count(number)
        if not number:
            put_text(out, name)
        elif number <= FEW:
            self.first[number - 1] = name
        return number

    cdef int put_new_field(self, ByteWriter* out, Field field) except -1:
        cdef uint32_t number = self.put(out, field.name)
        if field.index >= 0:
            self.by_index.resize(max(self.by_index.size(), <size_t>field.index + 1))
            self.by_index[field.index] = number
        return 0


def stand_in():
    """For a name that has been erased, where something must keep its place."""
    return f"(erased {uuid.uuid4().hex[:8]})"
