"""Decayed statistics for each entity, and the features that they give. docs/guides/history.md has the formulas.

A row is doubles: a head, then blocks that have a sum for each half-life. Blocks are handed out as
numbers and classes are first met, and a stored row is as long as it was when it was written.
Most entities are seen once or twice, so a young one is stored as its journal, which gives the same row.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport M_LN2, NAN, fabs, floor, frexp, isnan, rint
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport copy

from streamnb.features._journal cimport LABEL, RECORD, TRACKED_NUMBERS
from streamnb.features._operator cimport LabelNews, Operator, add_number, decay, put_number
from streamnb.features._runs cimport Run, extend, mend
from streamnb.model.core._vectors cimport exps_by_series
from streamnb.records._cells cimport BOOLEAN, Cell, Field, field_named, has_number, is_same
from streamnb.records._events cimport Event, hold_value
from streamnb.state._store cimport Entry, value_in

import logging
from array import array

from ..errors import shown
from ..state._names import stand_in
from . import explanations

logger = logging.getLogger("streamnb")

cdef enum:  # the head
    AT, LAST, AWAITED, RUN, RUN_CLASS, RUN_BEGAN, LIFE_LABELS, LIFE_HITS, HEAD

cdef enum:  # the first blocks
    COUNT, LABELS, FIRST_HITS, BLOCKS

cdef enum:  # a number's blocks
    PRESENT, SUM, SIZE, PEAK, NUMBER_BLOCKS

cdef enum:
    TRACKED_CLASSES = 8
    USUAL_MEMORIES = 5

cdef double SHARE_PRIOR = 3   # labels that fall as those of all entities do
cdef double LIFE_PRIOR = 5    # the same, for the share that never decays
cdef double MEAN_PRIOR = 0.01  # records at the longest memory's mean
cdef double WILDEST = 10       # times its mean size, the most that a number adds to an entity's sums
cdef double FADED = 2.0 ** -60  # a decay that leaves nothing
cdef double NOTHING = 0.01     # an entity is dropped once its counts have decayed below this


cdef inline void scale(Out sums, const double* decays, Py_ssize_t blocks, Py_ssize_t H) noexcept nogil:
    cdef Py_ssize_t block, h
    for block in range(blocks):
        for h in range(H):
            sums[block * H + h] *= decays[h]


cdef inline double silent(const double* sums, Py_ssize_t H, Py_ssize_t h, double skew) noexcept nogil:
    """An entity's waiting records, as `overall` counts them. Its shares would otherwise all fall when the slow
    class first came."""
    return skew * max(0, sums[COUNT * H + h] - sums[LABELS * H + h])


cdef inline void flush(double* row, size_t size) noexcept nogil:
    """Drop what is next to nothing, before it slows the arithmetic."""
    cdef size_t i
    for i in range(HEAD, size):
        row[i] = 0 if fabs(row[i]) < 1e-200 else row[i]


@cython.final
cdef class Entity:
    """One --entity, or one in another's role: the names of its features, and the row in hand."""

    def __cinit__(self):
        self.journal = Journal()


@cython.final
cdef class History(Operator):
    def __init__(self, context):
        cdef Entity entity
        settings, stored, positive = context.settings, context.stored, context.settings.positive
        names = settings.entity_names
        roles = context.roles(names)
        Operator.__init__(self, context, map(settings.fields_of, names), roles)
        self.spans, self.H = settings.memory, len(settings.memory)
        self.rates = [-M_LN2 / span for span in settings.memory]
        self.rates.resize((self.H + 7) // 8 * 8)
        self.decays = self.rates
        self.flushes = 1 / (128 * min(settings.memory))
        self.shown, self.meanings, self.passed_over = [], {}, set()
        for name in names + [role.name for role in roles]:
            entity = Entity()
            entity.name = name
            self.shown.append(entity)
        self.counted = len(names)
        stored = stored or {
            "numbers": [], "classes": [[positive, FIRST_HITS, 0]] if positive else [],
            "blocks": BLOCKS, "labels": 0, "records": 0,
        }
        self.blocks, self.all_labels, self.all_records = stored["blocks"], stored["labels"], stored["records"]
        self.broken_block = stored.get("broken_block", 0)
        if settings.relabel and not self.broken_block:
            self.broken_block = self.blocks
            self.blocks += (sizeof(BrokenRun) // sizeof(double) + self.H - 1) // self.H
        self.numbers = [name for name, _ in stored["numbers"]]
        self.number_blocks = [block for _, block in stored["numbers"]]
        self.classes = [label for label, _, _ in stored["classes"]]
        self.class_blocks = [block for _, block, _ in stored["classes"]]
        self.class_counts = [count for _, _, count in stored["classes"]]
        self.delays, self.outcomes = stored.get("delays", [0, 0, 0, 0]), []
        self.weigh_delays()
        self.lay_out()

    def export(self):
        return {
            "numbers": list(map(list, zip(self.numbers, self.number_blocks))),
            "classes": list(map(list, zip(self.classes, self.class_blocks, self.class_counts))),
            "blocks": self.blocks,
            "broken_block": self.broken_block,
            "labels": self.all_labels,
            "records": self.all_records,
            "delays": self.delays,
        }

    def assume(self, double records, list classes, list counts, list delays=None):
        """Take the figures of all entities from elsewhere, as it sees only some of them."""
        for label in classes[len(self.classes):len(counts)]:
            self.class_of(label)
        self.class_counts, self.all_labels, self.all_records = counts, sum(counts), records
        self.delays = delays or self.delays
        self.weigh_delays()

    cdef void weigh_delays(self) noexcept nogil:
        cdef double first, others
        self.skew = self.class_counts.size() and self.class_counts[0] >= self.all_labels > 0
        # Where earlier labels were not timed, a few later ones are no reason to change.
        cdef double enough = 1 if self.delays[1] + self.delays[3] >= self.all_labels else 100
        if min(self.delays[1], self.delays[3]) >= enough:
            first, others = self.delays[0] / self.delays[1], self.delays[2] / self.delays[3]
            self.skew = fabs(first - others) / max(first, others, 1)
            self.skew *= self.skew >= 0.1

    cdef inline Py_ssize_t memory(self, Py_ssize_t h) noexcept nogil:
        return max(0, min(h, self.H - 1))

    cdef inline bint shows_classes(self) noexcept nogil:
        return 2 < self.class_blocks.size() <= TRACKED_CLASSES

    cdef int lay_out(self) except -1:
        """Name the features, in the order in which `describe` gives them."""
        cdef Entity entity
        H = self.H
        features = [("new", None, None), ("gap", None, None), ("waiting", None, None)]
        features += [("count", None, h if h < H else -1) for h in (0, 2 if H > 2 else 1)]
        for number in self.numbers:
            features += [("ratio", number, h) for h in (H - 2, H - 1)]
            features += [("trend", number, h if h < H - 1 else -1) for h in (1 if H > 2 else 0, 2)]
            features += [("peak", number, self.memory(2))]
        for c, label in enumerate(self.classes[:None if self.shows_classes() else 1]):
            features += [("share", label if c else None, h) for h in range(H)]
        features += [("share", None, None)] * bool(self.classes)
        features += [("run", None, None), ("run_age", None, None), ("last_label", None, None)]
        self.outcomes += [f"was {label}" for label in self.classes[len(self.outcomes):]]
        for entity in self.shown:
            entity.slots.clear()
            for what, subject, h in features:
                span = None if h is None or h < 0 else self.spans[h]
                name = None if span is None and h else explanations.history_name(entity.name, what, subject, span)
                self.meanings[name] = entity, what, subject, span
                entity.slots.push_back(self.field(name))
        self.numbers_shown.resize(len(features))
        self.edition += 1
        self.number_fields.clear()
        for name in self.numbers:
            field = self.fields[name] = field_named(name)
            self.number_fields.push_back(<PyObject*>field)
        self.values.resize(len(self.numbers))
        return 0

    cdef inline double* block(self, Entity entity, Py_ssize_t block) noexcept nogil:
        return entity.row.data() + HEAD + block * self.H

    cdef inline BrokenRun* broken_run(self, Entity entity) noexcept nogil:
        return <BrokenRun*>(self.block(entity, self.broken_block) if self.broken_block else NULL)

    cdef int load(self, Entity entity, double now) except -1 nogil:
        cdef Entry* entry = self.store.find(entity.key.data(), entity.key.size())
        entity.found = Found(entry, self.store.found_page)
        if entry == NULL or entry.time < now:
            self.read(entity, NULL, 0, now)
        else:
            self.read(entity, value_in(entry), entry.size, now)
        return self.age(entity, now)

    cdef int read(self, Entity entity, const char* value, size_t size, double now) except -1 nogil:
        """A stored row or journal. Without one, the entity is new as of now."""
        cdef size_t length = (HEAD + self.blocks * self.H) * sizeof(double)
        cdef Step step
        entity.row.resize(length // sizeof(double))
        cdef double* row = entity.row.data()
        if not entity.journal.open(value, size):
            size = min(size, length)
            memcpy(row, value, size)
            if size < length:
                memset(<char*>row + size, 0, length - size)
            return 0
        memset(row, 0, length)
        row[AT], row[LAST] = entity.journal.time if size else now, NAN
        while entity.journal.next(&step):
            self.age(entity, step.time)
            self.take(entity, &step)
        return 0

    cdef int age(self, Entity entity, double now) except -1 nogil:
        cdef double* row = entity.row.data()
        cdef double* decays = self.decays.data()
        cdef const double* rates = self.rates.data()
        cdef double seconds = now - row[AT]
        cdef Py_ssize_t h, H = self.H
        cdef BrokenRun broken
        if now > row[AT]:
            if self.broken_block:
                broken = self.broken_run(entity)[0]
            for h in range(<Py_ssize_t>self.decays.size()):
                decays[h] = min(seconds, 1e30) * rates[h]
            exps_by_series(decays, self.decays.size())
            for h in range(H):
                decays[h] = decays[h] if decays[h] > FADED else 0
            if H == USUAL_MEMORIES:  # which the compiler unrolls
                scale(row + HEAD, decays, self.blocks, USUAL_MEMORIES)
            else:
                scale(row + HEAD, decays, self.blocks, H)
            if floor(now * self.flushes) != floor(row[AT] * self.flushes):
                flush(row, entity.row.size())
            if self.broken_block:
                self.broken_run(entity)[0] = broken
            row[AT], row[AWAITED] = now, row[AWAITED] * decays[self.memory(1)]
        return 0

    cdef inline void take(self, Entity entity, const Step* step) noexcept nogil:
        if step.kind == RECORD:
            self.add_record(entity, step.numbers, step.size)
            return
        if step.was >= 0:
            self.take_label(entity, step.was, step.since)
        else:
            entity.row[AWAITED] -= decay(entity.row[AT] - step.since, self.spans[self.memory(1)])
            entity.row[AWAITED] = max(0, entity.row[AWAITED])
        if step.label < 0:
            return
        self.add_label(entity, step.label)
        cdef Run* run = <Run*>&entity.row[RUN]
        if step.was < 0 or not mend(run, self.broken_run(entity), step.label, step.since):
            extend(run, self.broken_run(entity), step.label, entity.row[AT])

    cdef int save(self, Entity entity, Step* step) except -1 nogil:
        """With one more step. Its timer is a whole number of the longest half-life, so that it seldom changes."""
        cdef int halvings
        entity.row.resize(HEAD + self.blocks * self.H)
        step.time = entity.row[AT]
        self.take(entity, step)
        cdef double span = self.spans[self.H - 1]
        cdef double weight = max(self.block(entity, COUNT)[self.H - 1], self.block(entity, LABELS)[self.H - 1])
        frexp(weight / NOTHING, &halvings)
        cdef const char* value = <const char*>entity.row.data()
        cdef size_t size = entity.row.size() * sizeof(double)
        if entity.journal.add(step, size // 2):
            value, size = entity.journal.bytes.data(), entity.journal.bytes.size()
        cdef double ends = (floor(step.time / span) + 1 + max(0, halvings)) * span
        return self.store.put_at(entity.found, entity.key.data(), entity.key.size(), ends, value, size)

    cdef bint read_numbers(self, Event event, double* values) noexcept:
        cdef Py_ssize_t i, unmatched = 0
        cdef size_t n
        cdef const Cell* cell
        for i in range(event.own):
            unmatched += has_number(&event.cells[i])
        for n in range(self.number_fields.size()):
            values[n] = NAN
            for i in range(event.own):
                cell = &event.cells[i]
                if cell.field == self.number_fields[n] and has_number(cell):
                    values[n], unmatched = max(-1e30, min(1e30, cell.number)), unmatched - 1
                    break
        return unmatched > 0 and not self.is_full

    cpdef int enrich(self, Event event, double now, double own_time) except -1:
        cdef Py_ssize_t n
        cdef Entity entity
        self.has_others = self.read_numbers(event, self.values.data())
        for n in range(len(self.shown)):
            entity = <Entity>self.shown[n]
            if self.spell(entity.key, n, event):
                self.load(entity, now)
                self.describe(entity, event)
        return 0

    cdef const double* numbers_of(self, Entity entity) noexcept nogil:
        if self.H == USUAL_MEMORIES:
            self.measure(entity.row.data(), self.numbers_shown.data(), USUAL_MEMORIES)
        else:
            self.measure(entity.row.data(), self.numbers_shown.data(), self.H)
        return self.numbers_shown.data()

    cdef int describe(self, Entity entity, Event event) except -1:
        cdef PyObject** slots = entity.slots.data()
        cdef const double* numbers = self.numbers_of(entity)
        cdef const double* row = entity.row.data()
        cdef Py_ssize_t i, last = entity.slots.size() - 1
        event.cells.resize(event.cells.size() + last + 1)
        cdef Cell* cell = event.cells.data() + event.cells.size() - (last + 1)
        cell[0] = Cell(slots[0], NULL, numbers[0], 0, BOOLEAN)
        cell += slots[0] != NULL
        for i in range(1, last):
            put_number(&cell, slots[i], numbers[i])
        if row[RUN] and self.shows_classes() and slots[last] != NULL:
            cell.field = slots[last]
            hold_value(cell, self.outcomes[<Py_ssize_t>row[RUN_CLASS]], [])
            cell += 1
        event.cells.resize(cell - event.cells.data())
        return 0

    cdef inline void measure(self, const double* row, Out out, Py_ssize_t H) noexcept nogil:
        cdef const double* sums = row + HEAD
        cdef const double* labels = sums + LABELS * H
        cdef const double* n
        cdef Py_ssize_t i, h, c, classes = self.class_blocks.size(), week = min(2, H - 1)
        cdef double mean, size, overall, skew = self.skew
        out[0], out[1], out[2] = isnan(row[LAST]), row[AT] - row[LAST], rint(row[AWAITED] * 100) / 100
        out[3], out[4] = sums[COUNT * H], sums[COUNT * H + week]
        out += 5
        for i in range(<Py_ssize_t>self.values.size()):
            n = sums + self.number_blocks[i] * H
            out[0] = out[1] = out[2] = out[3] = out[4] = NAN
            if n[H - 1] > 0 and n[SIZE * H + H - 1] > 0:
                mean, size = n[SUM * H + H - 1] / n[H - 1], n[SIZE * H + H - 1] / n[H - 1]
                for c in range(2):
                    h = max(0, H - 2 + c)
                    out[c] = 1 + (
                        self.values[i] * (n[h] + MEAN_PRIOR) - (n[SUM * H + h] + MEAN_PRIOR * mean)
                    ) / (n[SIZE * H + h] + MEAN_PRIOR * size)
                    h = week if c else 1 if H > 2 else 0
                    out[2 + c] = 1 + ((n[SUM * H + h] + mean) / (n[h] + 1) - mean) / size
                out[4] = n[PEAK * H + week]
            out += 5
        for c in range(classes if self.shows_classes() else min(1, classes)):
            overall = self.overall(c)
            for h in range(H):
                size = labels[h] + silent(sums, H, h, skew) + SHARE_PRIOR
                out[h] = ((self.hits(sums, c, h) if c else sums[FIRST_HITS * H + h]) + SHARE_PRIOR * overall) / size
            out += H
        if classes:
            size = row[LIFE_LABELS] + silent(sums, H, H - 1, skew) + LIFE_PRIOR
            out[0] = (row[LIFE_HITS] + LIFE_PRIOR * self.overall(0)) / size
            out += 1
        out[0] = NAN if not row[RUN] else row[RUN] if row[RUN_CLASS] == 0 else -row[RUN]
        out[1] = row[AT] - row[RUN_BEGAN] if row[RUN] else NAN

    cdef inline double overall(self, Py_ssize_t c) noexcept nogil:
        """Where one class comes sooner, it would be all of the labels, so the waiting records count too."""
        return (self.class_counts[c] + 0.5) / (
            self.all_labels + self.skew * max(0, self.all_records - self.all_labels) + 1
        )

    cdef double hits(self, const double* sums, Py_ssize_t c, Py_ssize_t h) noexcept nogil:
        """The second class has no block: it is what the others leave, so two classes need one."""
        if c != 1:
            return sums[self.class_blocks[c] * self.H + h]
        cdef double left = sums[LABELS * self.H + h]
        for c in range(<Py_ssize_t>self.class_blocks.size()):
            if c != 1:
                left -= self.hits(sums, c, h)
        return max(0, left)

    cpdef int observe(self, Event event, double now) except -1:
        if self.has_others:
            self.track_numbers(event)
        return self.count_record()

    cdef int count_record(self) except -1 nogil:
        cdef Step step
        self.all_records += 1
        step.kind, step.size = RECORD, self.values.size()
        copy(self.values.begin(), self.values.end(), &step.numbers[0])
        return self.save_each(&step)

    cdef int save_each(self, Step* step) except -1 nogil:
        cdef size_t n
        for n in range(self.counted):
            if (<Entity>self.entity(n)).key.size():
                self.save(<Entity>self.entity(n), step)
        return 0

    cdef void add_record(self, Entity entity, const double* values, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t i, h, H = self.H
        cdef double* row = entity.row.data()
        cdef double* n
        cdef double value
        row[LAST], row[AWAITED] = row[AT], row[AWAITED] + 1
        for h in range(H):
            row[HEAD + COUNT * H + h] += 1
        for i in range(size):
            if isnan(values[i]):
                continue
            n = self.block(entity, self.number_blocks[i])
            self.raise_peak(n, values[i])
            value = self.bounded(n, values[i])
            for h in range(H):
                n[PRESENT * H + h] += 1
                n[SUM * H + h] += value
                n[SIZE * H + h] += fabs(value)

    cdef inline double bounded(self, const double* n, double value) noexcept nogil:
        """One wild value would spoil the entity's means for as long as its longest memory."""
        cdef double size = n[SIZE * self.H + self.H - 1]
        if n[self.H - 1] < 2.5 or size <= 0:
            return value
        size *= WILDEST / n[self.H - 1]
        return max(-size, min(size, value))

    cdef inline void raise_peak(self, double* n, double value) noexcept nogil:
        """The peak is the highest ratio to the longest memory's mean, fading as the counts do."""
        cdef Py_ssize_t H = self.H, place = PEAK * H + self.memory(2)
        cdef double size = n[SIZE * H + H - 1]
        if size > 0:
            n[place] = max(n[place], min(1e30, 1 + (value * n[H - 1] - n[SUM * H + H - 1]) / size))

    cdef bint is_strange(self, const Cell* cell) except -1:
        name = (<Field>cell.field).name
        return has_number(cell) and name not in self.passed_over and name not in self.numbers

    cdef int track_numbers(self, Event event) except -1:
        cdef Py_ssize_t i
        cdef const Cell* cell
        for i in range(event.own):
            cell = &event.cells[i]
            if not self.is_strange(cell):
                continue
            name = (<Field>cell.field).name
            if not (self.context.is_number(name) and self.wants_number(name)):
                self.passed_over.add(name)
            elif len(self.numbers) < TRACKED_NUMBERS:
                self.numbers.append(name)
                self.number_blocks.push_back(self.blocks)
                self.values.push_back(max(-1e30, min(1e30, cell.number)))
                self.blocks += NUMBER_BLOCKS
                self.lay_out()
            elif not self.is_full:
                self.is_full = True
                logger.warning(
                    "history follows %d numeric fields, so %s and later ones have none. To choose, start again "
                    "with --ignore '*.FIELD_*' for each field that needs no history", TRACKED_NUMBERS, shown(name),
                )
        return 0

    cdef bint wants_number(self, str name) except -1:
        """False if --ignore leaves out all of its features."""
        return any([
            self.context.wants(explanations.history_name((<Entity>entity).name, what, name, span))
            for entity in self.shown for what in ("ratio", "trend", "peak") for span in self.spans
        ])

    cdef Py_ssize_t find_class(self, str label) noexcept:
        cdef Py_ssize_t c
        for c in range(min(len(self.classes), TRACKED_CLASSES)):
            if is_same(<str>self.classes[c], label):
                return c
        return -1

    cdef Py_ssize_t class_of(self, str label) except -1:
        """Past the tracked classes, one more stands for all others."""
        cdef Py_ssize_t c = self.find_class(label)
        if c >= 0:
            return c
        c = len(self.classes)
        if c <= TRACKED_CLASSES:
            self.classes.append(label)
            self.class_blocks.push_back(FIRST_HITS if c == 0 else -1 if c == 1 else self.blocks)
            self.class_counts.push_back(0)
            self.blocks += c > 1
            self.lay_out()
        return min(c, TRACKED_CLASSES)

    cpdef int label(self, Event event, LabelNews news) except -1:
        cdef Py_ssize_t n, c = -1 if news.label is None else self.class_of(news.label)
        cdef Py_ssize_t was = -1 if news.old is None else self.class_of(news.old)
        for n in range(<Py_ssize_t>self.counted):
            if self.spell((<Entity>self.entity(n)).key, n, event):
                self.load(<Entity>self.entity(n), news.now)
        return self.count_label(c, was, news.now, news.old_time if was >= 0 else news.scored_at)

    cdef int count_label(self, Py_ssize_t c, Py_ssize_t was, double now, double since) except -1 nogil:
        cdef Step step
        if c >= 0:
            self.class_counts[c] += 1
        if was >= 0:
            self.class_counts[was] = max(0, self.class_counts[was] - 1)
        self.all_labels = max(0, self.all_labels + (c >= 0) - (was >= 0))
        if c >= 0 > was:
            self.delays[2 * (c > 0)] += max(0, now - since)
            self.delays[2 * (c > 0) + 1] += 1
        self.weigh_delays()
        step.kind, step.label, step.was, step.since = LABEL, c, was, since
        return self.save_each(&step)

    cdef void take_label(self, Entity entity, Py_ssize_t c, double time) noexcept nogil:
        cdef double* row = entity.row.data()
        cdef double* sums = self.block(entity, LABELS)
        cdef double* hits
        cdef double left
        cdef Py_ssize_t h
        for h in range(self.H):
            left = decay(row[AT] - time, self.spans[h])
            sums[h] = max(0, sums[h] - left)
            if c != 1:
                hits = &self.block(entity, self.class_blocks[c])[h]
                hits[0] = max(0, hits[0] - left)
        row[LIFE_LABELS], row[LIFE_HITS] = max(0, row[LIFE_LABELS] - 1), max(0, row[LIFE_HITS] - (c == 0))

    cdef void add_label(self, Entity entity, Py_ssize_t c) noexcept nogil:
        cdef double* row = entity.row.data()
        cdef Py_ssize_t h
        for h in range(self.H):
            self.block(entity, LABELS)[h] += 1
            if c != 1:
                self.block(entity, self.class_blocks[c])[h] += 1
        row[LIFE_LABELS], row[LIFE_HITS] = row[LIFE_LABELS] + 1, row[LIFE_HITS] + (c == 0)

    def restart(self, double now, double was):
        """Take all that has happened to be of this time."""
        cdef Entity entity = Entity()

        def moved(key, time, bytes value):
            self.read(entity, value, len(value), was)
            if self.broken_block:
                self.broken_run(entity).odd_labels = 0
            row = array("d", entity.row)
            time += now - row[AT]
            row[AT], row[LAST], row[RUN_BEGAN] = now, row[LAST] if isnan(row[LAST]) else now, now
            return time, row.tobytes()

        self.store.rewrite(moved)

    def sentence(self, name, value):
        cdef Entity entity
        if name not in self.meanings:
            return None
        entity, what, subject, span = self.meanings[name]
        tracked = self.classes[0] if self.classes else None
        if what == "share":
            counts = self.counts_behind(value, entity, subject or tracked, span)
            return explanations.share_sentence(value, counts, entity.name, subject or tracked, span)
        return explanations.history_sentence(value, tracked, self.spans.back(), entity.name, what, subject, span)

    cdef counts_behind(self, double share, Entity entity, str label, span):
        """The labels of that class and of all, or None if the share is not that of the row in hand."""
        cdef double hits, labels, prior
        if label not in self.classes or <Py_ssize_t>entity.row.size() != HEAD + self.blocks * self.H:
            return None
        c = self.classes.index(label)
        h = self.H - 1 if span is None else list(self.spans).index(span)
        if span is None:
            hits, labels, prior = entity.row[LIFE_HITS], entity.row[LIFE_LABELS], LIFE_PRIOR
        else:
            hits, prior = self.hits(self.block(entity, 0), c, h), SHARE_PRIOR
            labels = self.block(entity, LABELS)[<Py_ssize_t>h]
        size = labels + silent(self.block(entity, 0), self.H, h, self.skew) + prior
        return (hits, labels) if <float>((hits + prior * self.overall(c)) / size) == share else None

    def erase(self, erasure):
        Operator.erase(self, erasure)
        for name, fields in zip(self.context.settings.entity_names, self.entities):
            if erasure.name not in fields:
                erasure.remains.append(f"Each {name} that its records named keeps its history.")

    def texts(self):
        return {*self.classes, *self.numbers}

    def forget(self, erasure):
        if len(self.classes) > 2:
            erasure.remains += [
                f"History's features that are named after the class {shown(label)} keep that name."
                for label in self.classes[1:]
                if label in erasure.suspects and label not in erasure.held
            ]
        for names in (self.classes, self.numbers):
            names[:] = [stand_in() if name in erasure.gone else name for name in names]

    def recall(self, Py_ssize_t number, values, double now):
        """One entity's statistics by memory, or None if it has none."""
        cdef Entity entity = Entity()
        cdef Py_ssize_t h, c
        entity.key = bytes([number]) + "\0".join(values).encode()
        self.load(entity, now)
        row, H = list(entity.row), self.H
        sums = [row[start:start + H] for start in range(HEAD, len(row), H)]
        if isnan(row[LAST]) and not row[RUN]:
            return None
        return {
            "last": None if isnan(row[LAST]) else row[LAST],
            "records": sums[COUNT],
            "labels": sums[LABELS],
            "classes": {
                label: [self.hits(self.block(entity, 0), c, h) for h in range(H)]
                for c, label in enumerate(self.classes[:None if len(self.classes) <= TRACKED_CLASSES else 1])
            },
            "means": {
                name: [s / n if n else None for n, s in zip(sums[block], sums[block + SUM])]
                for name, block in zip(self.numbers, self.number_blocks)
            },
            "run": {
                "label": self.classes[int(row[RUN_CLASS])] if row[RUN_CLASS] < TRACKED_CLASSES else None,
                "length": int(row[RUN]),
                "began": row[RUN_BEGAN],
            } if row[RUN] else None,
        }


@cython.final
cdef class Calendar(Operator):
    """The hour and the day of the week, of the record's own time."""

    cdef str prefix
    cdef PyObject* hour
    cdef PyObject* weekday

    def __init__(self, context):
        Operator.__init__(self, context)
        self.prefix = f"{context.settings.time or 'time'}."
        self.hour, self.weekday = self.field(f"{self.prefix}hour"), self.field(f"{self.prefix}weekday")

    cpdef int enrich(self, Event event, double now, double own_time) except -1:
        cdef double days = floor(own_time / 86400)
        add_number(event, self.hour, (own_time - days * 86400) / 3600)
        return add_number(event, self.weekday, days + 3 - 7 * floor((days + 3) / 7))

    def sentence(self, name, value):
        return explanations.calendar_sentence(name.removeprefix(self.prefix), value) if name in self.fields else None
