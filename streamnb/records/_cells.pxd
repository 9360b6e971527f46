# How compiled code holds a record. Nothing in a cell is a Python object made for that record.

from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_GET_LENGTH, PyUnicode_READ_CHAR
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:  # the kinds of cell
    BLANK    # null, or NaN
    BOOLEAN  # `number` is 0 or 1
    INTEGER  # one that `number` holds exactly
    REAL
    NUMERAL  # text that spells `number`
    TEXT     # `size` bytes of UTF-8
    OBJECT   # any other value: `text` points to it


cdef struct Cell:
    PyObject* field  # a Field. Whoever made the cell keeps this and `text` alive
    const char* text
    double number
    uint32_t size
    uint8_t kind


cdef enum Use:  # of a row. Unless it is learned now, a model need make no feature for it
    PROMPT
    WAITING  # it is scored now, and learned later
    CHECKED  # it is neither yet


cdef class Field:
    cdef readonly str name
    cdef readonly Py_ssize_t index  # small, for tables by field; -1 if there are too many names


cdef class Row:
    cdef const Cell* cells
    cdef Py_ssize_t size
    cdef const Cell* named  # those of its event, among which a model by key finds the key
    cdef Py_ssize_t entities  # how many of the first named cells are entities' fields
    cdef Use use


cdef Field field_named(str name)
cdef str text_of(const char* text, Py_ssize_t size)
cdef object value_of(const Cell* cell)


cdef inline bint is_same(str one, str other) noexcept:
    """Either may be None. Labels are short, and `==` would take longer to call than this takes."""
    cdef Py_ssize_t i
    if one is other or one is None or other is None:
        return one is other
    if PyUnicode_GET_LENGTH(one) != PyUnicode_GET_LENGTH(other):
        return False
    for i in range(PyUnicode_GET_LENGTH(one)):
        if PyUnicode_READ_CHAR(one, i) != PyUnicode_READ_CHAR(other, i):
            return False
    return True


cdef inline bint has_number(const Cell* cell) noexcept nogil:
    return INTEGER <= cell.kind <= NUMERAL


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9ULL
    return bits ^ (bits >> 32)


cdef inline uint64_t hash_of(const char* text, Py_ssize_t size, uint64_t seed) noexcept nogil:
    cdef uint64_t word, total = seed + <uint64_t>size
    cdef Py_ssize_t i
    while size >= 8:
        memcpy(&word, text, 8)
        total, text, size = mixed(total ^ word), text + 8, size - 8
    word = 0
    for i in range(size):
        word = word << 8 | <uint8_t>text[i]
    return mixed(total ^ word)
