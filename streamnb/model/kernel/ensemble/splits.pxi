# The best way to split a node's rows by one member's codes.

cdef double SPLIT_DAMPING = 1     # curvature that is added to each side
cdef double CATEGORY_DAMPING = 5  # and to each category, when they are ranked


cdef struct Sketch:
    # Up to three gradients stand for those of all classes: each is a sum with random signs.
    float[3] gradients
    float curvature


cdef inline void add_sketch(Sketch* total, const Sketch* part) noexcept:
    cdef Sketch a = total[0], b = part[0]
    total.gradients[0] = a.gradients[0] + b.gradients[0]
    total.gradients[1] = a.gradients[1] + b.gradients[1]
    total.gradients[2] = a.gradients[2] + b.gradients[2]
    total.curvature = a.curvature + b.curvature


cdef inline double promise(const Sketch* whole, const Sketch* less) noexcept:
    """How much the loss would fall with one more score for the rows of `whole` not in `less`."""
    cdef float a = whole.gradients[0] - less.gradients[0], b = whole.gradients[1] - less.gradients[1]
    cdef float c = whole.gradients[2] - less.gradients[2]
    cdef double curvature = max(0, whole.curvature - less.curvature)
    return (<double>a * a + <double>b * b + <double>c * c) / (curvature + SPLIT_DAMPING)


cdef Py_ssize_t rank_codes(Feature member, const Sketch* sums, unsigned char* order) noexcept:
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


cdef double best_split(Feature member, const Sketch* sums, uint64_t* mask) noexcept:
    """Give the gain, and write the codes that go right. `sums` is by code. Gaps go either way."""
    cdef unsigned char[TREE_CODES] order
    cdef Py_ssize_t i, side, gap = TREE_CODES - 1, size = rank_codes(member, sums, order)
    cdef Sketch nothing, whole = sums[gap], right
    cdef uint64_t chosen
    cdef double gain, best = 0
    memset(&nothing, 0, sizeof(Sketch))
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
