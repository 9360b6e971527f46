from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport Scores
from streamnb.model.core._vectors cimport item_of, length_of
from streamnb.model.likelihoods._bins cimport BinFollower
from streamnb.model.likelihoods._feature cimport Feature, Terms
from streamnb.model.likelihoods._schema cimport Schema

cdef enum:
    MAX_DEPENDENT = 64  # features in one dependence; a set of them fits one 64-bit word

cdef extern from *:
    const double LEAST_LIKELIHOOD "1e-09"  # for those that cannot learn from an impossible event


cdef class Dependence(BinFollower):
    cdef ModelContext context
    cdef list members
    cdef Py_ssize_t most  # members
    cdef bint turned_away
    cdef bint reviews  # it learns from the model's errors
    cdef int64_t reviewed_at  # the context's `changes`
    # The members in the event held, in the order of `members`, and their places in that event.
    cdef Py_ssize_t size
    cdef Py_ssize_t[::1] held, places

    cdef bint wants(self, Feature feature) except -1
    cdef bint make_room(self, Feature feature) except -1
    cdef int enrol(self, Feature feature) except -1
    cdef int turn_away(self, Feature feature) except -1
    cdef void gather(self, Schema schema) noexcept
    cdef int score(self, Scores scores) except -1
    cdef int itemise(self, Terms terms) except -1
    cdef double scrutiny(self, double share) noexcept nogil
    cdef int review(self, const double* errors, Py_ssize_t c, double w, double share) except -1
    cdef void expect(self) except *
    cdef int learn(self, Py_ssize_t c, double w) except -1
    cdef int unlearn(self, Py_ssize_t c, double w) except -1
    cdef void follow_loss(self, Py_ssize_t member, Py_ssize_t c, double kept) noexcept
    cdef int settle(self) except -1 nogil
    cdef int arrange(self, keep) except -1
    cdef dict export(self)
    cdef int restore(self, dict state, dict features) except -1
    cdef dict arcs(self)

    cdef inline PyObject* member(self, Py_ssize_t number) noexcept nogil:
        return item_of(<PyObject*>self.members, number)

    cdef inline Py_ssize_t member_count(self) noexcept nogil:
        return length_of(<PyObject*>self.members)

    cdef inline bint was_reviewed(self) noexcept:
        """While learning: whether `review` has seen this event. A class's first is never scored."""
        return self.reviewed_at == self.context.changes - 1


cdef class CodedDependence(Dependence):
    cdef Py_ssize_t gap   # the last code. The one before it is shared by all later cells
    cdef unsigned char[::1] codes  # of the event held, by member

    cdef void encode(self) noexcept
    cdef int share_out(self, Terms terms, const double* parts) except -1
