cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamnb.model.core._counts cimport CountTable
from streamnb.model.dependence._dependence cimport Dependence
from streamnb.model.likelihoods._feature cimport CountedFeature


cdef class PairCounts(Dependence):
    cdef CountTable counts
    # By member: the most cells that it may have, and the rows that all earlier members would then take.
    cdef Py_ssize_t[::1] capacities, planned
    cdef Py_ssize_t[::1] slots   # that it has so far
    cdef Py_ssize_t[::1] before  # the slots of all earlier members
    cdef Py_ssize_t[::1] starts  # the member's first row
    cdef uint64_t gapless  # a bit for each member that every event has had
    # For the event held, by member: its slot (or -1), its naive likelihoods, and the denominators
    # for its gapless children. The last row of those is scratch for the other children.
    cdef Py_ssize_t[::1] slot
    cdef unsigned char[::1] evident
    cdef double[:, ::1] naive, reciprocals
    cdef double shrinkage

    cdef inline Py_ssize_t row(self, Py_ssize_t one, Py_ssize_t its_slot, Py_ssize_t other, Py_ssize_t slot) noexcept
    cdef inline Py_ssize_t any_slot(self, Py_ssize_t member) noexcept
    cdef inline bint is_gapless(self, Py_ssize_t member) noexcept
    cdef void lay_out(self, Py_ssize_t member, Py_ssize_t slots) noexcept
    cdef Py_ssize_t slots_needed(self, CountedFeature feature, Py_ssize_t member) noexcept
    cdef int grow(self) except -1
    cdef void find_slots(self) noexcept
    cdef void prepare(self) noexcept
    cdef inline void invert(self, Py_ssize_t into, CountTable table, Py_ssize_t row) noexcept
    cdef inline void times_conditional(self, double* product, Py_ssize_t child, Py_ssize_t parent) noexcept
    cdef inline void count(self, Py_ssize_t one, Py_ssize_t other, Py_ssize_t c, double w) noexcept
    cdef int take_back(self, Py_ssize_t one, Py_ssize_t other, Py_ssize_t c, double w) except -1
    cdef void open_gap(self, Py_ssize_t member) noexcept


@cython.final
cdef class TreeAugmented(PairCounts):
    cdef dict given  # {child: parent}, or None to search
    cdef Py_ssize_t[::1] parents
    cdef int64_t events, next_search

    cdef inline bint conditional(self, Py_ssize_t member, double* out) noexcept
    cdef int search(self) except -1
    cdef double information(self, Py_ssize_t one, Py_ssize_t other, double[:, :, ::1] scratch) noexcept


@cython.final
cdef class AveragedOneDependence(PairCounts):
    # By parent: each class's joint likelihood is joints[parent, class] * exp(scales[parent]).
    cdef double[:, ::1] joints
    cdef double[::1] scales, mean, conditional
    cdef double scale  # of `mean`
    cdef Py_ssize_t parents

    cdef void fetch(self) noexcept
    cdef void one_parent(self, Py_ssize_t parent) noexcept
    cdef void average(self) noexcept
