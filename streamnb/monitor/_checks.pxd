cimport cython
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from streamnb.records._cells cimport Cell

cdef enum:
    WINDOW_SIZE = 200
    # Levels of evidence.
    ODD = 1
    CONVINCING = 10
    CERTAIN = 100

cdef enum Change:
    UNCHANGED, FIRED, RESOLVED, ACCEPTED


cdef struct Band:  # one share
    double count, held  # in this window, and in the one before
    double recent, mean
    double low, high    # the extremes that it has reached, beyond what chance explains


cdef struct CheckState:
    double size, held_size, weight  # of this window, the one before, and all that are learned
    int64_t windows
    double born, closed_at  # event times, or NaN
    double evidence
    int64_t strikes, calm   # odd windows in a row; while it fires, the others
    bint firing, excused
    bint thinned            # it is shown only the records that are sampled
    int64_t fired_record
    double onset


cdef inline double with_odds(double share, double factor) noexcept nogil:
    return share * factor / (1 - share + share * factor)


cdef class Check:
    cdef readonly str kind, field
    cdef vector[double] numbers
    cdef Band* bands  # they lie in `numbers`
    cdef Py_ssize_t width, judged  # the first so many bands are judged
    cdef CheckState at
    cdef list onsets  # the times at which it last turned odd enough to fire
    cdef double excess, variance  # of a window's shares: what chance does not explain; of one record

    cdef int restart(self) except -1
    cdef double evidence(self, bint young) except -1
    cdef bint can_be_thinned(self) noexcept
    cdef double discounted(self, double divergence) noexcept
    cdef double above(self, Py_ssize_t i, double factor, double margin) noexcept
    cdef double below(self, Py_ssize_t i, double least) noexcept
    cdef Change judge(self, double now, int64_t records) except *
    cdef bint has_lasted(self, double seconds, int64_t records) noexcept
    cdef bint is_rhythm(self, double step) except -1
    cdef int learn(self, double fading) except -1
    cdef int clear(self) except -1

    cdef inline bint wants(self, bint sampled) noexcept:
        return sampled or not self.at.thinned

    cdef inline double lowest(self, Py_ssize_t i) noexcept:
        return min(self.bands[i].mean, self.bands[i].low)


@cython.final
cdef class PresenceCheck(Check):
    cpdef bint is_usual(self) noexcept


@cython.final
cdef class RejectionCheck(Check):
    pass


@cython.final
cdef class LossCheck(Check):
    cdef void add(self, double given) noexcept


@cython.final
cdef class StuckCheck(Check):
    cdef readonly int64_t run  # of equal values
    cdef public object value   # that was last repeated, while the check is not calm
    cdef uint64_t last
    cdef double longest
    cdef int64_t runs
    cdef bint is_time, is_id

    cdef int add(self, const Cell* cell) except -1
    cdef int add_number(self, double number) except -1
    cdef int add_text(self, const char* text, Py_ssize_t size) except -1
    cdef inline bint count(self, uint64_t mark) noexcept


@cython.final
cdef class SilenceCheck(Check):
    cdef readonly int64_t records  # since the last label
    cdef readonly double longest
    cdef int64_t labels

    cdef inline void end(self) noexcept:
        if self.labels and not self.at.firing:
            self.longest = max(self.longest * (1 - 1e-6), self.records)
        self.labels, self.records = self.labels + 1, 0
