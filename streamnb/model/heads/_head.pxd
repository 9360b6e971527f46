from libc.stdint cimport int64_t

from streamnb.model._protocol cimport Memo
from streamnb.model.dependence._dependence cimport CodedDependence
from streamnb.records._cells cimport Row


cdef class Head(CodedDependence):
    cdef int see(self, Row x, int64_t reading) except -1
    cdef Memo memo(self) except *
    cdef int recall(self, Memo memo) except -1
    cdef bint begin_review(self) noexcept nogil
    cdef void end_review(self) noexcept nogil
    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1
    cdef int forget_rows(self) except -1
    cdef int forget_entity(self, str field, str value) except -1
