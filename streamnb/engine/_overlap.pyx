"""Knows the records that a new source has in common with earlier ones, such as a topic with a backfill.

An id says so for as long as it is remembered. For older records, and for those without ids, there
are fingerprints: of the latest records, and of an even sample of all. A record that is in neither
goes as its nearest sampled neighbour in the lane went.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from streamnb.labels._waiting cimport FEATURES, LABEL, UNKNOWN
from streamnb.records._cells cimport BLANK, OBJECT, TEXT, Cell, hash_of, mixed

cdef enum:
    SAMPLE = 8192
    RECENT = 4096


cdef inline uint64_t bits_of(double number) noexcept:
    cdef uint64_t bits
    memcpy(&bits, &number, 8)
    return bits


cdef inline uint64_t code_of(const Cell* cell) noexcept:
    if cell.kind == BLANK or cell.kind == OBJECT:
        return 0
    return hash_of(cell.text, cell.size, 0) if cell.kind == TEXT else mixed(bits_of(cell.number))


cdef uint64_t fingerprint(Event event) noexcept:
    """It is the same in every format, and in any order of the fields."""
    cdef uint64_t code = mixed(bits_of(event.t // 1))
    cdef Py_ssize_t i
    if event.id.size():
        return hash_of(event.id.data(), event.id.size(), code)
    for i in range(event.own):
        code += code_of(&event.cells[i])
    for i in range(event.entities):
        code += code_of(&event.named[i])
    return mixed(code)


cdef bytes packed(const vector[uint64_t]& codes):
    return (<char*>codes.data())[:8 * codes.size()]


cdef int unpack(vector[uint64_t]& codes, bytes data) except -1:
    codes.resize(len(data) // 8)
    if data:
        memcpy(codes.data(), <const char*>data, len(data))
    return 0


@cython.final
cdef class Overlap:
    def __init__(self, stored, double latest):
        """Of a state that has taken records up to `latest` without this, only the time is known."""
        self.earliest, self.exact_after, self.passing_time = INFINITY, latest, latest
        if stored:
            sample, recent, self.level, self.taken, self.earliest, self.exact_after, self.passing_time = stored
            unpack(self.sample, sample)
            unpack(self.recent, recent)
        self.level_before, self.exact_before = self.level, self.exact_after
        for code in self.sample:
            self.before.insert(code)
        for code in self.recent:
            self.before.insert(code)

    def export(self):
        times = self.earliest, self.exact_after, self.passing_time
        return [packed(self.sample), packed(self.recent), self.level, self.taken, *times]

    cdef int remember(self, Event event, double latest) except -1:
        cdef uint64_t code = fingerprint(event)
        self.earliest = min(self.earliest, event.t)
        if self.recent.size() < RECENT:
            self.recent.push_back(code)
        self.recent[self.taken % RECENT] = code
        self.taken += 1
        if not self.taken % (RECENT // 2):
            self.exact_after, self.passing_time = self.passing_time, latest
        if not code & ((1ULL << self.level) - 1):
            self.sample.push_back(code)
        if self.sample.size() >= SAMPLE:
            self.level += 1
            self.sample = [*{code for code in self.sample if not code & ((1ULL << self.level) - 1)}]
        return 0

    cdef int recall(self, Event event) except -2:
        """1 if it has been taken, 0 if not, and -1 if the fingerprints cannot say."""
        cdef uint64_t code = fingerprint(event)
        if self.before.count(code):
            return 1
        if event.t < self.earliest or event.t > self.exact_before:
            return 0
        return -1 if code & ((1ULL << self.level_before) - 1) else 0

    cdef bint repeats(self, Lane lane, Rule rule) except -1:
        cdef Event event = lane.head
        cdef int stage = rule.labels.records.look(event), found = self.recall(event)
        cdef Py_ssize_t offset
        if stage != UNKNOWN and stage != LABEL:  # a new label is still taken
            return event.label is None or (stage != FEATURES and event.label == rule.labels.records.found.label)
        if event.id.size() and event.t > rule.clock.now - rule.labels.wait:
            return False
        if found >= 0:
            lane.repeating = found
        for offset in range(1, lane.size):
            if lane.repeating >= 0:
                break
            if lane.peek(rule, offset) and lane.spare.t <= lane.frontier and not lane.spare.bare:
                lane.repeating = self.recall(lane.spare)
        return lane.awaited if lane.repeating < 0 else lane.repeating
