# Bytes as a keyed store holds them, and the numbers that stand there for names.

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint32_t, uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.records._cells cimport Field, field_named, text_of

cdef extern from "streamnb/state/bytes.h" nogil:
    void set_text(string& to, const char* text, size_t size) except +

    cdef cppclass ByteWriter:
        void clear()
        size_t size()
        const char* data()
        char* reserve(size_t more) except +
        void advance(size_t more)
        void put(const void* data, size_t size) except +
        void put_count(uint64_t number) except +
        void put_double(double number) except +
        void put_bytes(const char* data, size_t size) except +

    cdef cppclass ByteReader:
        const char* at
        const char* end
        const char* skip(size_t size)
        uint64_t count()
        double number()


@cython.final
cdef class NameTable:
    cdef list fields
    cdef dict numbers
    cdef vector[uint32_t] by_index  # of the field
    cdef list first  # the names of the first few numbers, once they have been put
    cdef uint32_t put(self, ByteWriter* out, str name) except? 0
    cdef int put_new_field(self, ByteWriter* out, Field field) except -1


cdef inline int put_text(ByteWriter* out, str text) except -1:
    cdef Py_ssize_t size = 0
    cdef const char* data = PyUnicode_AsUTF8AndSize(text, &size) if text is not None else NULL
    out.put_bytes(data, size)
    return 0


cdef inline str get_text(ByteReader* source):
    """None in place of an empty one."""
    cdef size_t size = source.count()
    return text_of(source.skip(size), size) if size else None


cdef inline int put_field(NameTable names, ByteWriter* out, Field field) except -1:
    if <size_t>field.index >= names.by_index.size() or not names.by_index[field.index]:
        return names.put_new_field(out, field)
    out.put_count(names.by_index[field.index])
    return 0


cdef inline PyObject* get_field(NameTable names, ByteReader* source, list kept) except NULL:
    """A Field, which lives as long as the table and `kept` do."""
    cdef uint64_t number = source.count()
    if number:
        return PyList_GET_ITEM(names.fields, number - 1)
    kept.append(field_named(get_text(source) or ""))
    return PyList_GET_ITEM(kept, len(kept) - 1)
