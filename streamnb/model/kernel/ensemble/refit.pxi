# Refits each tree in turn to what the others get wrong, in steps so small that every event can pay
# for a few. A step's cost is counted, never timed, so the same events give the same trees.

cdef enum:  # the stages of one refit
    WITHDRAW  # take the tree out of the rows' margins, and sample rows to grow on
    GROW      # try one member at one node
    WEIGH     # sum the gradients in each new leaf
    DEPOSIT   # put the new tree into the margins

cdef enum:
    STEP_ROWS = 128

cdef double ROW_SHARE = 0.5     # that a tree is grown on,
cdef double MOST_PICKS = 4096   # but no more than these
cdef double LEAST_PICKS = 8     # in a node that is split
cdef double MEMBER_SHARE = 0.5  # that a node tries, and one more
cdef double TREE_RATE = 0.1     # of its Newton step that a node takes
cdef double NODE_DAMPING = 1    # curvature that pulls a node's step toward its parent's
cdef double LONGEST_STEP = 4


cdef struct Progress:
    int64_t tree, stage
    int64_t cursor  # the next row or, while growing, the next member
    int64_t node
    int64_t credit  # roughly in nanoseconds
    double gain     # of the node's best split so far
    uint64_t seed


@cython.final
cdef class Refit:
    cdef Context context
    cdef Forest forest
    cdef Rows rows
    cdef list members
    cdef Progress at
    # The sample: each pick's row and sketch, in the order of the nodes, and each node's span of them.
    cdef int[::1] picks
    cdef float[:, ::1] sketches
    cdef int[:, ::1] spans
    cdef double[:, ::1] signs    # by sketched gradient, then by class
    cdef double[:, :, ::1] sums  # by node: gradients and curvatures, by class
    cdef double[::1] priors, posteriors  # scratch: by class, and for the rows of one step

    def __init__(self, Forest forest, Rows rows, list members):
        self.context, self.forest, self.rows, self.members = forest.context, forest, rows, members
        self.picks, self.sketches = np.zeros(0, np.intc), np.zeros((0, 4), np.float32)
        self.spans = np.zeros((2 * LEAVES, 2), np.intc)
        self.signs, self.sums = np.zeros((3, 0)), np.zeros((2 * LEAVES, 2, 0))
        self.arrange([])

    cdef int arrange(self, keep) except -1:
        self.signs = rearranged(self.signs, keep, self.context.width)
        self.sums = rearranged(self.sums, keep, self.context.width)
        self.priors, self.posteriors = np.zeros(self.context.width), np.zeros(STEP_ROWS * self.context.width)
        return 0

    cdef void rescore(self, Py_ssize_t row) noexcept:
        """Work out the margins of a row that is new, or has changed."""
        cdef bint out = True
        if self.at.stage == WITHDRAW or self.at.stage == DEPOSIT:
            out = (row < self.at.cursor) == (self.at.stage == WITHDRAW)
        self.forest.score(
            &self.rows.codes[0, row], self.rows.stride(), self.at.tree if out else -1,
            &self.rows.margins[row, 0],
        )

    cdef int work(self, double credit, const double* class_weights) except -1:
        cdef Py_ssize_t c
        cdef double total = max(1e-300, total_of(class_weights, self.context.classes))
        if self.picks.shape[0] < self.rows.size:
            self.picks = lengthened(self.picks, self.rows.stride())
            self.sketches = lengthened(self.sketches, self.rows.stride())
        for c in range(self.context.classes):
            self.priors[c] = log(max(1e-30, class_weights[c] / total))
        self.at.credit += <int64_t>credit
        while self.at.credit > 0:
            self.at.credit -= self.grow() if self.at.stage == GROW else self.sweep()
        return 0

    cdef int64_t sweep(self) noexcept:
        """Take some rows through the present stage, and give the cost."""
        cdef Py_ssize_t first = self.at.cursor, classes = self.context.classes
        cdef Py_ssize_t size = min(STEP_ROWS, self.rows.size - first), stage = self.at.stage
        cdef Py_ssize_t tree = DRAFT if stage == WEIGH else self.at.tree
        cdef unsigned char[STEP_ROWS] leaves
        cdef int64_t cost = 100 + size * (8 + classes // 4)
        if stage == WITHDRAW and first == 0:
            self.begin()
        self.forest.leaves(tree, &self.rows.codes[0, first], self.rows.stride(), size, leaves)
        if stage == WEIGH:
            self.weigh(first, size, leaves)
            cost += size * (5 + 2 * classes)
        else:
            add_leaves(
                &self.rows.margins[first, 0], size, self.context.width,
                &self.forest.values[tree, 0, 0], leaves, 1 if stage == DEPOSIT else -1,
            )
        if stage == WITHDRAW:
            cost += self.pick(first, size) * (10 + 3 * classes)
        self.at.cursor += size
        if self.at.cursor == self.rows.size:
            self.at.stage, self.at.cursor = (stage + 1) % (DEPOSIT + 1), 0
            if stage == WEIGH:
                self.finish()
                cost += 2000 + 4 * LEAVES * classes
            elif stage == DEPOSIT:
                self.at.tree = (self.at.tree + 1) % TREES
        return cost

    cdef void begin(self) noexcept:
        cdef Py_ssize_t j, c, classes = self.context.classes
        for j in range(3):
            for c in range(classes):
                if classes > 3:
                    self.signs[j, c] = 1 if uniform(&self.at.seed) < 0.5 else -1
                else:
                    self.signs[j, c] = j == c
        memset(&self.spans[0, 0], 0, 4 * LEAVES * sizeof(int))
        memset(&self.forest.masks[DRAFT, 0], 0, LEAVES * sizeof(uint64_t))
        fill(&self.sums[0, 0, 0], 4 * LEAVES * self.context.width, 0)
        self.at.node, self.at.gain = 1, 0

    cdef double* believe(self, const int* rows, Py_ssize_t size) noexcept:
        """The posteriors of some rows, by the other trees."""
        posteriors_of(
            &self.posteriors[0], rows, size, &self.rows.margins[0, 0], self.context.width,
            &self.priors[0], self.context.classes,
        )
        return &self.posteriors[0]

    cdef Py_ssize_t pick(self, Py_ssize_t first, Py_ssize_t size) noexcept:
        """Sample among consecutive rows, and give how many were taken."""
        cdef Py_ssize_t i, j, taken = 0, classes = self.context.classes
        cdef int[STEP_ROWS] rows
        cdef double w, chance = min(ROW_SHARE, MOST_PICKS / self.rows.size)
        cdef Sketch* sketches = <Sketch*>&self.sketches[0, 0] + self.spans[1, 1]
        for i in range(first, first + size):
            rows[taken] = i
            taken += uniform(&self.at.seed) < chance
        memcpy(&self.picks[0] + self.spans[1, 1], rows, taken * sizeof(int))
        self.spans[1, 1] += taken
        cdef double* posterior = self.believe(rows, taken)
        for i in range(taken):
            w = self.rows.weights[rows[i]]
            sketches[i].curvature = w * max(1e-9, 1 - dot(posterior, posterior, classes))
            posterior[self.rows.labels[rows[i]]] -= 1
            for j in range(3):
                sketches[i].gradients[j] = w * dot(posterior, &self.signs[j, 0], classes)
            posterior += classes
        return taken

    cdef int64_t grow(self) noexcept:
        """Try the next member at the node in hand, or else move on. Gives the cost."""
        cdef Py_ssize_t node = self.at.node, member = self.at.cursor, cost = 5
        cdef Py_ssize_t first = self.spans[node, 0], size = self.spans[node, 1] - first
        if size >= LEAST_PICKS and member < len(self.members):
            self.at.cursor += 1
            if uniform(&self.at.seed) < MEMBER_SHARE + 1.0 / len(self.members):
                self.consider(node, member, first, size)
                cost += 300 + size
            return cost
        if self.forest.masks[DRAFT, node]:
            self.divide(node, first, first + size)
            cost += 4 * size
        self.at.node, self.at.cursor, self.at.gain = node + 1, 0, 0
        if self.at.node == LEAVES:
            self.at.stage = WEIGH
        return cost

    cdef void consider(
        self, Py_ssize_t node, Py_ssize_t member, Py_ssize_t first, Py_ssize_t size
    ) noexcept:
        cdef Sketch[TREE_CODES] sums
        cdef const Sketch* sketches = <Sketch*>&self.sketches[first, 0]
        cdef const int* picks = &self.picks[first]
        cdef const unsigned char* codes = &self.rows.codes[member, 0]
        cdef Py_ssize_t i
        cdef uint64_t mask = 0
        memset(sums, 0, sizeof(sums))
        for i in range(size):
            add_sketch(&sums[codes[picks[i]]], &sketches[i])
        cdef double gain = best_split(<Feature>self.members[member], sums, &mask)
        if gain > self.at.gain:
            self.at.gain = gain
            self.forest.asked[DRAFT, node], self.forest.masks[DRAFT, node] = member, mask

    cdef void divide(self, Py_ssize_t node, Py_ssize_t first, Py_ssize_t end) noexcept:
        """Put the picks that go left before those that go right, without a branch."""
        cdef Sketch* sketches = <Sketch*>&self.sketches[0, 0]
        cdef int* picks = &self.picks[0]
        cdef const unsigned char* codes = &self.rows.codes[self.forest.asked[DRAFT, node], 0]
        cdef uint64_t goes_left = ~self.forest.masks[DRAFT, node]
        cdef Py_ssize_t i, row, middle = first
        cdef Sketch sketch
        for i in range(first, end):
            row, sketch = picks[i], sketches[i]
            picks[i], sketches[i] = picks[middle], sketches[middle]
            picks[middle], sketches[middle] = row, sketch
            middle += goes_left >> codes[row] & 1
        self.spans[2 * node, 0], self.spans[2 * node, 1] = first, middle
        self.spans[2 * node + 1, 0], self.spans[2 * node + 1, 1] = middle, end

    cdef void weigh(self, Py_ssize_t first, Py_ssize_t size, const unsigned char* leaves) noexcept:
        cdef Py_ssize_t i
        cdef int[STEP_ROWS] rows
        for i in range(size):
            rows[i] = first + i
        add_gradients(
            &self.sums[0, 0, 0], self.context.width, leaves, size, self.believe(rows, size),
            self.context.classes, &self.rows.labels[first], &self.rows.weights[first],
        )

    cdef void finish(self) noexcept:
        """Each node's score is a damped Newton step."""
        cdef Py_ssize_t node, c, classes = self.context.classes
        cdef double step, rate = TREE_RATE * (classes - 1) / classes
        cdef double damping = NODE_DAMPING / sqrt(max(1, classes - 1))
        for node in range(2 * LEAVES - 1, 1, -1):
            add_scaled(&self.sums[node // 2, 0, 0], &self.sums[node, 0, 0], 2 * self.context.width, 1)
        for node in range(1, 2 * LEAVES):
            for c in range(classes):  # the steps take the place of the gradients
                step = damping * self.sums[node // 2, 0, c] - self.sums[node, 0, c]
                if node > 1 and not self.forest.masks[DRAFT, node // 2]:
                    step = self.sums[node // 2, 0, c]
                else:
                    step = max(-LONGEST_STEP, min(step / (self.sums[node, 1, c] + damping), LONGEST_STEP))
                self.sums[node, 0, c], self.forest.values[DRAFT, node, c] = step, rate * step
        self.forest.adopt_draft(self.at.tree)

    cdef dict export(self):
        cdef Py_ssize_t picked = self.spans[1, 1], classes = self.context.classes
        return {
            "progress": self.at, "spans": np.array(self.spans),
            "picks": np.array(self.picks)[:picked], "sketches": np.array(self.sketches)[:picked],
            "signs": np.asarray(self.signs)[:, :classes].copy(),
            "sums": np.asarray(self.sums)[..., :classes].copy(),
        }

    cdef int restore(self, dict state) except -1:
        self.at, self.spans = state["progress"], np.array(state["spans"])
        self.picks, self.sketches = np.array(state["picks"]), np.array(state["sketches"])
        self.signs, self.sums = np.array(state["signs"]), np.array(state["sums"])
        return self.arrange(range(self.context.classes))
