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
    cdef Context context
    cdef unsigned char[:, ::1] asked  # by tree and node: the member
    cdef uint64_t[:, ::1] masks
    cdef float[:, :, ::1] values

    def __init__(self, Context context):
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
