from libc.stdint cimport int64_t, uint64_t

from streamnb.model.heads._head cimport Head
from streamnb.model.likelihoods._feature cimport Weight


cdef class ResidualCorrections(Head):
    cdef double[:, ::1] gains       # by member: a Weight
    cdef double[::1] merits         # by member: how far it has favoured the true class, times its gain
    cdef float[:, :, ::1] singles   # by member and code, then a cell
    cdef float[:, :, :, ::1] pairs  # by pair of seats, the earlier one's code, the later one's code
    cdef int64_t[::1] seats         # the member in each, or -1
    cdef Weight single_trust, pair_trust  # by which all corrections of each sort are multiplied
    cdef int64_t reviewed, next_session
    cdef uint64_t seed
    cdef double[::1] naive, parts  # for the event held: a row for each member gathered, and for each

    cdef int allocate(self, Py_ssize_t members) except -1
    cdef inline Py_ssize_t seated(self) noexcept nogil
    cdef inline float* pair(self, Py_ssize_t later, Py_ssize_t earlier) noexcept
    cdef void prepare(self) noexcept
    cdef double review_chance(self, double share) noexcept nogil
    cdef int reseat(self) except -1
    cdef void follow(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, bint joining) noexcept nogil
    cdef inline void pass_on(self, float* source, float* target, bint joining) noexcept nogil
