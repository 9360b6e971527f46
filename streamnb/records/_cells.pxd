# How compiled code holds a record. Nothing in a cell is a Python object made for that record.

from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef extern from "Python.h":
    """
    #define KNOWN_HASH(text) (((PyASCIIObject*)(text))->hash)
    """
    Py_ssize_t known_hash "KNOWN_HASH"(object text)  # or -1
    int PyUnicode_Compare(object one, object other)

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
    """Either may be None. Labels are mostly the very same object, or else have hashes that differ."""
    if one is other or one is None or other is None:
        return one is other
    return (known_hash(one) == known_hash(other) or known_hash(one) == -1 or known_hash(other) == -1) and (
        not PyUnicode_Compare(one, other)
    )


cdef inline bint has_number(const Cell* cell) noexcept nogil:
    return INTEGER <= cell.kind <= NUMERAL


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9ULL
    return bits ^ (bits >> 32)


cdef inline uint64_t four_bytes(const char* text) noexcept nogil:
    cdef const uint8_t* at = <const uint8_t*>text
    return <uint32_t>at[0] << 24 | <uint32_t>at[1] << 16 | <uint32_t>at[2] << 8 | <uint32_t>at[3]


cdef inline uint64_t few_bytes(const char* text, Py_ssize_t size) noexcept nogil:
    """Up to eight, as a number with the first on top. A loop on them would often be mispredicted."""
    cdef const uint8_t* at = <const uint8_t*>text
    if size >= 4:
        return four_bytes(text) << 8 * (size - 4) | four_bytes(text + size - 4)
    return at[0] << 8 * (size - 1) | at[size >> 1] << 8 * (size - 1 >> 1) | at[size - 1] if size else 0


cdef inline bint are_equal(const char* one, const char* other, Py_ssize_t size) noexcept nogil:
    return few_bytes(one, size) == few_bytes(other, size) if size <= 8 else not memcmp(one, other, size)


cdef inline uint64_t hash_of(const char* text, Py_ssize_t size, uint64_t seed) noexcept nogil:
    cdef uint64_t word, total = seed + <uint64_t>size
    while size >= 8:
        memcpy(&word, text, 8)
        total, text, size = mixed(total ^ word), text + 8, size - 8
    return mixed(total ^ few_bytes(text, size))
