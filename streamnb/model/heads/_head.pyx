"""A head learns what the counts get wrong. This is all that a model asks of one.

As a dependence, it takes the counted features as its members, scores them, and reviews the model's
errors. A review with a negative weight takes an event back, as well as can be.
"""


cdef class Head(CodedDependence):
    cdef int see(self, Row x, int64_t reading) except -1:
        """The engine's record, which the schema has just read. It names the entities."""
        return 0

    cdef Memo memo(self) except *:
        """What it wants back when the event held is learned."""
        return Memo(NULL, 0)

    cdef int recall(self, Memo memo) except -1:
        """The memo of the event held, which is about to be learned."""
        return 0

    cdef bint begin_review(self) noexcept nogil:
        """Until `end_review`, a score is for learning from. Gives whether that changes it."""
        return False

    cdef void end_review(self) noexcept nogil:
        pass

    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1:
        """After `itemise`: append (name, log odds) for what is no feature, and give its part of the prior."""
        return 0

    cdef int forget_rows(self) except -1:
        """Drop the whole rows that it keeps, and give how many there were."""
        return 0

    cdef int forget_entity(self, str field, str value) except -1:
        return 0
