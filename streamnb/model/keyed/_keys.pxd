cimport cython
from libc.stdint cimport int64_t
from libcpp.string cimport string

from streamnb.model._protocol cimport Learner
from streamnb.records._cells cimport Cell
from streamnb.state._store cimport Store

cdef struct KeyTotals:  # the start of a key's stored value
    int64_t events
    double weight, right, loss  # of the labels that had a prediction
    double recent_weight, recent_right


@cython.no_gc
cdef class Key:
    cdef str name
    cdef KeyTotals tally
    cdef Py_ssize_t charged  # the bytes that the cache counts for it; 0 if it is not in there
    cdef bint dirty          # it differs from what is stored
    cdef bint used           # since the cache last considered letting it go

    cdef Py_ssize_t size(self) except -1
    cdef int encode(self, string& out) except -1
    cdef void measure(self, double w, bint is_right, double given) noexcept
    cdef dict report(self)


@cython.final
cdef class KeyRanking:
    cdef dict entries  # {key: [value, report]}
    cdef double floor

    cdef int offer(self, Key key, double value) except -1
    cdef int trim(self) except -1
    cdef list export(self)


cdef class Keys(Learner):
    cdef readonly Store store
    cdef str field
    cdef Py_ssize_t place
    cdef dict cached
    cdef object queue  # of the cached keys, in the order in which they are considered
    cdef set dirty
    cdef readonly int64_t bytes, count
    cdef int64_t budget
    cdef KeyRanking largest, worst
    cdef string text, value
    cdef Key key  # of the record held, or None

    cdef Key make(self, const char* data, Py_ssize_t size)
    cdef str name_in(self, const Cell* named)
    cdef Key find(self, str name)
    cdef Key add(self, str name, Key key)
    cdef int charge(self, Key key) except -1
    cdef int measure(self, const Cell* named, double w, bint is_right, double given) except -1
    cdef int write(self, Key key) except -1
    cdef int rank(self, Key key) except -1

    cdef inline int touch(self, Key key) except -1:
        if not key.dirty:
            key.dirty = True
            self.dirty.add(key)
        return 0
