cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class Block:
    cdef readonly bytes data
    cdef const char* start
    cdef vector[Py_ssize_t] starts  # and the end of the last line
    cdef bint is_utf8
    cdef inline Py_ssize_t find(self, char byte, Py_ssize_t at) noexcept
    cdef int is_text(self, Py_ssize_t line) except -1 nogil
    cdef const char* end_of(self, Py_ssize_t line) noexcept nogil


cdef bint is_utf8(bytes data) except -1
