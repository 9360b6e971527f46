cimport cython

from streamnb.model._statistics cimport Statistics
from streamnb.model.likelihoods._feature cimport Feature
from streamnb.model.likelihoods._schema cimport Schema


@cython.final
cdef class BatchColumn:
    cdef Schema schema
    cdef object name
    cdef Feature feature  # None if a row may yet decide its kind
    cdef bint learning
    cdef const double[:] numbers
    cdef list objects  # None if the column is in `numbers`

    cdef inline bint hold(self, Py_ssize_t row) except -1
    cdef int check(self, Py_ssize_t start, Py_ssize_t stop) except -1
    cdef inline const char* address(self, Py_ssize_t row) noexcept
    cdef inline void copy(self, Py_ssize_t start, Py_ssize_t size, double* out, Py_ssize_t step) noexcept


@cython.final
cdef class FrameBatch:
    cdef Statistics model
    cdef Schema schema
    cdef Py_ssize_t rows
    cdef list by_row, by_block
    # The bag's counts, as compressed sparse rows.
    cdef Py_ssize_t[::1] starts
    cdef list words, amounts

    cdef Feature newcomer(self, name, values, weights)
    cdef BatchColumn column(self, Feature feature, values, weights)
    cdef tuple counts(self, name, values)
    cdef inline int hold(self, Py_ssize_t row) except -1
    cdef Py_ssize_t[::1] classify(self, list labels, const double[::1] weights, list fresh)
    cdef int learn(self, list labels, const double[::1] weights, const double[::1] times) except -1
    cdef int learn_rows(
        self, Py_ssize_t[::1] classes, list fresh, const double[::1] weights, const double[::1] times
    ) except -1
    cdef object posteriors(self, const Py_ssize_t[::1] order, str layout)
