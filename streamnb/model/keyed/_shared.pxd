cimport cython
from libc.stdint cimport uint64_t

from streamnb.model._kernel cimport Kernel
from streamnb.model._protocol cimport Clue, Shared
from streamnb.model._statistics cimport Statistics
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature
from streamnb.model.likelihoods._text cimport TextFeature


@cython.final
cdef class SharedModel(Shared):
    cdef Statistics model
    cdef Kernel kernel
    cdef Py_ssize_t room
    cdef double[::1] lines  # a line of likelihoods for each clue
    # Most records have the same features in the same places as the last.
    cdef list placed
    cdef uint64_t[::1] codes
    cdef dict known_codes

    cdef int make_room(self) except -1
    cdef int place(self, Py_ssize_t i, Feature feature) except -1
    cdef inline void add_cell(self, Clue* clue, CountedFeature feature, bint scoring) noexcept
    cdef void add_text(self, Clue* head, TextFeature text, bint scoring) noexcept
