cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport CountTable, Scores

cdef struct Weight:  # learned by gradient descent
    double value
    double energy  # the sum of its squared gradients


cdef class Feature:
    cdef ModelContext context
    cdef object name
    cdef object alias  # the object that named it in the latest event
    cdef PyObject* field  # the same for the engine's records, while it is `known`; or NULL
    cdef str kind
    cdef bint numeric  # it can `hold` a number
    cdef bint undecided  # no value has settled its kind
    cdef bint known  # it is part of the model, and not only of an event that is being checked
    cdef Py_ssize_t member  # its index in the model's Dependence, or -1
    cdef Weight gain        # of its log likelihood, under calibration

    cdef bint read(self, value) except -1
    cdef bint hold(self, double number) noexcept
    cdef bint score(self, Scores scores) except -1
    cdef list parts(self, Scores scratch, Py_ssize_t winner, Py_ssize_t rival)
    cdef int learn(self, Py_ssize_t c, double w) except -1
    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1
    cdef int unlearn(self, Py_ssize_t c, double w) except -1
    cdef bint is_empty(self) except -1
    cdef int absorb(self, Feature other, Py_ssize_t[::1] classes, double factor) except -1
    cdef int arrange(self, keep) except -1
    cdef dict export(self)
    cdef int restore(self, dict state) except -1
    cdef dict describe(self)
    cdef int64_t overflows(self) noexcept


cdef class CountedFeature(Feature):
    cdef CountTable seen    # one row: the weight of each class's events that had the feature
    cdef CountTable counts  # a row for each cell
    cdef Py_ssize_t values  # V, the cells in use
    cdef Py_ssize_t cell    # of the value held, or -1 if no class has seen it

    cdef bint likelihoods(self, double* out) noexcept
    cdef int release(self, Py_ssize_t cell) except -1

    cdef inline int count(self, Py_ssize_t c, double w) except -1:
        self.seen.add(0, c, w)
        return self.counts.count(self.cell, c, w)


@cython.final
cdef class Terms:
    cdef ModelContext context
    cdef double[:, ::1] logs  # by the feature's place in the event, then by class
    cdef unsigned char[::1] evident  # false where the feature is no evidence
    cdef Py_ssize_t size

    cdef int clear(self, Py_ssize_t size) except -1
    cdef int take(self, Py_ssize_t place, Feature feature, Scores scratch) except -1

    cdef inline double points(self, Py_ssize_t place, Py_ssize_t winner, Py_ssize_t rival) noexcept:
        if self.logs[place, winner] == self.logs[place, rival]:  # also when both are impossible
            return 0
        return self.logs[place, winner] - self.logs[place, rival]
