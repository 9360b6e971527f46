# One key while it is in memory, and how well its records have been predicted.

cdef double RECENT_LABELS = 100
cdef double LEAST_PROBABILITY = 1e-6  # for log loss


cdef struct Tally:  # the start of a key's stored value
    int64_t events
    double weight, right, loss  # of the labels that had a prediction
    double recent_weight, recent_right


@cython.no_gc
cdef class Key:
    cdef str name
    cdef Tally tally
    cdef Py_ssize_t charged  # the bytes that the cache counts for it; 0 if it is not in there
    cdef bint dirty          # it differs from what is stored
    cdef bint used           # since the cache last considered letting it go

    cdef Py_ssize_t size(self) except -1:
        raise NotImplementedError

    cdef int encode(self, string& out) except -1:
        raise NotImplementedError

    cdef void measure(self, Outcome outcome, double sign) noexcept:
        cdef Tally* tally = &self.tally
        cdef double w = sign * outcome.w, right = w * (outcome.label == outcome.prediction)
        tally.weight, tally.right = tally.weight + w, tally.right + right
        tally.loss -= w * log(max(outcome.given, LEAST_PROBABILITY))
        if sign > 0:
            tally.recent_weight = tally.recent_weight * (1 - 1 / RECENT_LABELS) + w
            tally.recent_right = tally.recent_right * (1 - 1 / RECENT_LABELS) + right

    cdef dict report(self):
        cdef Tally* tally = &self.tally
        cdef bint measured = tally.weight > 0
        return {
            "key": self.name,
            "events_learned": tally.events,
            "weight": tally.weight,
            "accuracy": tally.right / tally.weight if measured else None,
            "recent_accuracy": tally.recent_right / tally.recent_weight if measured else None,
            "log_loss": tally.loss / tally.weight if measured else None,
        }
