cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport CountTable
from streamnb.model.heads._head cimport Head

cdef struct RefitProgress:
    int64_t tree, stage
    int64_t cursor  # the next row or, while growing, the next member
    int64_t node
    int64_t credit  # roughly in nanoseconds
    double gain     # of the node's best split so far
    uint64_t seed


@cython.final
cdef class Forest:
    cdef ModelContext context
    cdef unsigned char[:, ::1] asked  # by tree and node: the member
    cdef uint64_t[:, ::1] masks
    cdef float[:, :, ::1] values

    cdef inline Py_ssize_t leaf(self, Py_ssize_t tree, const unsigned char* codes, Py_ssize_t stride) noexcept
    cdef void leaves(
        self, Py_ssize_t tree, const unsigned char* codes, Py_ssize_t stride, Py_ssize_t rows,
        unsigned char* nodes,
    ) noexcept
    cdef void score(self, const unsigned char* codes, Py_ssize_t stride, Py_ssize_t without, float* sums) noexcept
    cdef void attribute(self, const unsigned char* codes, double* parts, double* rest) noexcept
    cdef void copy_code(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target) noexcept
    cdef void adopt_draft(self, Py_ssize_t tree) noexcept
    cdef int arrange(self, keep) except -1
    cdef dict export(self)
    cdef int restore(self, dict state) except -1


@cython.final
cdef class RowBuffer:
    cdef ModelContext context
    cdef unsigned char[:, ::1] codes  # by member, then by row
    cdef short[::1] labels
    cdef float[::1] weights
    cdef float[:, ::1] margins  # the trees' scores, less that of a tree withdrawn for a refit
    cdef float[:, ::1] offsets  # the scores that the trees add to, and `margins` include; or None
    cdef Py_ssize_t size
    cdef int64_t added

    cdef inline Py_ssize_t stride(self) noexcept
    cdef int allocate(self, Py_ssize_t rows) except -1
    cdef int add_member(self) except -1
    cdef Py_ssize_t add(self, const unsigned char* codes, Py_ssize_t c, double w) except -1
    cdef void lighten(self, const unsigned char* codes, Py_ssize_t c, double w) noexcept
    cdef int arrange(self, keep) except -1
    cdef dict export(self)
    cdef int restore(self, dict state) except -1


@cython.final
cdef class TreeRefitter:
    cdef ModelContext context
    cdef Forest forest
    cdef RowBuffer rows
    cdef list members
    cdef RefitProgress at
    # The sample: each pick's row and sketch, in the order of the nodes, and each node's span of them.
    cdef int[::1] picks
    cdef float[:, ::1] sketches
    cdef int[:, ::1] spans
    cdef double[:, ::1] signs    # by sketched gradient, then by class
    cdef double[:, :, ::1] sums  # by node: gradients and curvatures, by class
    cdef double[::1] priors, posteriors  # scratch: by class, and for the rows of one step

    cdef int arrange(self, keep) except -1
    cdef void rescore(self, Py_ssize_t row) noexcept
    cdef int work(self, double credit, const double* class_weights) except -1
    cdef int64_t sweep(self) noexcept
    cdef void begin(self) noexcept
    cdef double* believe(self, const int* rows, Py_ssize_t size) noexcept
    cdef Py_ssize_t pick(self, Py_ssize_t first, Py_ssize_t size) noexcept
    cdef int64_t grow(self) noexcept
    cdef void consider(self, Py_ssize_t node, Py_ssize_t member, Py_ssize_t first, Py_ssize_t size) noexcept
    cdef void divide(self, Py_ssize_t node, Py_ssize_t first, Py_ssize_t end) noexcept
    cdef void weigh(self, Py_ssize_t first, Py_ssize_t size, const unsigned char* leaves) noexcept
    cdef void finish(self) noexcept
    cdef dict export(self)
    cdef int restore(self, dict state) except -1


@cython.final
cdef class BoostedTrees(Head):
    cdef Forest forest
    cdef RowBuffer rows
    cdef TreeRefitter refit
    cdef CountTable class_weights
    cdef Py_ssize_t awaited  # rows, before the trees are refitted
    cdef double chance       # of keeping the event that is about to be learned
    cdef uint64_t seed
    cdef float[::1] margins  # scratch
    cdef double[::1] parts

    cdef void weigh_up(self, double error, double share, double reviewed) noexcept
    cdef int offer(self, Py_ssize_t c, double w, const double* class_weights) except -1
