# What has become of the records, and how many wait.

cdef enum:  # stages of an id
    FEATURES, LABEL, LEARNED, HELD, UNKNOWN

STAGES = ("features", "labels", "learned", "held")

cdef enum:
    RECORDS, SCORED, TAUGHT, WEIGHTLESS, REJECTED, SKIPPED, REPEATED, RELABELLED, DEFAULTED
    LATE, AHEAD, UNDATED, UNUSED, STALE, FLAGGED
    EXPIRED  # plus the stage
    COUNTS = EXPIRED + 3

COUNT_NAMES = (
    "records", "scored", "learned", "weightless", "rejected", "skipped", "repeated", "relabelled",
    "defaulted", "late", "ahead", "undated_labels", "skipped_labels", "before_snapshot", "flagged",
    *[f"expired_{stage}" for stage in STAGES[:HELD]],
)


@cython.final
cdef class Counts:
    cdef int64_t of[COUNTS]
    cdef int64_t waiting[UNKNOWN]
    cdef readonly object others  # a Counter, of what is counted outside the rule

    def __init__(self, counts=None, waiting=None):
        self.others = Counter(counts)
        self.of = [self.others.pop(name, 0) for name in COUNT_NAMES]
        self.waiting = [(waiting or {}).get(stage, 0) for stage in STAGES]

    def export(self):
        counts = Counter(dict(zip(COUNT_NAMES, list(self.of)))) + self.others
        return dict.fromkeys(("records", "scored", "learned", "skipped", "repeated"), 0) | counts

    def stages(self):
        """`held` is left out while there are none."""
        sizes = dict(zip(STAGES, list(self.waiting)))
        return {stage: size for stage, size in sizes.items() if size or stage != "held"}
