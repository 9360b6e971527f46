# One key's own counts and moments: entries, end to end in one block, which is also how they are
# stored. An entry has lines with a number for each class that the key has had, in the units of the
# shared model's clock. It names its value or word by the shared model's row, and holds no text.
#
#   a number: weights, means, M2       a text: messages, words       a value or a word: weights
#   a category's total (its row is TOTAL): weights
#   learned bins: weights; the ranges themselves, in order; weights for each range
#
# The shared model moves its bins, so a key counts in the ranges that its own numbers have covered.

cdef enum:
    TOTAL = -1
    RANGES = 36
    VIEWS = 3      # see shrinking.pxi
    KEY_BYTES = 600

cdef double ROUNDING = 1e-9


cdef struct Head:
    uint64_t feature  # 0 once the entry has moved
    int32_t row  # for learned bins: the ranges in use
    uint16_t kind, lines


cdef struct Standing:
    int64_t epoch
    double fit[VIEWS]   # how likely each view made the key's labels, relative to the best
    double vote[VIEWS]  # what the key has added to the votes of all keys


cdef inline double* sums_of(Head* head) noexcept:
    return <double*>(head + 1)


cdef inline size_t doubles_in(const Head* head, size_t classes) noexcept:
    return 2 + head.lines * classes + (classes + 2 * head.lines if head.kind == OF_BIN else 0)


cdef inline double* ranges_of(Head* head, size_t classes) noexcept:
    return sums_of(head) + classes


cdef inline double* lines_of(Head* head, size_t classes) noexcept:
    return sums_of(head) + (classes + 2 * head.lines if head.kind == OF_BIN else 0)


cdef inline size_t home_of(uint64_t feature, int row) noexcept:
    return (feature + <uint64_t>(row + 1) * 0x9E3779B97F4A7C15ULL) >> 32


cdef inline double shifted(double held, double w) noexcept:
    """What is left after unlearning is zero, if it is only rounding."""
    return held + w if w > 0 or held > -w * (1 + ROUNDING) else 0


@cython.final
@cython.no_gc
cdef class Counts(Key):
    cdef Standing standing
    cdef list labels
    cdef vector[double] weights  # of its classes
    cdef vector[double] block
    cdef vector[uint32_t] slots  # a hash table: where each entry begins, counted from 1
    cdef size_t entries
    # Where its classes are among the shared model's. One that is not has the first column, unused.
    cdef list shared_labels
    cdef vector[Py_ssize_t] columns
    cdef vector[char] present

    cdef Py_ssize_t size(self) except -1:
        return KEY_BYTES + 8 * self.block.capacity() + 4 * self.slots.size() + 96 * self.weights.size()

    cdef int encode(self, string& out) except -1:
        cdef bytes labels = msgspec.msgpack.encode(self.labels)
        cdef uint64_t size = len(labels)
        out.append(<const char*>&self.standing, sizeof(Standing))
        out.append(<const char*>&size, 8)
        out.append(<const char*>labels, size)
        out.append(<const char*>self.weights.data(), 8 * self.weights.size())
        out.append(<const char*>self.block.data(), 8 * self.block.size())
        return 0

    cdef int decode(self, const char* data, Py_ssize_t size) except -1:
        cdef const char* end = data + size
        cdef uint64_t length
        memcpy(&self.standing, data, sizeof(Standing))
        memcpy(&length, data + sizeof(Standing), 8)
        data += sizeof(Standing) + 8
        self.labels = msgspec.msgpack.decode(data[:length])
        self.weights.resize(len(self.labels))
        memcpy(self.weights.data(), data + length, 8 * self.weights.size())
        data += length + 8 * self.weights.size()
        self.block.resize((end - data) // 8)
        memcpy(self.block.data(), data, end - data)
        return self.index(0)

    cdef inline Head* at(self, size_t offset) noexcept:
        return <Head*>(self.block.data() + offset)

    cdef inline uint32_t* slot(self, uint64_t feature, int kind, int row) noexcept:
        """The slot of this entry, or the empty one where it belongs."""
        cdef size_t mask = self.slots.size() - 1
        cdef size_t i = home_of(feature, row) & mask
        cdef Head* head
        while self.slots[i]:
            head = self.at(self.slots[i] - 1)
            if head.feature == feature and head.kind == kind and (head.row == row or kind == OF_BIN):
                break
            i = (i + 1) & mask
        return &self.slots[i]

    cdef inline Head* find(self, uint64_t feature, int kind, int row) noexcept:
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
                for at in range(place, min(place + classes + 48, self.block.size()) if place else 0, 8):
                    prefetch(&self.block[at - 1])

    cdef int index(self, size_t more) except -1:
        """Build the table afresh, with room for so many more entries."""
        cdef size_t offset = 0, size = 8
        cdef Head* head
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

    cdef Head* add(self, uint64_t feature, int kind, int row, int lines) except NULL:
        cdef Head head = Head(feature, row, kind, lines)
        cdef size_t offset = self.block.size(), end = offset + doubles_in(&head, self.weights.size())
        if 2 * (self.entries + 1) > self.slots.size():
            self.index(self.entries)
        if end > self.block.capacity():
            self.block.reserve(end + end // 4 + 32)
        self.block.resize(end)
        self.at(offset)[0] = head
        self.slot(feature, kind, row)[0], self.entries = offset + 1, self.entries + 1
        return self.at(offset)

    cdef inline Head* entry(self, uint64_t feature, int kind, int row, int lines) except NULL:
        cdef Head* head = self.find(feature, kind, row)
        return head if head != NULL else self.add(feature, kind, row, lines)

    cdef Py_ssize_t add_class(self, str label) except -1:
        cdef size_t offset = 0, line, classes = self.weights.size()
        cdef vector[double] old
        cdef Head* head
        cdef double* sums
        old.swap(self.block)
        self.block.reserve(old.size() + (old.size() // classes if classes else 0))
        while offset < old.size():
            head = <Head*>(old.data() + offset)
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
        cdef Head* head
        cdef double* sums
        for i in range(classes):
            self.weights[i] = faded(self.weights[i], factor)
        while offset < self.block.size():
            head = self.at(offset)
            sums, offset = lines_of(head, classes), offset + doubles_in(head, classes)
            for i in range(classes if head.kind == OF_BIN else 0):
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
                add_number(sums_of(self.entry(clue.feature, OF_NUMBER, 0, 3)) + k, classes, clue.x, w)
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
        cdef Head* head = self.entry(clue.feature, OF_BIN, 0, 1)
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

    cdef Head* grown(self, Head* head) except NULL:
        cdef size_t classes = self.weights.size(), offset = <double*>head - self.block.data()
        cdef int lines = 4 if head.lines == 1 else 18 if head.lines == 4 else RANGES
        cdef uint64_t feature = head.feature
        cdef Head* new = self.add(feature, OF_BIN, 0, lines)
        head = self.at(offset)
        new.row, head.feature = head.row, 0
        memcpy(sums_of(new), sums_of(head), 8 * (classes + 2 * head.lines))
        memcpy(lines_of(new, classes), lines_of(head, classes), 8 * head.lines * classes)
        return new

    cdef void drop_value(self, uint64_t feature, int row) noexcept:
        cdef Head* head = self.find(feature, OF_VALUE, row)
        cdef double* totals
        cdef size_t k
        for k in range(self.weights.size() if head != NULL else 0):
            totals = sums_of(self.find(feature, OF_VALUE, TOTAL))
            totals[k], sums_of(head)[k] = shifted(totals[k], -sums_of(head)[k]), 0

    cdef dict listed(self):
        """As plain data. An entry is (feature, kind, row, lines, ranges)."""
        cdef size_t offset = 0, classes = self.weights.size()
        cdef Head* head
        block, entries = np.frombuffer((<char*>self.block.data())[:8 * self.block.size()]), []
        while offset < self.block.size():
            head = self.at(offset)
            used, start = head.row if head.kind == OF_BIN else head.lines, lines_of(head, classes) - self.block.data()
            lines, ranges = block[start:start + used * classes].reshape(used, classes), block[offset + 2 + classes:start]
            offset += doubles_in(head, classes)
            if head.feature:
                entries.append((head.feature, CLUE_KINDS[head.kind], head.row, lines, ranges.reshape(-1, 2)[:used]))
        return {
            "events": self.tally.events, "epoch": self.standing.epoch,
            "labels": self.labels.copy(), "weights": list(self.weights), "entries": entries,
        }


cdef inline double faded(double weight, double factor) noexcept:
    return weight * factor if weight * factor > 1e-200 else 0


cdef inline void add_number(double* sums, size_t classes, double x, double w) noexcept:
    """Welford's step, which a negative weight takes back."""
    cdef double before = sums[0], after = shifted(before, w), delta = x - sums[classes]
    cdef double share = w / after if after else 0
    sums[0] = after
    sums[classes] = (sums[classes] + delta * share if before else x) if after else 0
    sums[2 * classes] = max(0, sums[2 * classes] + delta * delta * share * before) if after else 0


cdef int take_from_ranges(Head* head, size_t classes, size_t k, double x, double w) noexcept:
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


cdef void swap_ranges(Head* head, size_t classes, int i) noexcept:
    """The i-th with the one before it."""
    cdef double* sums = lines_of(head, classes) + (i - 1) * classes
    cdef double* ranges = ranges_of(head, classes) + 2 * (i - 1)
    cdef size_t k
    for k in range(classes):
        sums[k], sums[classes + k] = sums[classes + k], sums[k]
    for k in range(2):
        ranges[k], ranges[2 + k] = ranges[2 + k], ranges[k]


cdef void join_lightest(Head* head, size_t classes) noexcept:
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
