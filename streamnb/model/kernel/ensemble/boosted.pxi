# Boosted trees over the members' bins and categories, as a correction to the prior. They are kept
# fresh from the latest rows. A class that outnumbers the rest is sampled, its misjudged rows more
# than its easy ones, and weighted back: so a rare class's rows stay for longer.

cdef enum:
    TREE_MEMBERS = 255
    ROWS_TO_RESUME = 2048  # after the rows are dropped, the trees wait for this many
    UNSAMPLED_ROWS = 1024  # until there are this many, all are kept

cdef double OUTNUMBERING = 4     # rows that a common class keeps for each row of the others
cdef double ERROR_CHANCE = 2     # of keeping a row besides, for each unit of probability that it missed
cdef double LEAST_CHANCE = 0.005
cdef double WORK = 30000         # for each row kept, roughly in nanoseconds
cdef double EARLY_WORK = 100     # while there are few rows, for each of them


@cython.final
cdef class Boosted(Coded):
    cdef Forest forest
    cdef Rows rows
    cdef Refit refit
    cdef Table class_weights
    cdef Py_ssize_t awaited  # rows, before the trees are refitted
    cdef double chance       # of keeping the event that is about to be learned
    cdef uint64_t seed
    cdef float[::1] margins  # scratch
    cdef double[::1] parts

    def __init__(self, Context context):
        Coded.__init__(self, context, TREE_MEMBERS, TREE_CODES)
        self.forest, self.class_weights = Forest(context), Table(context, 1)
        self.rows = Rows(context, 0)
        self.refit = Refit(self.forest, self.rows, self.members)
        self.arrange([])

    cdef bint make_room(self, Feature feature) except -1:
        self.rows.add_member()
        return Coded.make_room(self, feature)

    cdef int arrange(self, keep) except -1:
        self.margins = np.zeros(self.context.width, np.float32)
        self.parts = np.zeros((self.most + 1) * self.context.width)
        self.class_weights.arrange(keep)
        self.forest.arrange(keep)
        self.rows.arrange(keep)
        return self.refit.arrange(keep)

    cdef int forget_rows(self) except -1:
        """Give how many there were."""
        cdef Py_ssize_t size = self.rows.size
        self.awaited = max(self.awaited, min(size, ROWS_TO_RESUME))
        self.rows = Rows(self.context, len(self.members))
        self.refit = Refit(self.forest, self.rows, self.members)
        return size

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t c
        if self.size:
            self.encode()
            self.forest.score(&self.codes[0], 1, -1, &self.margins[0])
            for c in range(self.context.classes):
                scores.logs[c] += self.margins[c]
        return 0

    cdef int itemise(self, Terms terms) except -1:
        cdef Py_ssize_t last = len(self.members) * self.context.classes
        if not self.size:
            return 0
        self.encode()
        fill(&self.parts[0], last + self.context.classes, 0)
        self.forest.attribute(&self.codes[0], &self.parts[0], &self.parts[last])
        return self.share_out(terms, &self.parts[0])

    cdef int review(self, const double* errors, Py_ssize_t c, double w, double share) except -1:
        cdef double even = OUTNUMBERING * (1 - share) / max(share, 1e-9)
        self.chance = min(1.0, max(LEAST_CHANCE, even - ERROR_CHANCE * errors[c] / w))
        return 0

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        cdef double chance = self.chance if self.was_reviewed() and self.rows.size >= UNSAMPLED_ROWS else 1
        self.class_weights.add(0, c, w)
        if self.size and uniform(&self.seed) < chance:
            self.encode()
            self.refit.rescore(self.rows.add(&self.codes[0], c, w * self.context.clock.worth / chance))
            if self.rows.size >= self.awaited:
                self.refit.work(min(WORK, EARLY_WORK * self.rows.size), &self.class_weights.cells[0, 0])
        return self.settle()

    cdef void split(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept:
        """Which half a kept row was in is not known. A guess by its class would leak its label."""
        cdef double share = total_of(shares, self.context.classes) / self.context.classes
        cdef unsigned char* codes = &self.rows.codes[member, 0]
        cdef Py_ssize_t row
        self.forest.copy_code(member, source, target)
        for row in range(self.rows.size):
            if codes[row] == source and uniform(&self.seed) < share:
                codes[row] = target

    cdef void join(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept:
        cdef unsigned char* codes = &self.rows.codes[member, 0]
        cdef Py_ssize_t row
        for row in range(self.rows.size):
            if codes[row] == source:
                codes[row] = target
                self.refit.rescore(row)

    cdef dict export(self):
        return Dependence.export(self) | {
            "forest": self.forest.export(), "rows": self.rows.export(), "refit": self.refit.export(),
            "class_weights": self.class_weights.export(), "awaited": self.awaited, "seed": self.seed,
        }

    cdef int restore(self, dict state, dict features) except -1:
        Dependence.restore(self, state, features)
        self.awaited, self.seed = state["awaited"], state["seed"]
        self.class_weights.restore(state["class_weights"])
        self.forest.restore(state["forest"])
        self.rows.restore(state["rows"])
        return self.refit.restore(state["refit"])
