# The largest and the worst keys, kept up as they change, so that listing them reads no others.

cdef enum:
    CANDIDATES = 200  # far more than are listed, as the worst may get better
    LEAST_LABELS = 20  # to count among the worst


@cython.final
cdef class Ranking:
    """The reports of the keys with the highest values."""

    cdef dict entries  # {key: [value, report]}
    cdef double floor

    def __init__(self, stored):
        self.entries = {report["key"]: [value, report] for value, report in stored}
        self.trim()

    cdef int offer(self, Key key, double value) except -1:
        if value > self.floor or key.name in self.entries:
            self.entries[key.name] = [value, key.report()]
        return self.trim() if len(self.entries) > 2 * CANDIDATES else 0

    cdef int trim(self) except -1:
        best = heapq.nsmallest(CANDIDATES, self.entries.values(), key=rank_of)
        self.entries = {entry[1]["key"]: entry for entry in best}
        self.floor = best[CANDIDATES - 1][0] if len(best) == CANDIDATES else -INFINITY
        return 0

    cdef list export(self):
        self.trim()
        return list(self.entries.values())


def rank_of(entry):
    return -entry[0], entry[1]["key"]
