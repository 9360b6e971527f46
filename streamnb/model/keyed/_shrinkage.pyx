"""Keys that lean on a shared model. docs/guides/tenants.md has the formulas."""

cimport cython
from libc.math cimport INFINITY, isfinite, log, nextafter, pow, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.model._protocol cimport Memo
from streamnb.model.core._counts cimport ROUNDING
from streamnb.model.core._vectors cimport (
    SHORT_ROW, Out, add_scaled, fill, fold_row, largest, prefetch, take_exps, take_logs, total_of, vectorised,
)
from streamnb.model.keyed._keys cimport Key, Keys
from streamnb.model.keyed._shared cimport OF_BIN, OF_NUMBER, OF_TEXT, OF_VALUE, OF_WORD, Clue, KeyPrior
from streamnb.records._cells cimport Row

import msgspec
import numpy as np

from streamnb.model.keyed._shared import CLUE_KINDS


# One key's own counts and moments: entries, end to end in one block, which is also how they are
# stored. An entry has lines with a number for each class that the key has had, in the units of the
# shared model's clock. It names its value or word by the shared model's row, and holds no text.
#
#   a number: weights, means, M2       a text: messages, words       a value or a word: weights
#   a category's total (its row is TOTAL): weights
#   learned bins: weights; the ranges themselves, in order; weights for each range
#
# The shared model moves its bins, so a key counts in the ranges that its own numbers have covered.


cdef inline double* sums_of(EntryHeader* head) noexcept:
    return <double*>(head + 1)


cdef inline size_t doubles_in(const EntryHeader* head, size_t classes) noexcept:
    return 2 + head.lines * classes + (classes + 2 * head.lines if head.kind == OF_BIN else 0)


cdef inline double* ranges_of(EntryHeader* head, size_t classes) noexcept:
    return sums_of(head) + classes


cdef inline double* lines_of(EntryHeader* head, size_t classes) noexcept:
    return sums_of(head) + (classes + 2 * head.lines if head.kind == OF_BIN else 0)


cdef inline size_t home_of(uint64_t feature, int row) noexcept:
    return (feature + <uint64_t>(row + 1) * 0x9E3779B97F4A7C15ULL) >> 32


cdef inline double shifted(double held, double w) noexcept:
    """What is left after unlearning is zero, if it is only rounding."""
    return held + w if w > 0 or held > -w * (1 + ROUNDING) else 0


@cython.final
@cython.no_gc
cdef class KeyCounts(Key):
    cdef Py_ssize_t size(self) except -1:
        return KEY_BYTES + 8 * self.block.capacity() + 4 * self.slots.size() + 96 * self.weights.size()

    cdef int encode(self, string& out) except -1:
        cdef bytes labels = msgspec.msgpack.encode(self.labels)
        cdef uint64_t size = len(labels)
        out.append(<const char*>&self.standing, sizeof(ViewEvidence))
        out.append(<const char*>&size, 8)
        out.append(<const char*>labels, size)
        out.append(<const char*>self.weights.data(), 8 * self.weights.size())
        out.append(<const char*>self.block.data(), 8 * self.block.size())
        return 0

    cdef int decode(self, const char* data, Py_ssize_t size) except -1:
        cdef const char* end = data + size
        cdef uint64_t length
        memcpy(&self.standing, data, sizeof(ViewEvidence))
        memcpy(&length, data + sizeof(ViewEvidence), 8)
        data += sizeof(ViewEvidence) + 8
        self.labels = msgspec.msgpack.decode(data[:length])
        self.weights.resize(len(self.labels))
        memcpy(self.weights.data(), data + length, 8 * self.weights.size())
        data += length + 8 * self.weights.size()
        self.block.resize((end - data) // 8)
        memcpy(self.block.data(), data, end - data)
        return self.index(0)

    cdef inline EntryHeader* at(self, size_t offset) noexcept:
        return <EntryHeader*>(self.block.data() + offset)

    cdef inline uint32_t* slot(self, uint64_t feature, int kind, int row) noexcept:
        """The slot of this entry, or the empty one where it belongs."""
        cdef size_t mask = self.slots.size() - 1
        cdef size_t i = home_of(feature, row) & mask
        cdef EntryHeader* head
        while self.slots[i]:
            head = self.at(self.slots[i] - 1)
            if head.feature == feature and head.kind == kind and (head.row == row or kind == OF_BIN):
                break
            i = (i + 1) & mask
        return &self.slots[i]

    cdef inline EntryHeader* find(self, uint64_t feature, int kind, int row) noexcept:
        cdef uint32_t place = self.slot(feature, kind, row)[0]
        return self.at(place - 1) if place else NULL

    cdef void warm(self) noexcept:
        """Begin to fetch what scoring will read, while the shared model reads the record."""
        cdef size_t i
        prefetch(self.weights.data())
        prefetch(<double*>self.columns.data())
        prefetch(<double*>self.present.data())
        for i in range(0, min(self.slots.size(), <size_t>256), 16):
            prefetch(<double*>&self.slots[i])
        for i in range(0, min(self.block.size(), <size_t>256), 8):
            prefetch(&self.block[i])

    cdef void warm_ranges(self, const Clue* clues, Py_ssize_t size) noexcept:
        """The same for learned bins, whose entries are large. It reads none of them."""
        cdef size_t mask = self.slots.size() - 1, place, at, classes = self.weights.size()
        cdef Py_ssize_t i
        for i in range(size):
            if clues[i].kind == OF_BIN:
                place = self.slots[home_of(clues[i].feature, 0) & mask]
                if place:
                    for at in range(place, min(place + classes + 48, self.block.size()), 8):
                        prefetch(&self.block[at - 1])

    cdef int index(self, size_t more) except -1:
        """Build the table afresh, with room for so many more entries."""
        cdef size_t offset = 0, size = 8
        cdef EntryHeader* head
        self.entries = 0
        while offset < self.block.size():
            self.entries, offset = self.entries + 1, offset + doubles_in(self.at(offset), self.weights.size())
        while size < 2 * (self.entries + more):
            size *= 2
        self.slots.assign(size, 0)
        offset = 0
        while offset < self.block.size():
            head = self.at(offset)
            if head.feature:
                self.slot(head.feature, head.kind, 0 if head.kind == OF_BIN else head.row)[0] = offset + 1
            offset += doubles_in(head, self.weights.size())
        return 0

    cdef EntryHeader* add(self, uint64_t feature, int kind, int row, int lines) except NULL:
        cdef EntryHeader head = EntryHeader(feature, row, kind, lines)
        cdef size_t offset = self.block.size(), end = offset + doubles_in(&head, self.weights.size())
        if 2 * (self.entries + 1) > self.slots.size():
            self.index(self.entries)
        if end > self.block.capacity():
            self.block.reserve(end + end // 4 + 32)
        self.block.resize(end)
        self.at(offset)[0] = head
        self.slot(feature, kind, row)[0], self.entries = offset + 1, self.entries + 1
        return self.at(offset)

    cdef inline EntryHeader* entry(self, uint64_t feature, int kind, int row, int lines) except NULL:
        cdef EntryHeader* head = self.find(feature, kind, row)
        return head if head != NULL else self.add(feature, kind, row, lines)

    cdef Py_ssize_t add_class(self, str label) except -1:
        cdef size_t offset = 0, line, classes = self.weights.size()
        cdef vector[double] old
        cdef EntryHeader* head
        cdef double* sums
        old.swap(self.block)
        self.block.reserve(old.size() + (old.size() // classes if classes else 0))
        while offset < old.size():
            head = <EntryHeader*>(old.data() + offset)
            sums, offset = lines_of(head, classes), offset + doubles_in(head, classes)
            if head.feature:
                self.block.insert(self.block.end(), <double*>head, sums_of(head))
                if head.kind == OF_BIN:
                    self.append_line(sums_of(head), classes)
                    self.block.insert(self.block.end(), ranges_of(head, classes), sums)
                for line in range(head.lines):
                    self.append_line(sums + line * classes, classes)
        self.labels.append(label)
        self.weights.push_back(0)
        self.shared_labels = None
        self.index(0)
        return classes

    cdef inline int append_line(self, double* line, size_t classes) except -1:
        """With room for one more class."""
        self.block.insert(self.block.end(), line, line + classes)
        self.block.push_back(0)
        return 0

    cdef int align(self, list labels, dict columns) except -1:
        self.shared_labels, self.columns = labels, [columns.get(label, 0) for label in self.labels]
        self.present = [label in columns for label in self.labels]
        return 0

    cdef void convert(self, double factor, int64_t epoch) noexcept:
        """Move to another epoch's units."""
        cdef size_t offset = 0, i, classes = self.weights.size()
        cdef EntryHeader* head
        cdef double* sums
        for i in range(classes):
            self.weights[i] = faded(self.weights[i], factor)
        while offset < self.block.size():
            head = self.at(offset)
            sums, offset = lines_of(head, classes), offset + doubles_in(head, classes)
            if head.kind == OF_BIN:
                for i in range(classes):
                    sums_of(head)[i] = faded(sums_of(head)[i], factor)
            for i in range(head.lines * classes):
                if head.kind != OF_NUMBER or i // classes != 1:
                    sums[i] = faded(sums[i], factor)
        self.standing.epoch = epoch

    cdef int learn(self, const Clue* clues, Py_ssize_t size, size_t k, double w) except -1:
        """Add a record to its k-th class, or take it back if w is negative."""
        cdef size_t classes = self.weights.size()
        cdef const Clue* clue
        cdef double* sums
        cdef Py_ssize_t i
        self.weights[k] = shifted(self.weights[k], w)
        for i in range(size):
            clue = &clues[i]
            if clue.kind == OF_NUMBER:
                add_moments(sums_of(self.entry(clue.feature, OF_NUMBER, 0, 3)) + k, classes, clue.x, w)
            elif clue.kind == OF_TEXT:
                sums = sums_of(self.entry(clue.feature, OF_TEXT, 0, 2)) + k
                sums[0], sums[classes] = shifted(sums[0], w), shifted(sums[classes], w * clue.x)
            elif clue.kind == OF_BIN:
                self.add_to_range(clue, k, w)
            elif clue.row >= 0:
                sums = sums_of(self.entry(clue.feature, clue.kind, clue.row, 1)) + k
                sums[0] = shifted(sums[0], w * clue.x if clue.kind == OF_WORD else w)
                if clue.kind == OF_VALUE:
                    sums = sums_of(self.entry(clue.feature, OF_VALUE, TOTAL, 1)) + k
                    sums[0] = shifted(sums[0], w)
        return 0

    cdef int add_to_range(self, const Clue* clue, size_t k, double w) except -1:
        cdef size_t classes = self.weights.size()
        cdef EntryHeader* head = self.entry(clue.feature, OF_BIN, 0, 1)
        cdef double* ranges = ranges_of(head, classes)
        cdef double x = clue.x, low = x if clue.row else clue.low
        cdef double high = nextafter(x, INFINITY) if clue.row else clue.high
        cdef int i = 0
        sums_of(head)[k] = shifted(sums_of(head)[k], w)
        if w < 0:
            return take_from_ranges(head, classes, k, x, -w)
        while i < head.row and ranges[2 * i] < low:
            i += 1
        while i < head.row and ranges[2 * i] < high and not ranges[2 * i + 1] < high:
            i += 1
        if i == head.row or not ranges[2 * i] < high:  # no range lies within the bin
            if head.row == RANGES:
                join_lightest(head, classes)
            elif head.row == head.lines:
                head = self.grown(head)
            ranges, i = ranges_of(head, classes), head.row
            head.row += 1
            ranges[2 * i] = ranges[2 * i + 1] = x
        lines_of(head, classes)[i * classes + k] += w
        ranges[2 * i], ranges[2 * i + 1] = min(ranges[2 * i], x), max(ranges[2 * i + 1], x)
        while i and ranges[2 * i - 2] > ranges[2 * i]:
            swap_ranges(head, classes, i)
            i -= 1
        return 0

    cdef EntryHeader* grown(self, EntryHeader* head) except NULL:
        cdef size_t classes = self.weights.size(), offset = <double*>head - self.block.data()
        cdef int lines = 4 if head.lines == 1 else 18 if head.lines == 4 else RANGES
        cdef uint64_t feature = head.feature
        cdef EntryHeader* new = self.add(feature, OF_BIN, 0, lines)
        head = self.at(offset)
        new.row, head.feature = head.row, 0
        memcpy(sums_of(new), sums_of(head), 8 * (classes + 2 * head.lines))
        memcpy(lines_of(new, classes), lines_of(head, classes), 8 * head.lines * classes)
        return new

    cdef void drop_value(self, uint64_t feature, int row) noexcept:
        cdef EntryHeader* head = self.find(feature, OF_VALUE, row)
        cdef double* totals
        cdef size_t k
        if head != NULL:
            for k in range(self.weights.size()):
                totals = sums_of(self.find(feature, OF_VALUE, TOTAL))
                totals[k], sums_of(head)[k] = shifted(totals[k], -sums_of(head)[k]), 0

    cdef dict listed(self):
        """As plain data. An entry is (feature, kind, row, lines, ranges)."""
        cdef size_t offset = 0, classes = self.weights.size()
        cdef EntryHeader* head
        block, entries = np.frombuffer((<char*>self.block.data())[:8 * self.block.size()]), []
        while offset < self.block.size():
            head = self.at(offset)
            used = head.row if head.kind == OF_BIN else head.lines
            start = lines_of(head, classes) - self.block.data()
            lines = block[start:start + used * classes].reshape(used, classes)
            ranges = block[offset + 2 + classes:start]
            offset += doubles_in(head, classes)
            if head.feature:
                entries.append((head.feature, CLUE_KINDS[head.kind], head.row, lines, ranges.reshape(-1, 2)[:used]))
        return {
            "events": self.tally.events, "epoch": self.standing.epoch,
            "labels": self.labels.copy(), "weights": list(self.weights), "entries": entries,
        }


cdef inline double faded(double weight, double factor) noexcept:
    return weight * factor if weight * factor > 1e-200 else 0


cdef inline void add_moments(double* sums, size_t classes, double x, double w) noexcept:
    """Welford's step, which a negative weight takes back."""
    cdef double before = sums[0], after = shifted(before, w), delta = x - sums[classes]
    cdef double share = w / after if after else 0
    sums[0] = after
    sums[classes] = (sums[classes] + delta * share if before else x) if after else 0
    sums[2 * classes] = max(0, sums[2 * classes] + delta * delta * share * before) if after else 0


cdef int take_from_ranges(EntryHeader* head, size_t classes, size_t k, double x, double w) noexcept:
    """From the narrowest ranges that hold the number."""
    cdef double* sums = lines_of(head, classes) + k
    cdef const double* ranges = ranges_of(head, classes)
    cdef int i, best = 0
    while w > 0 and best >= 0:
        best = -1
        for i in range(head.row):
            if ranges[2 * i] <= x <= ranges[2 * i + 1] and sums[i * classes]:
                if best < 0 or ranges[2 * i + 1] - ranges[2 * i] < ranges[2 * best + 1] - ranges[2 * best]:
                    best = i
        if best >= 0:
            sums[best * classes], w = shifted(sums[best * classes], -w), w - sums[best * classes]
    return 0


cdef void swap_ranges(EntryHeader* head, size_t classes, int i) noexcept:
    """The i-th with the one before it."""
    cdef double* sums = lines_of(head, classes) + (i - 1) * classes
    cdef double* ranges = ranges_of(head, classes) + 2 * (i - 1)
    cdef size_t k
    for k in range(classes):
        sums[k], sums[classes + k] = sums[classes + k], sums[k]
    for k in range(2):
        ranges[k], ranges[2 + k] = ranges[2 + k], ranges[k]


cdef void join_lightest(EntryHeader* head, size_t classes) noexcept:
    """Make room for a range, by joining the two neighbours that weigh least."""
    cdef double* sums = lines_of(head, classes)
    cdef double* ranges = ranges_of(head, classes)
    cdef double weight, least = INFINITY
    cdef size_t k
    cdef int i, lightest = 0
    for i in range(head.row - 1):
        weight = 0
        for k in range(2 * classes):
            weight += sums[i * classes + k]
        if weight < least:
            lightest, least = i, weight
    sums += lightest * classes
    for k in range(classes):
        sums[k], sums[classes + k] = sums[k] + sums[classes + k], 0
    ranges[2 * lightest + 1] = max(ranges[2 * lightest + 1], ranges[2 * lightest + 3])
    for i in range(lightest + 2, head.row):
        swap_ranges(head, classes, i)
    head.row -= 1


# The m-estimate. A key's likelihood is its own counts, plus m events that fall as the shared model
# says. Its lift is that likelihood over the shared one, and is 1 for a class that the key lacks.


@cython.final
cdef class Lift:
    """For the key's k-th class, the lift is exp(logs[k]) * factors[k] * sqrt(squares[k])."""

    cdef void clear(self, size_t classes) noexcept:
        if classes > self.logs.size():
            self.logs = self.factors = self.squares = vector[double](classes)
            self.steps = self.inside = self.nothing = vector[double](classes)
        self.classes = classes
        fill(self.logs.data(), classes, 0)
        fill(self.factors.data(), classes, 1)
        fill(self.squares.data(), classes, 1)

    cdef void settle(self) noexcept:
        """Put all of it in `logs`. Only `clear` may follow."""
        cdef Py_ssize_t k
        for k in range(self.classes):
            self.factors[k] *= sqrt(self.squares[k])
        take_logs(self.factors.data(), self.classes)
        add_scaled(self.logs.data(), self.factors.data(), self.classes, 1)

    cdef void add(
        self, KeyCounts key, const Clue* clues, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t width, double m
    ) noexcept:
        """Multiply in these clues. `m` is in the key's units."""
        cdef const Clue* clue
        cdef EntryHeader* head
        cdef EntryHeader* total = NULL
        cdef Py_ssize_t i, text = start
        cdef const Py_ssize_t* columns = key.columns.data()
        cdef const double* counts
        while text and start < stop and clues[text].kind == OF_WORD:
            text -= 1
        for i in range(text, stop):
            clue = &clues[i]
            if clue.kind == OF_TEXT:
                text, total = i, key.find(clue.feature, OF_TEXT, 0)
            if clue.shared == NULL or i < start:
                continue
            head = key.find(clue.feature, clue.kind, 0 if clue.kind == OF_BIN else clue.row)
            counts = sums_of(head) if head != NULL else self.nothing.data()
            if clue.kind == OF_NUMBER:
                if head != NULL:
                    self.add_number(columns, clue, counts, width, m)
            elif clue.kind == OF_BIN:
                if head != NULL:
                    self.count_ranges(head, clue.low, clue.high)
                    self.add_count(columns, clue, self.inside.data(), counts, m, 1)
            elif clue.kind == OF_VALUE:
                total = key.find(clue.feature, OF_VALUE, TOTAL)
                if total != NULL:
                    self.add_count(columns, clue, counts, sums_of(total), m, 1)
            elif total != NULL and clues[text].low:  # m is in messages
                self.add_count(
                    columns, clue, counts, sums_of(total) + self.classes, m * clues[text].low, clue.x
                )

    cdef inline void add_count(
        self, const Py_ssize_t* columns, const Clue* clue, const double* counts, const double* totals,
        double m, double power,
    ) noexcept:
        cdef double* steps = self.steps.data()
        if self.classes < SHORT_ROW:
            count_lifts(steps, clue.shared, columns, counts, totals, self.classes, m)
        else:
            many_count_lifts(steps, clue.shared, columns, counts, totals, self.classes, m)
        if power == 1:
            fold_row(self.factors.data(), steps, self.logs.data(), 1, self.classes)
        else:
            take_logs(steps, self.classes)
            add_scaled(self.logs.data(), steps, self.classes, power)

    cdef inline void add_number(
        self, const Py_ssize_t* columns, const Clue* clue, const double* sums, Py_ssize_t width, double m
    ) noexcept:
        cdef double* logs = self.logs.data()
        cdef double* steps = self.steps.data()
        if self.classes < SHORT_ROW:
            number_lifts(logs, steps, clue.shared, width, columns, sums, self.classes, clue.x, 1 / m)
        else:
            many_number_lifts(logs, steps, clue.shared, width, columns, sums, self.classes, clue.x, 1 / m)
        fold_row(self.squares.data(), steps, logs, 0.5, self.classes)

    cdef inline void count_ranges(self, EntryHeader* head, double low, double high) noexcept:
        """A range that lies across the bin's edge counts by how much of it is inside."""
        cdef const double* ranges = ranges_of(head, self.classes)
        cdef const double* lines = lines_of(head, self.classes)
        cdef double first, last, part
        cdef int i
        fill(self.inside.data(), self.classes, 0)
        for i in range(head.row):
            first, last = ranges[2 * i], ranges[2 * i + 1]
            if first >= high:
                break
            if last >= low:
                part = (min(last, high) - max(first, low)) / (last - first) if last > first else 1
                add_scaled(self.inside.data(), lines + i * self.classes, self.classes, part)


cdef inline void count_lifts(
    Out lifts, const double* shared, const Py_ssize_t* columns, const double* counts,
    const double* totals, Py_ssize_t classes, double m,
) noexcept:
    """(count + m p) / (total + m), over p."""
    cdef Py_ssize_t k
    cdef double p, lift
    for k in range(classes):
        p = shared[columns[k]]
        lift = (counts[k] + m * p) / ((totals[k] + m) * p)
        lifts[k] = lift if p > 0 else 1


cdef inline void number_lifts(
    Out logs, Out squares, const double* curves, Py_ssize_t width, const Py_ssize_t* columns,
    const double* sums, Py_ssize_t classes, double x, double unit,
) noexcept:
    """The curve with the mean and variance of the key's numbers and m of the shared curve's.

    Weights are in units of m. Its mean is n * gap / size past the shared one, and its variance is
    the shared one over size^2 * narrowing.
    """
    cdef Py_ssize_t k
    cdef double base, centre, precision, n, size, gap, z, moved, narrowing
    for k in range(classes):
        base, centre = curves[columns[k]], curves[width + columns[k]]
        precision, n = curves[2 * width + columns[k]], sums[k] * unit
        size, gap, z = 1 + n, (sums[classes + k] - base) - centre, (x - base) - centre
        narrowing = 1 / (size + precision * (sums[2 * classes + k] * unit * size + n * gap * gap))
        moved = size * z - n * gap
        logs[k] += 0.5 * precision * (z * z - moved * moved * narrowing)
        squares[k] = size * size * narrowing


cdef vectorised many_count_lifts(
    Out lifts, const double* shared, const Py_ssize_t* columns, const double* counts,
    const double* totals, Py_ssize_t classes, double m,
) noexcept:
    count_lifts(lifts, shared, columns, counts, totals, classes, m)


cdef vectorised many_number_lifts(
    Out logs, Out squares, const double* curves, Py_ssize_t width, const Py_ssize_t* columns,
    const double* sums, Py_ssize_t classes, double x, double unit,
) noexcept:
    number_lifts(logs, squares, curves, width, columns, sums, classes, x, unit)


# Keys beside a shared model. There are three views of a key: it is like everyone; it has a mix of
# classes of its own; all of it is its own. The posterior is their average, by how likely each has
# made the key's labels. A new key starts from how the other keys have turned out.

cdef enum:
    ALIKE, OWN_MIX, OWN

cdef enum:
    PROBED = 16  # one label in so many tests the strength

# The strength is the m of the m-estimate, in events of a class. It is learned from all keys.
cdef double FIRST_STRENGTH = 4, LEAST_STRENGTH = 0.25, MOST_STRENGTH = 256, STRENGTH_STEP = 0.5
cdef double MIX_STRENGTH = 2  # for the mix, in events
cdef double DOUBT = 0.25      # added to a label's probability, as Naive Bayes is too sure of itself
cdef double LEAST_FIT = 1e-4  # so that a view can win its place back
cdef double LEAST_VOTE = 0.01
# A model that allows for features which repeat one another needs less doubt, and only a part of each lift. That part
# is the gain. It is learned, as a head's own gains fall to nothing just where the keys disagree.
cdef double LESSER_DOUBT = 0.01
cdef double FIRST_GAIN = 0.3, LEAST_GAIN = 0.02, GAIN_STEP = 0.05


@cython.final
cdef class SharedKeys(Keys):
    def __init__(self, KeyPrior shared, store, field, place, budget, stored):
        Keys.__init__(self, store, field, place, budget, stored)
        self.shared, self.model, self.lift = shared, shared.learner, Lift()
        self.strength = stored["strength"] if stored else FIRST_STRENGTH
        self.doubt, self.gain = (DOUBT, 1.0) if shared.naive else (LESSER_DOUBT, FIRST_GAIN)
        if stored:
            self.votes = stored["votes"]
            self.gain, self.energy = stored.get("gain", (1, 0))

    def export(self):
        return Keys.export(self) | {
            "votes": list(self.votes), "strength": self.strength, "gain": [self.gain, self.energy],
        }

    cdef Key make(self, const char* data, Py_ssize_t size):
        cdef KeyCounts key = KeyCounts.__new__(KeyCounts)
        if data != NULL:
            key.decode(data, size)
        else:
            key.labels, key.standing = [], ViewEvidence(self.shared.epoch, [1, 1, 1], [0, 0, 0])
        return key

    cdef int acquire(self) except -1:
        return self.model.acquire()

    cdef void release(self) noexcept:
        self.model.release()

    cdef int read(self, Row x, bint learning) except -1:
        self.name, self.key, self.scored = self.name_in(x.named), None, False
        self.key = None if self.name is None else self.find(self.name)
        if self.key is not None:
            (<KeyCounts>self.key).warm()
        return self.model.read(x, learning)

    cdef int check(self, label) except -1:
        return self.model.check(label)

    cdef int rehearse(self, Row x, label, bint first) except -1:
        return self.model.rehearse(x, label, first)

    cdef int64_t events(self) noexcept:
        return self.model.events()

    cdef list labels(self):
        return self.shared.labels()

    cdef Memo memo(self) except *:
        return self.model.memo()

    cdef int align(self, KeyCounts key) except -1:
        labels = self.shared.labels()
        if labels is not self.shared_labels:
            self.shared_labels, self.columns = labels, {label: c for c, label in enumerate(labels)}
        return 0 if key.shared_labels is labels else key.align(labels, self.columns)

    cdef double in_units(self, KeyCounts key, double m) noexcept:
        """So many events, in the key's units. It is 0 if all that the key has learned is forgotten."""
        cdef double worth = self.shared.worth * self.shared.conversion(key.standing.epoch)
        return m / worth if worth > 1e-100 else 0

    cdef const double* score(self) except? NULL:
        cdef KeyCounts key = <KeyCounts>self.key
        cdef Py_ssize_t c, classes = len(self.shared.labels())
        self.scored, self.lifted = True, False
        if key is None or not classes:
            return self.shared.score()
        self.align(key)
        self.shared.gather(True)
        key.warm_ranges(self.shared.clues, self.shared.size)
        self.lifted = self.compare(key, classes, self.strength)
        if not self.lifted:
            return self.shared.score()
        self.weigh(key)
        self.posterior.resize(classes)
        for c in range(classes):
            self.posterior[c] = (
                self.trust[ALIKE] * self.views[c]
                + self.trust[OWN_MIX] * self.views[classes + c]
                + self.trust[OWN] * self.views[2 * classes + c]
            )
        return self.posterior.data()

    cdef bint compare(self, KeyCounts key, Py_ssize_t classes, double strength) noexcept:
        """Work out each view's posterior. False if they cannot be told apart."""
        cdef KeyPrior shared = self.shared
        cdef double m = self.in_units(key, strength), total = 0
        cdef Py_ssize_t c
        cdef size_t k
        if not m:
            return False
        self.lift.clear(key.weights.size())
        self.lift.add(key, shared.clues, 0, shared.size, shared.width, m)
        self.lift.settle()
        self.views.resize(VIEWS * classes)
        self.mix.assign(classes, 1)
        cdef double* alike = self.views.data()
        cdef double* own = alike + 2 * classes
        for c in range(classes):
            alike[c] = own[c] = shared.joint[c]
            total += shared.weights[c] if shared.weights else 0
        total /= m * (MIX_STRENGTH / strength)
        for k in range(key.weights.size()):
            c = key.columns[k]
            if key.present[k]:
                own[c] += self.gain * self.lift.logs[k]
                if shared.weights and shared.weights[c]:
                    self.mix[c] += key.weights[k] / shared.weights[c] * total
        if not (exponentiate(alike, classes) and exponentiate(own, classes)):
            return False
        for c in range(classes):
            alike[classes + c], own[c] = alike[c] * self.mix[c], own[c] * self.mix[c]
        return rescale(alike, classes) and rescale(alike + classes, classes) and rescale(own, classes)

    cdef void weigh(self, KeyCounts key) noexcept:
        cdef double total = self.votes[0] + self.votes[1] + self.votes[2]
        cdef int view
        for view in range(VIEWS):
            self.trust[view] = (self.votes[view] + 1 + LEAST_VOTE * total) * key.standing.fit[view]
        rescale(self.trust, VIEWS)

    cdef void judge(self, KeyCounts key, Py_ssize_t c, double w) noexcept:
        """The record held has turned out to be of this class. No label counts more than once."""
        cdef double* fit = key.standing.fit
        cdef double best = 0, given
        cdef int view
        for view in range(VIEWS):
            given = self.views[view * self.posterior.size() + c] + self.doubt
            fit[view] *= given if w >= 1 else pow(given, w)
            best = max(best, fit[view])
        for view in range(VIEWS):
            fit[view] = max(LEAST_FIT, fit[view] / best)
        self.weigh(key)
        for view in range(VIEWS):
            self.votes[view] += self.trust[view] - key.standing.vote[view]
            key.standing.vote[view] = self.trust[view]

    cdef void tune_gain(self, KeyCounts key, Py_ssize_t c, double w) noexcept:
        """A step up the gradient of the own view's fit, as far as the key trusts that view."""
        cdef const double* own = &self.views[OWN * self.posterior.size()]
        cdef double gradient = 0
        cdef size_t k
        for k in range(key.weights.size()):
            if key.present[k]:
                gradient += ((key.columns[k] == c) - own[key.columns[k]]) * self.lift.logs[k]
        gradient *= self.trust[OWN] * min(w, 1) * own[c] / (own[c] + self.doubt)
        if isfinite(gradient * gradient):
            self.energy = 0.9995 * self.energy + gradient * gradient
            self.gain = max(LEAST_GAIN, min(1, self.gain + GAIN_STEP * gradient / sqrt(self.energy + 1)))

    cdef void probe(self, KeyCounts key, Py_ssize_t c, double w) noexcept:
        """Move the strength toward its half or its double, whichever made this class more likely."""
        cdef Py_ssize_t classes = self.posterior.size()
        if not self.compare(key, classes, self.strength / 2):
            return
        cdef double weaker = self.views[OWN * classes + c] + self.doubt, step
        if self.compare(key, classes, self.strength * 2):
            step = STRENGTH_STEP * self.trust[OWN] * min(w, 1)
            self.strength *= pow((self.views[OWN * classes + c] + self.doubt) / weaker, step)
            self.strength = max(LEAST_STRENGTH, min(MOST_STRENGTH, self.strength))

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        if not w or self.name is None:
            return self.model.learn(label, w, t, memo)
        if not self.scored:
            self.score()
        cdef KeyCounts key = <KeyCounts>self.key
        self.scored = False
        if self.lifted and (c := self.columns.get(label)) is not None:
            self.judge(key, c, w)
            if not self.shared.naive:
                self.tune_gain(key, c, w)
            if not self.model.events() % PROBED:
                self.probe(key, c, w)
        self.model.learn(label, w, t, memo)
        if not (self.lifted and self.shared.complete):
            self.shared.gather(False)
        if key is None:
            key = self.key = self.add(self.name, self.make(NULL, 0))
        key.tally.events += 1
        return self.count_in(key, label, self.shared.stored(w, t))

    cdef int unlearn(self, label, double w, double t, Memo memo) except -1:
        cdef KeyCounts key = <KeyCounts>self.key
        self.shared.gather(False)
        cdef double stored = self.shared.stored(w, t)
        self.model.unlearn(label, w, t, memo)  # which leaves the clock of `shared` as it was
        if w and key is not None and label in key.labels:
            key.tally.events = max(0, key.tally.events - 1)
            self.count_in(key, label, -stored)
        return 0

    cdef int count_in(self, KeyCounts key, str label, double w) except -1:
        cdef Py_ssize_t k = 0, size = key.size()
        self.touch(key)
        if not w:  # so late that it is forgotten already
            return 0
        if key.standing.epoch != self.shared.epoch:
            key.convert(self.shared.conversion(key.standing.epoch), self.shared.epoch)
        while k < len(key.labels) and <str>key.labels[k] != label:
            k += 1
        if k == len(key.labels):
            key.add_class(label)
        key.learn(self.shared.clues, self.shared.size, k, w)
        return 0 if key.size() == size else self.charge(key)

    cdef dict explain(self):
        """The average's odds lie among the views' odds. They are reached with a part of the lift of
        the mix, and a part of the features' lifts."""
        cdef Py_ssize_t i, classes = self.posterior.size()
        if not self.lifted or classes < 2:
            return self.model.explain()
        cdef KeyCounts key = <KeyCounts>self.key
        cdef KeyPrior shared = self.shared
        order = sorted([(-self.posterior[i], i) for i in range(classes)])
        cdef Py_ssize_t winner = order[0][1], rival = order[1][1]
        cdef double alike = shared.joint[winner] - shared.joint[rival]
        cdef double mix = log(self.mix[winner] / self.mix[rival]), m = self.in_units(key, self.strength)
        lifts, reasons, points = [], [], {}
        for i, title in enumerate(shared.titles()):
            if shared.clues[i].shared != NULL:
                self.lift.clear(key.weights.size())
                self.lift.add(key, shared.clues, i, i + 1, shared.width, m)
                self.lift.settle()
                lifts.append((title, self.lift_of(key, winner) - self.lift_of(key, rival)))
        cdef double own = sum([amount for _, amount in lifts])
        cdef double odds = log(self.posterior[winner] / self.posterior[rival])
        cdef double mix_part = self.trust[OWN_MIX] + self.trust[OWN], own_part = self.trust[OWN]
        if isfinite(odds) and isfinite(alike):
            own_part = max(0, min(1, (odds - alike - mix_part * mix) / own)) if own else 0
            mix_part = (odds - alike - own_part * own) / mix if mix else 0
        prior = shared.reasons(winner, rival, reasons) + mix_part * mix
        for title, amount in reasons + [(title, own_part * amount) for title, amount in lifts]:
            points[title] = points.get(title, 0.0) + amount
        return {
            "prediction": self.shared_labels[winner], "versus": self.shared_labels[rival], "prior": prior,
            "features": dict(sorted(points.items(), key=by_strength)),
        }

    cdef double lift_of(self, KeyCounts key, Py_ssize_t c) noexcept:
        cdef size_t k
        for k in range(key.weights.size()):
            if key.present[k] and key.columns[k] == c:
                return self.gain * self.lift.logs[k]
        return 0

    def part(self, str name):
        """The key's counts, what one of them is worth now, and the weight of each view."""
        cdef KeyCounts key = <KeyCounts>self.find(name)
        self.shared.stored(0, 0)
        self.weigh(key)
        return key.listed() | {
            "worth": self.shared.worth * self.shared.conversion(key.standing.epoch),
            "strength": self.strength,
            "views": dict(zip(("shared", "own_class_mix", "own"), list(self.trust))),
        }

    def without_value(self, uint64_t feature, int row, bytes stored):
        """For `rewrite`, once the shared model has freed this row for another value."""
        cdef KeyCounts key = <KeyCounts>self.make(stored, len(stored))
        key.drop_value(feature, row)
        self.value.clear()
        key.encode(self.value)
        return <bytes>self.value

    def forget(self, str name):
        cdef KeyCounts key = <KeyCounts>self.find(name)
        cdef int view
        for view in range(VIEWS):
            self.votes[view] = max(0, self.votes[view] - key.standing.vote[view])
        Keys.forget(self, name)


def by_strength(reason):
    return -abs(reason[1])


cdef inline bint exponentiate(double* logs, Py_ssize_t size) noexcept:
    """In place, relative to the largest. False if that is not finite."""
    cdef double top = largest(logs, size)
    cdef Py_ssize_t c
    for c in range(size):
        logs[c] -= top
    take_exps(logs, size)
    return isfinite(top)


cdef inline bint rescale(double* values, Py_ssize_t size) noexcept:
    """To add up to 1. False if they cannot."""
    cdef double total = 1 / total_of(values, size)
    cdef Py_ssize_t c
    for c in range(size):
        values[c] *= total
    return 0 < total < INFINITY
