cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from streamnb.monitor._checks cimport Change, Check
from streamnb.records._cells cimport Cell

cdef enum:  # the bands: the bins of numbers, of common texts and of other values, then two more
    TEXTS = 16
    OTHERS = TEXTS + 16  # with small letters; with capitals only; with no letters; no text
    BINS = OTHERS + 4
    CHANGED = BINS       # the value differs from the one before
    MOVED = BINS + 1     # so does its bin

cdef enum:
    SLOTS = 64


cdef struct Tolerance:  # how far a share may go: a factor in its odds, and then a margin
    double factor, margin, young_factor, young_margin
    double stuck  # the evidence at which a run of one value counts as stuck
    bint of_field


@cython.final
cdef class DistributionCheck(Check):
    cdef Tolerance tolerance
    cdef double limits[TEXTS]
    cdef uint64_t hashes[SLOTS]
    cdef uint8_t places[SLOTS]  # 0 where a slot is free
    cdef bint fitted, fixed, keeping
    cdef uint64_t last
    cdef Py_ssize_t last_bin
    cdef readonly int64_t run  # of equal values
    cdef double longest, held_run
    cdef readonly list edges, texts
    cdef readonly list sample, latest  # of usual values, and of this window's

    cdef int add(self, const Cell* cell) except -1
    cdef int add_number(self, double number) except -1
    cdef int add_text(self, const char* text, Py_ssize_t size) except -1
    cdef int add_label(self, str label) except -1
    cdef inline void count(self, Py_ssize_t bin, uint64_t mark) noexcept
    cdef int keep(self, value) except -1
    cdef int fit(self) except -1
    cdef int use(self, list edges, list texts) except -1
    cdef bint is_slow(self) noexcept
    cdef double stuck(self, bint young) noexcept


@cython.final
cdef class OutlierCheck(Check):
    cdef readonly double since, until  # the times of the records that were at fault, or NaN
    cdef readonly int64_t count        # of the outliers that were learned
    cdef double mean, deviation        # of the usual values
    cdef double squares                # of the outliers, in deviations
    cdef bint open, confirmed          # the field is odd now; its alert has fired

    cdef int follow(self, DistributionCheck values, double start, is_plain_gaussian) except -1
    cdef void add(self, double number) noexcept
    cdef Change weigh(self, int64_t labels, bint told) noexcept

    cdef inline bint covers(self, double scored_at) noexcept:
        return self.open or self.since <= scored_at <= self.until
