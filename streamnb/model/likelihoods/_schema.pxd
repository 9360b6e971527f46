cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport ModelContext
from streamnb.model.likelihoods._feature cimport Feature
from streamnb.model.likelihoods._text cimport TextFeature
from streamnb.records._cells cimport Cell, Row

cdef dict as_dict(x)
cdef int reconcile(Schema ours, Schema theirs) except -1


@cython.final
cdef class Schema:
    cdef ModelContext context
    cdef dict declared  # {name: kind or cut points}
    cdef str numeric
    cdef object binned  # the names that a dependence needs in bins, or True for all
    cdef dict features
    cdef bint narrow  # it leaves the features of a wide stream to another member of its blend
    # Where `numeric` is a text kind, undeclared numbers are the word counts of this one feature.
    # Its name is None.
    cdef TextFeature bag
    # The event held.
    cdef list present
    cdef Py_ssize_t size
    cdef dict fresh   # its features that the model does not have yet
    cdef bint familiar     # the model has all of its features
    cdef int64_t readings  # moves on whenever it is replaced
    cdef int64_t arrangement  # moves on whenever `present` or the model's features change

    cdef inline PyObject* find(self, name) except? NULL
    cdef int read(self, x, bint learning) except -1
    cdef bint knows(self, name) except -1
    cdef bint knows_any(self, names) except -1
    cdef int expect_any(self, names) except -1
    cdef inline int read_cells(self, Row x, bint learning) except -1
    cdef inline Py_ssize_t read_familiar(self, const Cell* cells, Py_ssize_t size) noexcept
    cdef bint would_take(self, const Cell* cell) except -1
    cdef int remember_kinds(self) except -1
    cdef bint is_blank(self, value) except -1
    cdef int read_value(self, name, value, bint learning) except -1
    cdef int read_count(self, name, value) except -1
    cdef Feature newcomer(self, name, value, bint learning)
    cdef bint has_room(self, name) except -1
    cdef bint spells_number(self, value) except -1
    cdef object infer(self, name, value)
    cdef Feature create(self, name, kind)
    cdef int adopt(self, Feature feature) except -1
    cdef void charge(self, Feature feature, int sign) noexcept
    cdef int drop(self, Feature feature) except -1
    cdef list all(self)

    cdef inline void begin(self) noexcept:
        """Drop what an earlier call left of features that were never learned."""
        if self.fresh:
            self.fresh.clear()
        self.next_event()

    cdef inline void next_event(self) noexcept:
        self.size, self.familiar = 0, False
        self.readings += 1

    cdef inline int enlist(self, Feature feature) except -1:
        if self.size == len(self.present):
            self.present.append(feature)
            self.arrangement += 1
        elif PyList_GET_ITEM(self.present, self.size) != <PyObject*>feature:
            self.present[self.size] = feature
            self.arrangement += 1
        self.size += 1
        return 0
