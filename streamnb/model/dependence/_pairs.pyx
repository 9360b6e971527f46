"""Counts for each pair of cells of two features: what TAN, AODE and known arcs are estimated from.

A member has a slot for each of its cells, and a last one that stands for any of them. Each
member's pairs with earlier members follow theirs, so that members can be added at the end. Slots are
added as cells come into use, so a model that has seen little is small.

While a member has been in every event, the counts with its last slot would only repeat the other
feature's own. They are left out until then, which saves two thirds of the memory traffic.
"""

cimport cython
from libc.math cimport INFINITY, exp, floor, fmax, fmin, log
from libc.stdint cimport uint64_t

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport CountTable, Scores
from streamnb.model.core._vectors cimport (
    SHORT_ROW, Out, add_scaled, fill, highest, largest, prefetch, take_logs, total_of, vectorised,
)
from streamnb.model.dependence._dependence cimport MAX_DEPENDENT, Dependence
from streamnb.model.likelihoods._bins cimport LearnedBins
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature, Terms

import numpy as np

from streamnb.model.limits import MAX_PAIR_COUNTS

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


cdef class PairCounts(Dependence):
    def __init__(self, ModelContext context):
        Dependence.__init__(self, context)
        self.counts = CountTable(context, 0)
        self.slots, self.before, self.starts, self.slot = np.zeros((4, MAX_DEPENDENT + 1), np.intp)
        self.capacities, self.planned = np.zeros((2, MAX_DEPENDENT + 1), np.intp)
        self.evident = np.zeros(MAX_DEPENDENT, np.uint8)
        self.gapless = <uint64_t>-1
        self.arrange([])

    cdef bint wants(self, Feature feature) except -1:
        return isinstance(feature, CountedFeature)

    cdef bint make_room(self, Feature feature) except -1:
        cdef Py_ssize_t new = len(self.members)
        cdef Py_ssize_t cells = PAIRED_VALUES
        if feature.kind == "histogram":
            cells = min(cells, (<CountedFeature>feature).counts.rows)
        cdef Py_ssize_t rows = self.planned[new] + (sum(self.capacities[:new]) + new) * (cells + 1)
        if rows * self.context.width > MAX_PAIR_COUNTS:
            return False
        self.capacities[new], self.planned[new + 1], self.slots[new] = cells, rows, 3
        self.lay_out(new, self.slots_needed(<CountedFeature>feature, new))
        self.counts.extend(self.starts[new + 1])
        if type(feature) is LearnedBins:
            (<LearnedBins>feature).follower = self
        return True

    cdef void lay_out(self, Py_ssize_t member, Py_ssize_t slots) noexcept:
        self.slots[member], self.before[member + 1] = slots, self.before[member] + slots
        self.starts[member + 1] = self.starts[member] + self.before[member] * slots

    cdef Py_ssize_t slots_needed(self, CountedFeature feature, Py_ssize_t member) noexcept:
        """With room for the cell that one more event may add."""
        cdef Py_ssize_t cells = self.any_slot(member)
        while cells <= (feature.values if type(feature) is LearnedBins else feature.counts.rows):
            cells *= 2
        return min(cells, self.capacities[member]) + 1

    cdef int grow(self) except -1:
        """Give every member the slots that it needs, and move the counts to their new rows."""
        cdef Py_ssize_t member
        cdef CountTable old = self.counts
        earlier, rows = np.zeros(0, np.intp), []
        for member in range(len(self.members)):
            own = np.arange(self.slots[member])
            self.lay_out(member, self.slots_needed(self.members[member], member))
            own[len(own) - 1] = self.any_slot(member)
            rows.append((self.starts[member] + earlier[:, None] * self.slots[member] + own).ravel())
            earlier = np.append(earlier, self.before[member] + own)
        self.counts, moved = CountTable(self.context, self.starts[len(self.members)]), np.concatenate(rows)
        np.asarray(self.counts.cells)[moved] = old.cells[:len(moved)]
        if self.context.clock.half_life:
            np.asarray(self.counts.epochs)[moved] = old.epochs[:len(moved)]
        return 0

    cdef int arrange(self, keep) except -1:
        """More classes leave room for fewer members."""
        while self.planned[len(self.members)] * self.context.width > MAX_PAIR_COUNTS:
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
            cell = (<CountedFeature>self.members[member]).cell
            self.slot[member] = cell if cell < self.any_slot(member) else -1

    cdef void prepare(self) noexcept:
        """Before scoring."""
        cdef Py_ssize_t i, member
        cdef CountedFeature feature
        self.find_slots()
        self.shrinkage = PAIR_SHRINKAGE * fmin(1, self.context.smoothing(1)) + 1e-100
        for i in range(self.size):
            member = self.held[i]
            feature = <CountedFeature>self.members[member]
            self.evident[member] = feature.likelihoods(&self.naive[member, 0])
            if self.evident[member]:
                self.invert(member, feature.counts, feature.cell)
            else:
                self.slot[member] = -1

    cdef inline void invert(self, Py_ssize_t into, CountTable table, Py_ssize_t row) noexcept:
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

    cdef int take_back(self, Py_ssize_t one, Py_ssize_t other, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t a = self.slot[one], b = self.slot[other]
        if a >= 0 and b >= 0:
            self.counts.remove(self.row(one, a, other, b), c, w)
        if a >= 0 and not self.is_gapless(other):
            self.counts.remove(self.row(one, a, other, self.any_slot(other)), c, w)
        if b >= 0 and not self.is_gapless(one):
            self.counts.remove(self.row(one, self.any_slot(one), other, b), c, w)
        return 0

    cdef void expect(self) except *:
        cdef Py_ssize_t member
        for member in range(len(self.members)):
            if self.slots[member] <= self.capacities[member]:
                if self.slots_needed(<CountedFeature>self.members[member], member) > self.slots[member]:
                    self.grow()
        for member in range(len(self.members)):
            if self.places[member] < 0 and self.is_gapless(member):
                self.open_gap(member)
        if len(self.members) < MAX_DEPENDENT:  # those that come later have missed this event
            self.gapless &= (1ULL << len(self.members)) - 1

    cdef void open_gap(self, Py_ssize_t member) noexcept:
        cdef Py_ssize_t other, slot
        cdef CountTable own
        self.gapless ^= 1ULL << member
        for other in range(len(self.members)):
            own = (<CountedFeature>self.members[other]).counts
            if other != member:
                for slot in range(min(own.rows, self.any_slot(other))):
                    self.counts.copy_row(self.row(other, slot, member, self.any_slot(member)), own, slot)

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t i, j
        self.find_slots()
        for j in range(self.size):
            for i in range(j):
                self.count(self.held[i], self.held[j], c, w)
        return self.settle()

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        cdef Py_ssize_t i, j
        self.find_slots()
        for j in range(self.size):
            for i in range(j):
                self.take_back(self.held[i], self.held[j], c, w)
        return 0

    cdef void follow_loss(self, Py_ssize_t member, Py_ssize_t c, double kept) noexcept:
        """Scale down the pairs of each cell, until they add up to no more than the cell holds."""
        cdef CountTable own = (<CountedFeature>self.members[member]).counts
        cdef Py_ssize_t other, slot, b, row
        cdef double held, paired
        for other in range(len(self.members)):
            if other == member:
                continue
            for slot in range(min(own.rows, self.any_slot(member))):
                held, paired = own.weight(slot, c), 0
                for b in range(self.any_slot(other)):
                    paired += self.counts.weight(self.row(member, slot, other, b), c)
                for b in range(self.slots[other]):
                    row = self.row(member, slot, other, b)
                    if b == self.any_slot(other):
                        paired = self.counts.weight(row, c)
                    if paired > held:
                        self.counts.cells[row, c] *= held / paired

    cdef void split(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept with gil:
        cdef Py_ssize_t other, slot
        for other in range(len(self.members)):
            if other != member:
                for slot in range(self.slots[other]):
                    self.counts.move(
                        self.row(member, source, other, slot), self.row(member, target, other, slot), shares
                    )

    cdef void join(
        self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares
    ) noexcept with gil:
        self.split(member, source, target, shares)

    cdef dict export(self):
        return Dependence.export(self) | {
            "counts": self.counts.export(), "gapless": self.gapless, "slots": list(self.slots[:len(self.members)]),
        }

    cdef int restore(self, dict state, dict features) except -1:
        cdef Py_ssize_t member
        Dependence.restore(self, state, features)
        for member in range(len(self.members)):
            self.lay_out(member, state["slots"][member] if "slots" in state else self.capacities[member] + 1)
        self.counts.restore(state["counts"])
        self.gapless = state["gapless"]
        return self.counts.extend(self.starts[len(self.members)])


# Tree-augmented Naive Bayes: each feature may depend on one other. The arcs are the user's, or the
# maximum spanning forest on conditional mutual information (Friedman, Geiger and Goldszmidt).

cdef enum:
    LEAST_INTERVAL = 16     # events between searches for arcs; it grows with the stream, up to
    STEADY_INTERVAL = 1000  # this many, or
    COUNTS_PER_EVENT = 100  # as many as keep a search to this many counts read per event


@cython.final
cdef class TreeAugmented(PairCounts):
    def __init__(self, ModelContext context, dict given=None):
        self.given, self.parents = given, np.full(MAX_DEPENDENT, -1, np.intp)
        PairCounts.__init__(self, context)

    cdef bint wants(self, Feature feature) except -1:
        if self.given is None or feature.name in self.given or feature.name in self.given.values():
            return PairCounts.wants(self, feature)
        return False

    cdef int enrol(self, Feature feature) except -1:
        PairCounts.enrol(self, feature)
        if self.given is not None and feature.member >= 0:
            index = {(<Feature>member).name: (<Feature>member).member for member in self.members}
            for child, parent in self.given.items():
                if child in index:
                    self.parents[<Py_ssize_t>index[child]] = index.get(parent, -1)
        return 0

    cdef int arrange(self, keep) except -1:
        cdef Py_ssize_t member
        PairCounts.arrange(self, keep)
        for member in range(MAX_DEPENDENT):
            if max(member, self.parents[member]) >= len(self.members):
                self.parents[member] = -1
        return 0

    cdef inline bint conditional(self, Py_ssize_t member, double* out) noexcept:
        if not self.evident[member]:
            return False
        fill(out, self.context.classes, 1)
        self.times_conditional(out, member, self.parents[member])
        return True

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t i
        self.prepare()
        for i in range(self.size):
            if self.conditional(self.held[i], &scores.row[0]):
                scores.times_each(&scores.row[0])
        return 0

    cdef int itemise(self, Terms terms) except -1:
        cdef Py_ssize_t i, place
        self.prepare()
        for i in range(self.size):
            place = self.places[self.held[i]]
            terms.evident[place] = self.conditional(self.held[i], &terms.logs[place, 0])
            if terms.evident[place]:
                take_logs(&terms.logs[place, 0], self.context.classes)
        return 0

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        PairCounts.learn(self, c, w)
        self.events += 1
        if self.given is None and self.events >= self.next_search:
            self.search()
            self.next_search = self.events + min(
                max(LEAST_INTERVAL, self.events // 4),
                max(STEADY_INTERVAL, self.planned[len(self.members)] * self.context.classes // COUNTS_PER_EVENT),
            )
        return 0

    cdef int search(self) except -1:
        """Prim's algorithm. A member that gains from no arc starts a new tree."""
        cdef Py_ssize_t members = len(self.members), _, member, latest
        cdef double[::1] gains = np.zeros(members)
        cdef double[:, :, ::1] scratch = np.empty((4, PAIRED_VALUES, self.context.classes))
        cdef double gain
        for member in range(members):
            self.parents[member] = -1
        for _ in range(members):
            latest = highest(&gains[0], members)
            gains[latest] = -1  # it is in the forest
            for member in range(members):
                if gains[member] >= 0:
                    gain = self.information(min(member, latest), max(member, latest), scratch)
                    if gain > gains[member]:
                        gains[member], self.parents[member] = gain, latest
        return 0

    cdef double information(
        self, Py_ssize_t one, Py_ssize_t other, double[:, :, ::1] scratch
    ) noexcept:
        """n * I(one; other | class), less the half a nat per free cell that chance alone gives."""
        cdef Py_ssize_t a, b, row, classes = self.context.classes
        cdef Py_ssize_t height = self.any_slot(one), width = self.any_slot(other)
        cdef double[:, ::1] by_one = scratch[0], by_other = scratch[1], cells = scratch[2]
        cdef double* spare = &scratch[3, 0, 0]
        cdef double total = 0
        fill(&by_one[0, 0], height * classes, 0)
        fill(&by_other[0, 0], width * classes, 0)
        for a in range(height):
            fill(&cells[0, 0], width * classes, 0)
            for b in range(width):
                row = self.row(one, a, other, b)
                add_scaled(&cells[b, 0], &self.counts.cells[row, 0], classes, self.counts.worth(row))
                add_scaled(&by_one[a, 0], &cells[b, 0], classes, 1)
            add_scaled(&by_other[0, 0], &cells[0, 0], width * classes, 1)
            total += penalised(&cells[0, 0], width * classes, spare)
        fill(&cells[0, 0], classes, 0)
        for a in range(height):
            add_scaled(&cells[0, 0], &by_one[a, 0], classes, 1)
        total += penalised(&cells[0, 0], classes, spare)
        total -= penalised(&by_one[0, 0], height * classes, spare)
        total -= penalised(&by_other[0, 0], width * classes, spare)
        return fmax(0, floor(total * 1e6 + 0.5) / 1e6)  # so that rounding breaks no tie

    cdef dict export(self):
        return PairCounts.export(self) | {
            "parents": np.asarray(self.parents)[:len(self.members)].tolist(),
            "events": self.events,
            "next_search": self.next_search,
        }

    cdef int restore(self, dict state, dict features) except -1:
        PairCounts.restore(self, state, features)
        self.events, self.next_search = state["events"], state["next_search"]
        np.asarray(self.parents)[:len(self.members)] = state["parents"]
        return 0

    cdef dict arcs(self):
        cdef Py_ssize_t i
        names = [(<Feature>member).name for member in self.members]
        return {name: names[self.parents[i]] for i, name in enumerate(names) if self.parents[i] >= 0}


cdef double penalised(Out counts, Py_ssize_t size, Out spare) noexcept:
    """The sum of n ln n, less a half for each occupied cell. It overwrites the counts."""
    cdef Py_ssize_t i, occupied = 0
    cdef double n
    for i in range(size):
        n = counts[i]
        counts[occupied] = spare[occupied] = n
        occupied += n > 0
    take_logs(spare, occupied)
    for i in range(occupied):  # split bins leave fractions of an event
        spare[i] = counts[i] * spare[i] - 0.5 * min(counts[i], 1.0)
    return total_of(spare, occupied)


# Averaged one-dependence estimators (Webb, Boughton and Wang): each feature in turn is the parent
# of all others, and the joint likelihoods of these models are averaged.


@cython.final
cdef class AveragedOneDependence(PairCounts):
    cdef int arrange(self, keep) except -1:
        self.joints = np.zeros((MAX_DEPENDENT, self.context.width))
        self.scales = np.zeros(MAX_DEPENDENT)
        self.mean, self.conditional = np.zeros((2, self.context.width))
        return PairCounts.arrange(self, keep)

    cdef void fetch(self) noexcept:
        """With many classes the counts outgrow the cache, so ask for all the rows at once."""
        cdef Py_ssize_t one, other, row, c
        if self.context.classes < SHORT_ROW:
            return
        for other in range(len(self.members)):
            for one in range(other):
                if self.slot[one] >= 0 and self.slot[other] >= 0:
                    row = self.row(one, self.slot[one], other, self.slot[other])
                    for c in range(0, self.context.classes, 8):
                        prefetch(&self.counts.cells[row, c])

    cdef void one_parent(self, Py_ssize_t parent) noexcept:
        cdef Py_ssize_t i, c, classes = self.context.classes
        cdef double* joint = &self.joints[parent, 0]
        cdef double top
        self.scales[parent] = 0
        for c in range(classes):
            joint[c] = self.naive[parent, c]
        for i in range(self.size):
            if self.held[i] != parent and self.evident[self.held[i]]:
                self.times_conditional(joint, self.held[i], parent)
            if i % 8 == 7:
                top = largest(joint, classes)
                if 0 < top < 1e-50:
                    self.scales[parent] += log(top)
                    for c in range(classes):
                        joint[c] /= top

    cdef void average(self) noexcept:
        """Leave the average in `mean` and `scale`, and all joints in that same scale."""
        cdef Py_ssize_t i, c, parent
        cdef double factor, gap
        cdef double* joint
        self.prepare()
        self.fetch()
        self.parents, self.scale = 0, -INFINITY
        for i in range(self.size):
            if self.evident[self.held[i]]:
                self.one_parent(self.held[i])
                self.parents += 1
                self.scale = max(self.scale, self.scales[self.held[i]])
        fill(&self.mean[0], self.context.classes, 0)
        for i in range(self.size):
            parent = self.held[i]
            if self.evident[parent]:
                gap, joint = self.scales[parent] - self.scale, &self.joints[parent, 0]
                factor = (exp(gap) if gap else 1) / self.parents
                for c in range(self.context.classes):
                    joint[c] *= factor
                add_scaled(&self.mean[0], joint, self.context.classes, 1)

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t c
        self.average()
        if self.parents:
            for c in range(self.context.classes):
                scores.logs[c] += self.scale
            scores.times_each(&self.mean[0])
        return 0

    cdef int itemise(self, Terms terms) except -1:
        """With q as each parent's share of the average, its logarithm is exactly the sum over
        parents of q * (ln joint - ln(q * parents)). A feature gets its own factors of that."""
        cdef Py_ssize_t i, j, c, child, parent, place, classes = self.context.classes
        cdef double share
        self.average()
        for i in range(self.size):
            child, place = self.held[i], self.places[self.held[i]]
            terms.evident[place] = self.evident[child]
            if not self.evident[child]:
                continue
            for c in range(classes):
                terms.logs[place, c] = 0 if self.mean[c] else -INFINITY
            for j in range(self.size):
                parent = self.held[j]
                if not self.evident[parent]:
                    continue
                fill(&self.conditional[0], classes, 1)
                self.times_conditional(&self.conditional[0], child, -1 if parent == child else parent)
                for c in range(classes):
                    if self.joints[parent, c]:
                        share = self.joints[parent, c] / self.mean[c]
                        terms.logs[place, c] += share * log(
                            self.conditional[c] / (share * self.parents if parent == child else 1)
                        )
        return 0
