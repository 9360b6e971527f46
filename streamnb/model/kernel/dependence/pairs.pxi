# Counts for each pair of cells of two features: what TAN, AODE and known arcs are estimated from.
#
# A member has a slot for each of its cells, and a last one that stands for any of them. Each
# member's pairs with earlier members follow theirs, so that members can be added at the end.
#
# While a member has been in every event, the counts with its last slot would only repeat the other
# feature's own. They are left out until then, which saves two thirds of the memory traffic.

cdef enum:
    PAIRED_VALUES = 32  # of a category; later ones are scored naively

cdef double PAIR_SHRINKAGE = 6  # pseudo-counts that pull P(child | parent) to the naive estimate


cdef vectorised shrunk_reciprocals(
    Out out, Py_ssize_t classes, const double* whole, double worth, double shrinkage
) noexcept:
    cdef Py_ssize_t c
    for c in range(classes):
        out[c] = 1 / (whole[c] * worth + shrinkage)


cdef vectorised times_shrunk_share(
    Out product, Py_ssize_t classes, const double* part, double worth,
    const double* naive, double shrinkage, const double* reciprocals,
) noexcept:
    cdef Py_ssize_t c
    for c in range(classes):
        product[c] *= (part[c] * worth + shrinkage * naive[c]) * reciprocals[c]


cdef class Pairs(Dependence):
    cdef Table counts
    cdef Py_ssize_t[::1] slots   # by member
    cdef Py_ssize_t[::1] before  # the slots of all earlier members
    cdef Py_ssize_t[::1] starts  # the member's first row
    cdef uint64_t gapless  # a bit for each member that every event has had
    # For the event held, by member: its slot (or -1), its naive likelihoods, and the denominators
    # for its gapless children. The last row of those is scratch for the other children.
    cdef Py_ssize_t[::1] slot
    cdef unsigned char[::1] evident
    cdef double[:, ::1] naive, reciprocals
    cdef double shrinkage

    def __init__(self, Context context):
        Dependence.__init__(self, context)
        self.counts = Table(context, 0)
        self.slots, self.before, self.starts, self.slot = np.zeros((4, MAX_DEPENDENT + 1), np.intp)
        self.evident = np.zeros(MAX_DEPENDENT, np.uint8)
        self.gapless = <uint64_t>-1
        self.arrange([])

    cdef bint wants(self, Feature feature) except -1:
        return isinstance(feature, Counted)

    cdef bint make_room(self, Feature feature) except -1:
        cdef Py_ssize_t new = len(self.members)
        cdef Py_ssize_t cells = PAIRED_VALUES
        if feature.kind == "histogram":
            cells = min(cells, (<Counted>feature).counts.rows)
        cdef Py_ssize_t rows = self.starts[new] + self.before[new] * (cells + 1)
        if rows * self.context.width > MAX_PAIR_COUNTS:
            return False
        self.slots[new], self.starts[new + 1] = cells + 1, rows
        self.before[new + 1] = self.before[new] + cells + 1
        self.counts.extend(rows)
        if type(feature) is LearnedBins:
            (<LearnedBins>feature).follower = self
        return True

    cdef int arrange(self, keep) except -1:
        """More classes leave room for fewer members."""
        while self.starts[len(self.members)] * self.context.width > MAX_PAIR_COUNTS:
            feature = self.members.pop()
            self.gapless &= (1ULL << len(self.members)) - 1
            if type(feature) is LearnedBins:
                (<LearnedBins>feature).follower = None
            self.turn_away(feature)
        self.counts.truncate(self.starts[len(self.members)])
        self.naive, self.reciprocals = np.zeros((2, MAX_DEPENDENT + 1, self.context.width))
        return self.counts.arrange(keep)

    cdef inline Py_ssize_t row(
        self, Py_ssize_t one, Py_ssize_t its_slot, Py_ssize_t other, Py_ssize_t slot
    ) noexcept:
        if one > other:
            one, its_slot, other, slot = other, slot, one, its_slot
        return self.starts[other] + (self.before[one] + its_slot) * self.slots[other] + slot

    cdef inline Py_ssize_t any_slot(self, Py_ssize_t member) noexcept:
        return self.slots[member] - 1

    cdef inline bint is_gapless(self, Py_ssize_t member) noexcept:
        return self.gapless >> member & 1

    cdef void find_slots(self) noexcept:
        cdef Py_ssize_t i, member, cell
        for member in range(len(self.members)):
            self.slot[member] = -1
        for i in range(self.size):
            member = self.held[i]
            cell = (<Counted>self.members[member]).cell
            self.slot[member] = cell if cell < self.any_slot(member) else -1

    cdef void prepare(self) noexcept:
        """Before scoring."""
        cdef Py_ssize_t i, member
        cdef Counted feature
        self.find_slots()
        self.shrinkage = PAIR_SHRINKAGE * fmin(1, self.context.smoothing(1)) + 1e-100
        for i in range(self.size):
            member = self.held[i]
            feature = <Counted>self.members[member]
            self.evident[member] = feature.likelihoods(&self.naive[member, 0])
            if self.evident[member]:
                self.invert(member, feature.counts, feature.cell)
            else:
                self.slot[member] = -1

    cdef inline void invert(self, Py_ssize_t into, Table table, Py_ssize_t row) noexcept:
        shrunk_reciprocals(
            &self.reciprocals[into, 0], self.context.classes,
            &table.cells[row, 0], table.worth(row), self.shrinkage,
        )

    cdef inline void times_conditional(
        self, double* product, Py_ssize_t child, Py_ssize_t parent
    ) noexcept:
        """Multiply each class's entry by P(child | parent, class)."""
        cdef Py_ssize_t c, both, given = parent
        if parent < 0 or self.slot[parent] < 0 or self.slot[child] < 0:
            for c in range(self.context.classes):
                product[c] *= self.naive[child, c]
            return
        both = self.row(parent, self.slot[parent], child, self.slot[child])
        if not self.is_gapless(child):
            given = MAX_DEPENDENT
            self.invert(
                given, self.counts, self.row(parent, self.slot[parent], child, self.any_slot(child))
            )
        times_shrunk_share(
            product, self.context.classes, &self.counts.cells[both, 0], self.counts.worth(both),
            &self.naive[child, 0], self.shrinkage, &self.reciprocals[given, 0],
        )

    cdef inline void count(self, Py_ssize_t one, Py_ssize_t other, Py_ssize_t c, double w) noexcept:
        cdef Py_ssize_t a = self.slot[one], b = self.slot[other]
        if a >= 0 and b >= 0:
            self.counts.add(self.row(one, a, other, b), c, w)
        if a >= 0 and not self.is_gapless(other):
            self.counts.add(self.row(one, a, other, self.any_slot(other)), c, w)
        if b >= 0 and not self.is_gapless(one):
            self.counts.add(self.row(one, self.any_slot(one), other, b), c, w)

    cdef void expect(self) noexcept:
        cdef Py_ssize_t member
        for member in range(len(self.members)):
            if self.places[member] < 0 and self.is_gapless(member):
                self.open_gap(member)
        if len(self.members) < MAX_DEPENDENT:  # those that come later have missed this event
            self.gapless &= (1ULL << len(self.members)) - 1

    cdef void open_gap(self, Py_ssize_t member) noexcept:
        cdef Py_ssize_t other, slot
        cdef Table own
        self.gapless ^= 1ULL << member
        for other in range(len(self.members)):
            own = (<Counted>self.members[other]).counts
            for slot in range(min(own.rows, self.any_slot(other)) if other != member else 0):
                self.counts.copy_row(self.row(other, slot, member, self.any_slot(member)), own, slot)

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t i, j
        self.find_slots()
        for j in range(self.size):
            for i in range(j):
                self.count(self.held[i], self.held[j], c, w)
        return self.settle()

    cdef void split(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept:
        cdef Py_ssize_t other, slot
        for other in range(len(self.members)):
            for slot in range(self.slots[other] if other != member else 0):
                self.counts.move(
                    self.row(member, source, other, slot), self.row(member, target, other, slot), shares
                )

    cdef void join(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept:
        self.split(member, source, target, shares)

    cdef dict export(self):
        return Dependence.export(self) | {"counts": self.counts.export(), "gapless": self.gapless}

    cdef int restore(self, dict state, dict features) except -1:
        Dependence.restore(self, state, features)
        self.counts.restore(state["counts"])
        self.gapless = state["gapless"]
        return self.counts.extend(self.starts[len(self.members)])
