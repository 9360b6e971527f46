# Bytes as the store holds them, and the numbers that stand there for fields, lanes and classes.

cdef enum:
    NUMBERED_NAMES = 1 << 16  # later ones are written out


@cython.final
cdef class Buffer:
    """It is either written from its start, or filled and then read."""

    cdef vector[char] bytes
    cdef char* at
    cdef char* end  # of the room, or of what is to be read

    cdef inline void begin(self) noexcept:
        self.at, self.end = self.bytes.data(), self.bytes.data() + self.bytes.size()

    cdef inline size_t size(self) noexcept:
        return self.at - self.bytes.data()

    cdef int grow(self, size_t more) except -1:
        cdef size_t size = self.size()
        self.bytes.resize(2 * (size + more) + 256)
        self.begin()
        self.at += size
        return 0

    cdef inline int reserve(self, size_t more) except -1:
        return self.grow(more) if <size_t>(self.end - self.at) < more else 0

    cdef inline int put(self, const void* data, size_t size) except -1:
        self.reserve(size)
        memcpy(self.at, data, size)
        self.at += size
        return 0

    cdef inline int put_count(self, uint64_t number) except -1:
        """Seven bits to a byte, the lowest first."""
        self.reserve(10)
        while number >= 0x80:
            self.at[0], self.at, number = <char>(number | 0x80), self.at + 1, number >> 7
        self.at[0], self.at = <char>number, self.at + 1
        return 0

    cdef inline int put_double(self, double number) except -1:
        return self.put(&number, 8)

    cdef inline int put_bytes(self, const char* data, size_t size) except -1:
        self.put_count(size)
        return self.put(data, size) if size else 0

    cdef inline int put_text(self, str text) except -1:
        cdef Py_ssize_t size = 0
        cdef const char* data = PyUnicode_AsUTF8AndSize(text, &size) if text else NULL
        return self.put_bytes(data, size)

    cdef int fill(self, const char* data, size_t size) except -1:
        self.begin()
        self.put(data, size)
        self.at, self.end = self.bytes.data(), self.at
        return 0

    cdef inline uint64_t count(self) noexcept:
        cdef uint64_t number = 0
        cdef int shift = 0
        while self.at[0] & 0x80:
            number, self.at, shift = number | <uint64_t>(self.at[0] & 0x7F) << shift, self.at + 1, shift + 7
        self.at += 1
        return number | <uint64_t>(self.at - 1)[0] << shift

    cdef inline const char* skip(self, size_t size) noexcept:
        self.at += size
        return self.at - size

    cdef inline double number(self) noexcept:
        cdef double number
        memcpy(&number, self.skip(8), 8)
        return number

    cdef inline str text(self):
        cdef size_t size = self.count()
        return text_of(self.skip(size), size)


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


@cython.final
cdef class Names:
    """A name is written as its number, counted from 1, or as 0 and its text."""

    cdef list fields
    cdef dict numbers
    cdef vector[uint32_t] by_index  # of the field

    def __init__(self, stored=None):
        self.fields = [field_named(name) for name in stored or ()]
        self.numbers = {name: number for number, name in enumerate(stored or (), 1)}

    def export(self):
        return list(self.numbers)

    cdef uint32_t put(self, Buffer out, str name) except? 0:
        cdef uint32_t number = self.numbers.get(name, 0)
        if not number and len(self.fields) < NUMBERED_NAMES:
            self.fields.append(field_named(name))
            number = self.numbers[name] = len(self.fields)
        out.put_count(number)
        if not number:
            out.put_text(name)
        return number

    cdef inline int put_field(self, Buffer out, Field field) except -1:
        if <size_t>field.index < self.by_index.size() and self.by_index[field.index]:
            return out.put_count(self.by_index[field.index])
        cdef uint32_t number = self.put(out, field.name)
        if field.index >= 0:
            self.by_index.resize(max(self.by_index.size(), <size_t>field.index + 1))
            self.by_index[field.index] = number
        return 0

    cdef inline PyObject* get(self, Buffer source, Event event) except NULL:
        """A Field, which lives as long as these names or the event do."""
        cdef uint64_t number = source.count()
        if number:
            return PyList_GET_ITEM(self.fields, number - 1)
        event.kept.append(field_named(source.text()))
        return PyList_GET_ITEM(event.kept, len(event.kept) - 1)
