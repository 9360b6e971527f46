cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from streamnb.model.core._vectors cimport uniform
from streamnb.model.likelihoods._feature cimport CountedFeature

cdef enum:
    BINS = 16
    MORE_BINS = 30  # where a class is rare, or a dependence asks for them
    CUT_PLACES = 32
    SAMPLE = 16
    LEAST_SAMPLE = 6  # to split on
    LEAST_SIDE = 2    # sampled values on each side of a new cut


@cython.final
cdef class FixedBins(CountedFeature):
    cdef double[::1] cuts
    cdef unsigned char[::1] used  # a bin is like a category: it counts once it has been seen
    cdef Py_ssize_t position


cdef class BalancedBins(CountedFeature):
    cdef double* emphasis  # the mass of one unit of each class's weight, as of `emphasise`
    cdef object emphasis_array

    cdef inline void emphasise(self, double w) noexcept nogil
    cdef inline double mass(self, Py_ssize_t row) noexcept nogil
    cdef inline double rate(self, Py_ssize_t row, Py_ssize_t c) noexcept nogil
    cdef inline double contrast(
        self, Py_ssize_t one, double one_mass, Py_ssize_t other, double other_mass
    ) noexcept nogil
    cdef inline bint has_rare_class(self) noexcept nogil


cdef class BinFollower:
    cdef bint unsettled  # some member is

    cdef void split(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept nogil
    cdef void join(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept nogil


@cython.final
cdef class LearnedBins(BalancedBins):
    # What every event reads lies together, so that a wide model takes few cache lines a feature.
    cdef double* totals  # the cells of `seen`
    cdef double* rows    # and those of `counts`, which are `width` apart
    cdef double x
    cdef uint64_t seed
    cdef int position, room, width
    cdef bint discrete   # every bin still holds a single value
    cdef bint unsettled  # the bin at `position` has a new sampled value
    cdef unsigned char[MORE_BINS] order    # the row of each bin from left to right, then the free rows
    cdef unsigned char[MORE_BINS] sampled  # by row
    cdef float[CUT_PLACES] edges           # the cuts, rounded up, and then infinity
    cdef double[MORE_BINS] cuts            # values - 1 of them are in use
    cdef int64_t recut          # the context's `recuts`, when they last moved
    cdef BinFollower follower   # whose statistics must follow the bins, or None
    cdef double[:, ::1] sample  # by row
    cdef short[:, ::1] sample_classes
    cdef double[::1] shares     # of each class, that move from one bin to another

    cdef int allow(self, Py_ssize_t bins) except -1 nogil
    cdef int take(self, Py_ssize_t c, double w) except -1 nogil  # as `learn`
    cdef void bind(self) noexcept
    cdef void round_cuts(self) noexcept nogil
    cdef int offer(self, Py_ssize_t c, double w, double chance) except -1 nogil
    cdef int settle(self) except -1 nogil
    cdef void add_value(self) noexcept nogil
    cdef void cut_between_values(self) noexcept nogil
    cdef Py_ssize_t insert(self, Py_ssize_t position) noexcept nogil
    cdef void delete(self, Py_ssize_t position) noexcept nogil
    cdef int rebalance(self, Py_ssize_t position) except -1 nogil
    cdef double slope(self, Py_ssize_t position, Py_ssize_t c) noexcept nogil
    cdef Py_ssize_t median(self, Py_ssize_t row) noexcept nogil
    cdef inline void swap(self, Py_ssize_t row, Py_ssize_t i, Py_ssize_t j) noexcept nogil
    cdef inline void move_sample(self, Py_ssize_t source, Py_ssize_t i, Py_ssize_t row) noexcept nogil
    cdef int split(self, Py_ssize_t position, Py_ssize_t left) except -1 nogil
    cdef int join(self, Py_ssize_t position) except -1 nogil
    cdef void thin(self, Py_ssize_t row, Py_ssize_t size) noexcept nogil
    cdef object numbers(self, const unsigned char* by_bin)
    cdef int restore_bins(self, dict state, classes) except -1

    cdef inline double random(self) noexcept nogil:
        return uniform(&self.seed)

    cdef inline double count_in(
        self, Py_ssize_t cell, Py_ssize_t c, double w, double worth, double row_worth
    ) noexcept nogil:
        """Gives the chance to `offer` it with, or -1. Its own class's part of the bin is enough to keep most
        events out of the sample."""
        cdef double* count = self.rows + cell * self.width + c
        self.totals[c] += w
        count[0] += w
        if self.sampled[cell] < SAMPLE:
            return 0
        cdef double chance = self.random()
        return chance if chance * (count[0] * row_worth) < SAMPLE * (w * worth) else -1

    cdef inline void place(self, double x) noexcept nogil:
        """Hold a number. All edges are compared at once, which settles it for one that a float holds."""
        cdef float rounded = <float>x
        cdef int i, position = 0
        for i in range(CUT_PLACES):
            position += self.edges[i] <= rounded
        if rounded != x or position == CUT_PLACES:
            position = self.exactly(x, position)
        self.x, self.position = x, position
        self.cell = self.order[position] if self.values else -1

    cdef inline int exactly(self, double x, int position) noexcept nogil:
        """A number's position, given one that is near."""
        position = min(position, max(0, self.values - 1))
        while position and x < self.cuts[position - 1]:
            position -= 1
        while position < self.values - 1 and x >= self.cuts[position]:
            position += 1
        return position


# Have each of these features learn the value that it holds.
cdef int learn_each(PyObject** features, Py_ssize_t size, Py_ssize_t c, double w, bint fading) except -1
