cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from streamnb.model._protocol cimport Learner
from streamnb.model.keyed._keys cimport Key, Keys
from streamnb.model.keyed._shared cimport Clue, KeyPrior

cdef enum:
    TOTAL = -1
    RANGES = 36
    VIEWS = 3      # see SharedKeys
    KEY_BYTES = 600

cdef struct EntryHeader:
    uint64_t feature  # 0 once the entry has moved
    int32_t row  # for learned bins: the ranges in use
    uint16_t kind, lines

cdef struct ViewEvidence:
    int64_t epoch
    double fit[VIEWS]   # how likely each view made the key's labels, relative to the best
    double vote[VIEWS]  # what the key has added to the votes of all keys


@cython.final
@cython.no_gc
cdef class KeyCounts(Key):
    cdef ViewEvidence standing
    cdef list labels
    cdef vector[double] weights  # of its classes
    cdef vector[double] block
    cdef vector[uint32_t] slots  # a hash table: where each entry begins, counted from 1
    cdef size_t entries
    # Where its classes are among the shared model's. One that is not has the first column, unused.
    cdef list shared_labels
    cdef vector[Py_ssize_t] columns
    cdef vector[char] present

    cdef int decode(self, const char* data, Py_ssize_t size) except -1
    cdef inline EntryHeader* at(self, size_t offset) noexcept
    cdef inline uint32_t* slot(self, uint64_t feature, int kind, int row) noexcept
    cdef inline EntryHeader* find(self, uint64_t feature, int kind, int row) noexcept
    cdef void warm(self) noexcept
    cdef void warm_ranges(self, const Clue* clues, Py_ssize_t size) noexcept
    cdef int index(self, size_t more) except -1
    cdef EntryHeader* add(self, uint64_t feature, int kind, int row, int lines) except NULL
    cdef inline EntryHeader* entry(self, uint64_t feature, int kind, int row, int lines) except NULL
    cdef Py_ssize_t add_class(self, str label) except -1
    cdef inline int append_line(self, double* line, size_t classes) except -1
    cdef int align(self, list labels, dict columns) except -1
    cdef void convert(self, double factor, int64_t epoch) noexcept
    cdef int learn(self, const Clue* clues, Py_ssize_t size, size_t k, double w) except -1
    cdef int add_to_range(self, const Clue* clue, size_t k, double w) except -1
    cdef EntryHeader* grown(self, EntryHeader* head) except NULL
    cdef void drop_value(self, uint64_t feature, int row) noexcept
    cdef dict listed(self)


@cython.final
cdef class Lift:
    cdef vector[double] logs, factors, squares, steps, inside, nothing
    cdef Py_ssize_t classes

    cdef void clear(self, size_t classes) noexcept
    cdef void settle(self) noexcept
    cdef void add(
        self, KeyCounts key, const Clue* clues, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t width, double m
    ) noexcept
    cdef inline void add_count(
        self, const Py_ssize_t* columns, const Clue* clue, const double* counts, const double* totals,
        double m, double power,
    ) noexcept
    cdef inline void add_number(
        self, const Py_ssize_t* columns, const Clue* clue, const double* sums, Py_ssize_t width, double m
    ) noexcept
    cdef inline void count_ranges(self, EntryHeader* head, double low, double high) noexcept


@cython.final
cdef class SharedKeys(Keys):
    cdef KeyPrior shared
    cdef Learner model
    cdef double votes[VIEWS]
    cdef double strength, doubt
    cdef double gain, energy  # of the lifts' logarithms; the fading sum of its squared gradients
    cdef list shared_labels
    cdef dict columns
    cdef Lift lift
    # Of the record held.
    cdef str name
    cdef bint scored
    cdef bint lifted  # the views differ, and are in `views`
    cdef vector[double] views, posterior, mix  # `mix` is the lift of each class's prior
    cdef double trust[VIEWS]

    cdef int align(self, KeyCounts key) except -1
    cdef double in_units(self, KeyCounts key, double m) noexcept
    cdef bint compare(self, KeyCounts key, Py_ssize_t classes, double strength) noexcept
    cdef void weigh(self, KeyCounts key) noexcept
    cdef void judge(self, KeyCounts key, Py_ssize_t c, double w) noexcept
    cdef void tune_gain(self, KeyCounts key, Py_ssize_t c, double w) noexcept
    cdef void probe(self, KeyCounts key, Py_ssize_t c, double w) noexcept
    cdef int count_in(self, KeyCounts key, str label, double w) except -1
    cdef double lift_of(self, KeyCounts key, Py_ssize_t c) noexcept
