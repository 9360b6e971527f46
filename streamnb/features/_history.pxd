cimport cython
from cpython.object cimport PyObject
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.features._journal cimport Journal, Step
from streamnb.features._operator cimport Operator
from streamnb.features._runs cimport BrokenRun
from streamnb.model.core._vectors cimport Out, item_of
from streamnb.records._cells cimport Cell
from streamnb.records._events cimport Event
from streamnb.state._store cimport Found


@cython.final
cdef class Entity:
    cdef str name
    cdef vector[PyObject*] slots    # its features, in the order in which they can be added
    cdef string key                 # empty if the record lacks the entity
    cdef vector[double] row
    cdef Found found                # where that is stored
    cdef Journal journal


@cython.final
cdef class History(Operator):
    cdef list shown  # an Entity for each, and then one for each role
    cdef size_t counted  # those that are no roles
    cdef dict meanings  # of the features, by name
    cdef vector[double] spans
    cdef vector[double] rates, decays  # padded, to be worked out in vectors
    cdef vector[double] numbers_shown  # by slot, of the entity in hand
    cdef double flushes  # in a second. Between two, no sum can fall from 1e-200 to where doubles are slow
    cdef Py_ssize_t H, blocks
    cdef Py_ssize_t broken_block  # where a BrokenRun lies in place of sums, from the first --relabel on; or 0
    cdef list numbers, classes
    cdef vector[PyObject*] number_fields
    cdef vector[Py_ssize_t] number_blocks, class_blocks
    cdef vector[double] class_counts, values
    cdef double all_labels, all_records
    cdef vector[double] delays  # the sum and the count of the first class's; then those of all others
    cdef double skew            # how far those two means differ, from 0 to 1
    cdef set passed_over
    cdef bint is_full  # and it has said so
    cdef list outcomes  # each class as a value of `last_label`, worded so that it is never a number
    cdef bint has_others  # the record in hand has numbers that it does not follow
    cdef Py_ssize_t edition  # moves on whenever the slots change

    # The steps of `enrich`, `observe` and `label`. Those that need the GIL read nothing that the others change.
    # The values that it follows, or NaN. True if the record has other numbers too.
    cdef bint read_numbers(self, Event event, double* values) noexcept
    # Whether that is one which it may begin to follow.
    cdef bint is_strange(self, const Cell* cell) except -1
    # -1 for one that is new, or is not told apart.
    cdef Py_ssize_t find_class(self, str label) noexcept
    # Take in hand the row of the entity's key, decayed to now.
    cdef int load(self, Entity entity, double now) except -1 nogil
    # By slot, but for the last. NaN is none.
    cdef const double* numbers_of(self, Entity entity) noexcept nogil
    # For the entities in hand, with `values`.
    cdef int count_record(self) except -1 nogil
    # `since` is when the label that it corrects came, or else its record. Either class may be -1.
    cdef int count_label(self, Py_ssize_t c, Py_ssize_t was, double now, double since) except -1 nogil

    cdef inline PyObject* entity(self, Py_ssize_t n) noexcept nogil:
        return item_of(<PyObject*>self.shown, n)

    cdef void weigh_delays(self) noexcept nogil
    cdef inline Py_ssize_t memory(self, Py_ssize_t h) noexcept nogil
    cdef inline bint shows_classes(self) noexcept nogil
    cdef int lay_out(self) except -1
    cdef inline double* block(self, Entity entity, Py_ssize_t block) noexcept nogil
    cdef inline BrokenRun* broken_run(self, Entity entity) noexcept nogil
    cdef int read(self, Entity entity, const char* value, size_t size, double now) except -1 nogil
    cdef int age(self, Entity entity, double now) except -1 nogil
    cdef inline void take(self, Entity entity, const Step* step) noexcept nogil
    cdef int save(self, Entity entity, Step* step) except -1 nogil
    cdef int describe(self, Entity entity, Event event) except -1
    cdef inline void measure(self, const double* row, Out out, Py_ssize_t H) noexcept nogil
    cdef inline double overall(self, Py_ssize_t c) noexcept nogil
    cdef double hits(self, const double* sums, Py_ssize_t c, Py_ssize_t h) noexcept nogil
    cdef int save_each(self, Step* step) except -1 nogil
    cdef void add_record(self, Entity entity, const double* values, Py_ssize_t size) noexcept nogil
    cdef inline double bounded(self, const double* n, double value) noexcept nogil
    cdef inline void raise_peak(self, double* n, double value) noexcept nogil
    cdef int track_numbers(self, Event event) except -1
    cdef bint wants_number(self, str name) except -1
    cdef Py_ssize_t class_of(self, str label) except -1
    cdef void take_label(self, Entity entity, Py_ssize_t c, double time) noexcept nogil
    cdef void add_label(self, Entity entity, Py_ssize_t c) noexcept nogil
    cdef counts_behind(self, double share, Entity entity, str label, span)
