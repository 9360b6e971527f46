"""Boosted trees: the forest, the rows that it learns from, and its refitting."""

cimport cython
from libc.math cimport log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport CountTable, Scores
from streamnb.model.core._vectors cimport (
    Out, add_scaled, dot, exps_by_series, fill, lengthened, rearranged, total_of, uniform, vectorised,
)
from streamnb.model.dependence._dependence cimport CodedDependence, Dependence
from streamnb.model.likelihoods._bins cimport LearnedBins
from streamnb.model.likelihoods._feature cimport Feature, Terms

import numpy as np


# The log loss of many rows at once. A row of margins, and of a node's values or sums, is `width` long.


cdef inline void add_floats(
    float* sums, const float* values, Py_ssize_t size, float sign
) noexcept:
    cdef Py_ssize_t c
    if size == 2:  # the commonest, for which a loop costs more than its work
        sums[0], sums[1] = sums[0] + sign * values[0], sums[1] + sign * values[1]
    else:
        for c in range(size):
            sums[c] += sign * values[c]


cdef vectorised add_leaves(
    float* margins, Py_ssize_t size, Py_ssize_t width, const float* values,
    const unsigned char* leaves, float sign,
) noexcept:
    cdef Py_ssize_t i
    for i in range(size):
        add_floats(margins + i * width, values + leaves[i] * width, width, sign)


cdef vectorised posteriors_of(
    Out out, const int* rows, Py_ssize_t size, const float* margins, Py_ssize_t width,
    const double* priors, Py_ssize_t classes,
) noexcept:
    """Steps are bounded, so margins are too, and no exponential leaves the range."""
    cdef Py_ssize_t i, c
    cdef double share
    if classes == 2:
        for i in range(size):
            out[i] = priors[1] - priors[0] + margins[rows[i] * width + 1] - margins[rows[i] * width]
        exps_by_series(out, size)
        for i in range(size - 1, -1, -1):
            share = 1 / (1 + out[i])
            out[2 * i], out[2 * i + 1] = share, 1 - share
        return
    for i in range(size):
        for c in range(classes):
            out[i * classes + c] = priors[c] + margins[rows[i] * width + c]
    exps_by_series(out, size * classes)
    for i in range(size):
        share = 1 / total_of(out + i * classes, classes)
        for c in range(classes):
            out[i * classes + c] *= share


cdef vectorised add_gradients(
    Out sums, Py_ssize_t width, const unsigned char* leaves, Py_ssize_t size,
    const double* posteriors, Py_ssize_t classes, const short* labels, const float* weights,
) noexcept:
    """Each leaf has a row of gradients, and then one of curvatures."""
    cdef Py_ssize_t i, c, start
    cdef double p
    for i in range(size):
        start = 2 * width * leaves[i]
        for c in range(classes):
            p = posteriors[i * classes + c]
            sums[start + c] += weights[i] * p
            sums[start + width + c] += weights[i] * p * (1 - p)
        sums[start + labels[i]] -= weights[i]


# Complete binary trees over codes. The root is node 1, and node n has the children 2n and 2n + 1.
# A node sends right the codes in its mask; with an empty mask it is in effect a leaf. Every node has
# a score for each class, so that a path can be explained step by step.

cdef enum:
    TREES = 100
    DRAFT = TREES  # the tree that is being grown
    DEPTH = 7
    LEAVES = 1 << DEPTH
    TREE_CODES = 64


@cython.final
cdef class Forest:
    def __init__(self, ModelContext context):
        self.context = context
        self.asked = np.zeros((TREES + 1, LEAVES), np.uint8)
        self.masks = np.zeros((TREES + 1, LEAVES), np.uint64)
        self.values = np.zeros((TREES + 1, 2 * LEAVES, 0), np.float32)

    cdef inline Py_ssize_t leaf(
        self, Py_ssize_t tree, const unsigned char* codes, Py_ssize_t stride
    ) noexcept:
        cdef const unsigned char* asked = &self.asked[tree, 0]
        cdef const uint64_t* masks = &self.masks[tree, 0]
        cdef Py_ssize_t _, node = 1
        for _ in range(DEPTH):
            node = 2 * node + (masks[node] >> codes[asked[node] * stride] & 1)
        return node

    cdef void leaves(
        self, Py_ssize_t tree, const unsigned char* codes, Py_ssize_t stride, Py_ssize_t rows,
        unsigned char* nodes,
    ) noexcept:
        """Of consecutive rows. Level by level, as each step of one path waits for the last."""
        cdef const unsigned char* asked = &self.asked[tree, 0]
        cdef const uint64_t* masks = &self.masks[tree, 0]
        cdef Py_ssize_t _, i, node
        memset(nodes, 1, rows)
        for _ in range(DEPTH):
            for i in range(rows):
                node = nodes[i]
                nodes[i] = 2 * node + (masks[node] >> codes[asked[node] * stride + i] & 1)

    cdef void score(
        self, const unsigned char* codes, Py_ssize_t stride, Py_ssize_t without, float* sums
    ) noexcept:
        cdef Py_ssize_t _, tree, node, classes = self.context.classes
        cdef const unsigned char* asked = &self.asked[0, 0]
        cdef const uint64_t* masks = &self.masks[0, 0]
        cdef unsigned char[TREES] nodes
        memset(nodes, 1, TREES)
        for _ in range(DEPTH):
            for tree in range(TREES):
                node = tree * LEAVES + nodes[tree]
                nodes[tree] = 2 * nodes[tree] + (masks[node] >> codes[asked[node] * stride] & 1)
        memset(sums, 0, classes * sizeof(float))
        for tree in range(TREES):
            if tree != without:
                add_floats(sums, &self.values[tree, nodes[tree], 0], classes, 1)

    cdef void attribute(self, const unsigned char* codes, double* parts, double* rest) noexcept:
        """Give each step's change of score to the member asked, and the roots' scores to `rest`."""
        cdef Py_ssize_t tree, c, node, classes = self.context.classes
        cdef double* part
        for tree in range(TREES):
            node = self.leaf(tree, codes, 1)
            while node > 1:
                part = parts + self.asked[tree, node // 2] * classes
                for c in range(classes):
                    part[c] += <double>self.values[tree, node, c] - self.values[tree, node // 2, c]
                node //= 2
            for c in range(classes):
                rest[c] += self.values[tree, 1, c]

    cdef void copy_code(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target) noexcept:
        """Send a new code wherever an old one goes."""
        cdef const unsigned char* asked = &self.asked[0, 0]
        cdef uint64_t* masks = &self.masks[0, 0]
        cdef Py_ssize_t i
        for i in range((TREES + 1) * LEAVES):
            if asked[i] == member:
                masks[i] = masks[i] & ~(1ULL << target) | (masks[i] >> source & 1) << target

    cdef void adopt_draft(self, Py_ssize_t tree) noexcept:
        memcpy(&self.asked[tree, 0], &self.asked[DRAFT, 0], LEAVES)
        memcpy(&self.masks[tree, 0], &self.masks[DRAFT, 0], LEAVES * sizeof(uint64_t))
        memcpy(
            &self.values[tree, 0, 0], &self.values[DRAFT, 0, 0],
            2 * LEAVES * self.values.shape[2] * sizeof(float),
        )

    cdef int arrange(self, keep) except -1:
        self.values = rearranged(self.values, keep, self.context.width)
        return 0

    cdef dict export(self):
        values = np.asarray(self.values)[..., :self.context.classes].copy()
        return {"asked": np.array(self.asked), "masks": np.array(self.masks), "values": values}

    cdef int restore(self, dict state) except -1:
        self.asked, self.masks = np.array(state["asked"]), np.array(state["masks"])
        self.values = rearranged(state["values"], range(self.context.classes), self.context.width)
        return 0


# The latest rows that the trees learn from, in a ring. A row is its codes, never its values.

cdef enum:
    KEPT_ROWS = 1 << 15
    FIRST_ROWS = 256  # allocated at the start
    UNSEEN_OFFSET = -10


@cython.final
cdef class RowBuffer:
    def __init__(self, ModelContext context, Py_ssize_t members, bint with_offsets):
        self.context = context
        self.codes = np.zeros((members, FIRST_ROWS), np.uint8)
        self.labels, self.weights = np.zeros(FIRST_ROWS, np.int16), np.zeros(FIRST_ROWS, np.float32)
        self.margins = np.zeros((FIRST_ROWS, context.width), np.float32)
        self.offsets = np.array(self.margins) if with_offsets else None

    cdef inline Py_ssize_t stride(self) noexcept:
        return self.codes.shape[1]

    cdef int allocate(self, Py_ssize_t rows) except -1:
        self.codes = rearranged(self.codes, range(self.size), rows)
        self.labels, self.weights = lengthened(self.labels, rows), lengthened(self.weights, rows)
        self.margins = lengthened(self.margins, rows)
        if self.offsets is not None:
            self.offsets = lengthened(self.offsets, rows)
        return 0

    cdef int add_member(self) except -1:
        """Earlier rows have a gap for it."""
        self.codes = lengthened(self.codes, self.codes.shape[0] + 1)
        self.codes[self.codes.shape[0] - 1, :] = TREE_CODES - 1
        return 0

    cdef Py_ssize_t add(self, const unsigned char* codes, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t member, row = self.added % KEPT_ROWS
        if row == self.stride():
            self.allocate(min(2 * row, KEPT_ROWS))
        for member in range(self.codes.shape[0]):
            self.codes[member, row] = codes[member]
        if self.offsets is not None:
            for member in range(self.context.width):
                self.offsets[row, member] = self.margins[row, member] = UNSEEN_OFFSET
        self.labels[row], self.weights[row] = c, min(w, 1e12)  # so that sums fit a float
        self.added, self.size = self.added + 1, max(self.size, row + 1)
        return row

    cdef void lighten(self, const unsigned char* codes, Py_ssize_t c, double w) noexcept:
        """Take weight from the latest row of this class with these codes, but for a few whose bins have moved."""
        cdef Py_ssize_t age, row, member, unlike, members = self.codes.shape[0]
        for age in range(self.size):
            row = (self.added - 1 - age) % KEPT_ROWS
            if self.labels[row] == c and self.weights[row] > 0:
                member = unlike = 0
                while member < members and unlike <= members // 8:
                    unlike, member = unlike + (self.codes[member, row] != codes[member]), member + 1
                if unlike <= members // 8:
                    self.weights[row] = max(0, self.weights[row] - w)
                    return

    cdef int arrange(self, keep) except -1:
        """A class that comes later was all but ruled out for the rows so far. One that goes leaves weightless rows."""
        if len(keep) < self.context.classes:
            moved = np.full(self.context.classes, -1, np.int16)
            moved[keep] = np.arange(len(keep))
            labels = moved[np.asarray(self.labels)]
            self.labels, self.weights = np.maximum(labels, 0), self.weights * (labels >= 0)
        self.margins = rearranged(self.margins, keep, self.context.width)
        if self.offsets is not None:
            self.offsets = rearranged(self.offsets, keep, self.context.width)
            self.offsets[:, len(keep):] = UNSEEN_OFFSET
            self.margins[:, len(keep):] = UNSEEN_OFFSET
        return 0

    cdef dict export(self):
        offsets = {} if self.offsets is None else {"offsets": np.array(self.offsets[:self.size, :self.context.classes])}
        return offsets | {
            "codes": np.asarray(self.codes)[:, :self.size].copy(),
            "labels": np.array(self.labels)[:self.size],
            "weights": np.array(self.weights)[:self.size],
            "margins": np.asarray(self.margins)[:self.size, :self.context.classes].copy(),
            "added": self.added,
        }

    cdef int restore(self, dict state) except -1:
        self.codes, self.labels = np.array(state["codes"]), np.array(state["labels"])
        self.weights, self.size = np.array(state["weights"]), len(state["weights"])
        self.margins, self.added = np.array(state["margins"]), state["added"]
        self.offsets = np.array(state["offsets"]) if "offsets" in state else None
        self.arrange(range(self.context.classes))
        return self.allocate(max(FIRST_ROWS, self.size))


# The best way to split a node's rows by one member's codes.

cdef double SPLIT_DAMPING = 1     # curvature that is added to each side
cdef double CATEGORY_DAMPING = 5  # and to each category, when they are ranked

cdef struct GradientSum:
    # Up to three gradients stand for those of all classes: each is a sum with random signs.
    float[3] gradients
    float curvature


cdef inline void add_sketch(GradientSum* total, const GradientSum* part) noexcept:
    cdef GradientSum a = total[0], b = part[0]
    total.gradients[0] = a.gradients[0] + b.gradients[0]
    total.gradients[1] = a.gradients[1] + b.gradients[1]
    total.gradients[2] = a.gradients[2] + b.gradients[2]
    total.curvature = a.curvature + b.curvature


cdef inline double promise(const GradientSum* whole, const GradientSum* less) noexcept:
    """How much the loss would fall with one more score for the rows of `whole` not in `less`."""
    cdef float a = whole.gradients[0] - less.gradients[0], b = whole.gradients[1] - less.gradients[1]
    cdef float c = whole.gradients[2] - less.gradients[2]
    cdef double curvature = max(0, whole.curvature - less.curvature)
    return (<double>a * a + <double>b * b + <double>c * c) / (curvature + SPLIT_DAMPING)


cdef Py_ssize_t rank_codes(Feature member, const GradientSum* sums, unsigned char* order) noexcept:
    """Bins from left to right, or categories by their mean gradient. Gives how many there are."""
    cdef Py_ssize_t i, code, size = 0
    cdef double[TREE_CODES] means
    cdef double mean
    if type(member) is LearnedBins:
        memcpy(order, (<LearnedBins>member).order, (<LearnedBins>member).values)
        return (<LearnedBins>member).values
    for code in range(TREE_CODES - 1):
        if sums[code].curvature > 0 or member.numeric:
            mean = sums[code].gradients[0] / (sums[code].curvature + CATEGORY_DAMPING)
            means[code] = 0 if member.numeric else mean
            i, size = size, size + 1
            while i and means[order[i - 1]] > means[code]:
                order[i], i = order[i - 1], i - 1
            order[i] = code
    return size


cdef double best_split(Feature member, const GradientSum* sums, uint64_t* mask) noexcept:
    """Give the gain, and write the codes that go right. `sums` is by code. Gaps go either way."""
    cdef unsigned char[TREE_CODES] order
    cdef Py_ssize_t i, side, gap = TREE_CODES - 1, size = rank_codes(member, sums, order)
    cdef GradientSum nothing, whole = sums[gap], right
    cdef uint64_t chosen
    cdef double gain, best = 0
    memset(&nothing, 0, sizeof(GradientSum))
    for i in range(size):
        add_sketch(&whole, &sums[order[i]])
    cdef double unsplit = promise(&whole, &nothing)
    for side in range(1 + (sums[gap].curvature > 0)):
        right, chosen = sums[gap] if side else nothing, <uint64_t>side << gap
        for i in range(size - 1, -1, -1):
            chosen |= 1ULL << order[i]
            if sums[order[i]].curvature > 0:
                add_sketch(&right, &sums[order[i]])
                gain = promise(&right, &nothing) + promise(&whole, &right) - unsplit
                if gain > best:
                    best, mask[0] = gain, chosen
    return best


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


@cython.final
cdef class TreeRefitter:
    def __init__(self, Forest forest, RowBuffer rows, list members):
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
        if self.rows.offsets is not None:
            add_floats(&self.rows.margins[row, 0], &self.rows.offsets[row, 0], self.context.classes, 1)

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
        cdef GradientSum* sketches = <GradientSum*>&self.sketches[0, 0] + self.spans[1, 1]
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
        cdef GradientSum[TREE_CODES] sums
        cdef const GradientSum* sketches = <GradientSum*>&self.sketches[first, 0]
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
        cdef GradientSum* sketches = <GradientSum*>&self.sketches[0, 0]
        cdef int* picks = &self.picks[0]
        cdef const unsigned char* codes = &self.rows.codes[self.forest.asked[DRAFT, node], 0]
        cdef uint64_t goes_left = ~self.forest.masks[DRAFT, node]
        cdef Py_ssize_t i, row, middle = first
        cdef GradientSum sketch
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
cdef class BoostedTrees(Head):
    def __init__(self, ModelContext context, bint with_offsets=False):
        CodedDependence.__init__(self, context, TREE_MEMBERS, TREE_CODES)
        self.forest, self.class_weights = Forest(context), CountTable(context, 1)
        self.rows = RowBuffer(context, 0, with_offsets)
        self.refit = TreeRefitter(self.forest, self.rows, self.members)
        self.arrange([])

    cdef bint make_room(self, Feature feature) except -1:
        self.rows.add_member()
        return CodedDependence.make_room(self, feature)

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
        self.rows = RowBuffer(self.context, len(self.members), self.rows.offsets is not None)
        self.refit = TreeRefitter(self.forest, self.rows, self.members)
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
        if w > 0:
            self.weigh_up(errors[c] / w, share, 1)
        return 0

    cdef void weigh_up(self, double error, double share, double reviewed) noexcept:
        """Set the chance of keeping an event, of which a share is `reviewed` at all."""
        cdef double even = OUTNUMBERING * (1 - share) / max(share, 1e-9)
        self.chance = min(1.0, max(LEAST_CHANCE, even - ERROR_CHANCE * error) / reviewed)

    cdef int offer(self, Py_ssize_t c, double w, const double* class_weights) except -1:
        """Keep the event that is encoded, by chance. Where rows have offsets, its own are in `margins`."""
        cdef double chance = self.chance if self.rows.size >= UNSAMPLED_ROWS else 1
        if uniform(&self.seed) >= chance:
            return 0
        cdef Py_ssize_t row = self.rows.add(&self.codes[0], c, w / chance)
        if self.rows.offsets is not None:
            memcpy(&self.rows.offsets[row, 0], &self.margins[0], self.context.classes * sizeof(float))
        self.refit.rescore(row)
        if self.rows.size >= self.awaited:
            self.refit.work(min(WORK, EARLY_WORK * self.rows.size), class_weights)
        return 0

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        if not self.was_reviewed():
            self.chance = 1
        self.class_weights.add(0, c, w)
        if self.size:
            self.encode()
            self.offer(c, w * self.context.clock.worth, &self.class_weights.cells[0, 0])
        return self.settle()

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        self.class_weights.remove(0, c, w)
        if self.size:
            self.encode()
            self.rows.lighten(&self.codes[0], c, w * self.context.clock.worth)
        return 0

    cdef void split(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept with gil:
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
    ) noexcept with gil:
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
