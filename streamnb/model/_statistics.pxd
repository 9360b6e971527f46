cimport cython
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport DecayClock, ModelContext
from streamnb.model.core._counts cimport Classes, Scores
from streamnb.model.dependence._dependence cimport Dependence
from streamnb.model.heads._calibration cimport Calibration
from streamnb.model.heads._head cimport Head
from streamnb.model.likelihoods._feature cimport Feature, Terms
from streamnb.model.likelihoods._schema cimport Schema

cdef Py_ssize_t runner_up(double* logs, Py_ssize_t size, Py_ssize_t winner) noexcept
cdef dict explanation(list labels, double prior, list reasons)


@cython.final
cdef class Statistics:
    cdef ModelContext context
    cdef DecayClock clock
    cdef Classes classes
    cdef Schema schema
    cdef Scores scores
    cdef Terms terms
    cdef Dependence dependence    # or None
    cdef Head head                # the dependence, if it is a head
    cdef Calibration calibration  # or None
    cdef int64_t events
    cdef int64_t itemised  # the `moment` that `terms` are of
    cdef int64_t judged    # the `moment` whose posterior is in `scores`, or 0

    cdef int read(self, x, bint learning) except -1
    cdef inline Feature feature(self, Py_ssize_t i)
    cdef double* joint(self) except NULL
    cdef inline double* joint_with(self, bint learned_prior) except NULL
    cdef double* posterior(self) except NULL
    cdef int itemise(self) except -1
    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1
    cdef dict explain(self)
    cdef Py_ssize_t check_label(self, label) except -2
    cdef int learn(self, Py_ssize_t c, label, double w, double when) except -1
    cdef int learn_labels(self, list fresh, const Py_ssize_t[::1] classes, const double[::1] weights) except -1
    cdef int adopt_newcomers(self) except -1
    cdef int review(self, Py_ssize_t c, double w) except -1
    cdef Py_ssize_t add_class(self, label) except -1
    cdef int arrange(self, list keep) except -1
    cdef int unlearn(self, label, double w, double when) except -1
    cdef int absorb(self, Statistics other) except -1
    cdef dict export(self)
    cdef int restore(self, dict state) except -1

    cdef inline int64_t moment(self) noexcept:
        """It moves on when the model changes, or the event held does."""
        return self.context.changes + self.schema.readings
