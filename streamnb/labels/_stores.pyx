"""Finds a waiting record by its id, and by its timer."""

cimport cython
from libc.math cimport INFINITY, isnan, nextafter
from libc.stdint cimport uint8_t

from streamnb.labels._waiting cimport AMBIGUOUS, HELD, LABEL, LEARNED, ORIGIN, UNDATED, WHOLE
from streamnb.records._cells cimport BLANK, Field, text_of
from streamnb.records._events cimport Reading, append_text
from streamnb.state._names cimport set_text
from streamnb.state._store cimport key_in

from ..errors import EventError, shown
from ._waiting import STAGES


cdef inline int counted_as(int stage, size_t key_size) noexcept:
    return HELD if stage == LABEL and not key_size else stage


@cython.final
cdef class WaitingRecords:
    def __init__(self, stores, settings, Reading reading, stored, catch_up):
        stored, self.catch_up = stored or {}, catch_up
        self.stores = [stores.open("held", 1 << 25), stores.open("settling"), stores.open("waiting")]
        for number, store in enumerate(self.stores):
            self.by_number[number] = <PyObject*>store
        self.wait, self.names = settings.label_wait, NameTable(stored.get("names"))
        self.owner = settings.key_fields.index(settings.per) if settings.per else -1
        self.sizes = [stored.get("sizes", {}).get(stage, 0) for stage in STAGES]
        self.found = WaitingRecord(self.names, reading, len(settings.key_fields))
        self.last_times = [-INFINITY for _ in self.stores]

    def export(self):
        return {"names": self.names.export(), "sizes": self.stages()}

    def stages(self):
        """The last two are left out while there are none."""
        return {STAGES[stage]: self.sizes[stage] for stage in range(UNKNOWN) if self.sizes[stage] or stage < HELD}

    cdef int expect(self, const string& id) except -1:
        (<Store>self.by_number[WAITING]).approach()
        (<Store>self.by_number[WAITING]).expect(id.data(), id.size())
        (<Store>self.by_number[TIMED]).expect(id.data(), id.size())
        return 0

    cdef int look(self, Event event) except -1:
        """An id belongs to its key of --per. The first key to use it has it bare, so that a label
        need not name its key, and any other has it with a zero byte and the key."""
        cdef WaitingRecord found = self.found
        cdef int stage = UNKNOWN
        owner = None
        if self.owner >= 0 and event.named[self.owner].kind != BLANK:
            self.text.clear()
            append_text(self.text, &event.named[self.owner])
            owner = text_of(self.text.data(), self.text.size())
        if owner is not None and event.id.size():
            found.key = event.id
            found.key.push_back(0)
            found.key.append(self.text)
            stage = self.find()
        if stage == UNKNOWN:
            set_text(found.key, event.id.data(), event.id.size())
            stage = self.find()
        if stage != UNKNOWN and owner is None and found.flags & AMBIGUOUS:
            field = found.reading.named[self.owner]
            raise EventError(f"several keys have the id {shown(event.id.decode())}: give {shown(field)} too", field)
        if stage != UNKNOWN and owner is not None and found.owner not in (None, owner):
            found.key.push_back(0)
            found.key.append(self.text)
            stage, self.found_in = UNKNOWN, NOWHERE
        if stage == UNKNOWN or found.owner is None:
            found.owner = owner
        return stage

    cdef int find(self) except -1:
        cdef Entry* entry
        cdef int number
        self.found_in = NOWHERE
        if self.found.key.empty():
            return UNKNOWN
        for number in range(STORES - 1, -1, -1):
            if not (<Store>self.by_number[number]).size:
                continue
            entry = (<Store>self.by_number[number]).find(self.found.key.data(), self.found.key.size())
            if entry != NULL:
                if value_in(entry)[0] & OWED:
                    self.catch_up()
                self.found.load(value_in(entry), entry.size)
                self.found_in, self.found_as, self.found_time = number, self.found.stage, entry.time
                return self.found_as
        return UNKNOWN

    cdef int put(self, WaitingRecord record, int store, double time) except -1:
        cdef bint is_new = self.found_in == NOWHERE
        if not is_new:
            self.sizes[self.found_as] -= 1
            if self.found_in != store:
                (<Store>self.by_number[self.found_in]).remove(record.key.data(), record.key.size())
        self.sizes[counted_as(record.stage, record.key.size())] += 1
        (<Store>self.by_number[store]).put(record.key.data(), record.key.size(), time, self.out.data(), self.out.size())
        self.found_in = NOWHERE
        if is_new and record.owner is not None and record.key.find(<char>0) < record.key.size():
            self.mark_ambiguous(record.key.substr(0, record.key.find(<char>0)))
        return 0

    cdef Entry* owe(self, int store) noexcept:
        value_in((<Store>self.by_number[store]).newest)[0] |= OWED
        (<Store>self.by_number[store]).pinned = True
        return (<Store>self.by_number[store]).newest

    cdef int unpin(self) except -1:
        for store in self.stores:
            (<Store>store).unpin()
        return 0

    cdef int mark_ambiguous(self, const string& id) except -1:
        """The flags are an entry's second byte."""
        for store in self.stores:
            if entry := store.get(id):
                time, value = entry
                store.set(id, time, bytes([value[0], value[1] | AMBIGUOUS]) + value[2:])
        return 0

    cdef double next_timer(self, double until) except? -1:
        cdef double time, offset, earliest = INFINITY
        cdef int number
        for number in range(STORES):
            if (<Store>self.by_number[number]).size:
                offset = self.wait if number == WAITING else 0
                time = (<Store>self.by_number[number]).due(until - offset) + offset
                if time < earliest:
                    earliest, self.next_store = time, number
        return earliest

    cdef int pop(self) except -1:
        cdef Store store = <Store>self.by_number[self.next_store]
        if store.pinned and value_in(store.first())[0] & OWED:
            self.catch_up()
        cdef Entry* entry = store.pop()
        cdef int stage = <uint8_t>value_in(entry)[0]
        self.last_times[self.next_store], self.found_in = entry.time, NOWHERE
        self.sizes[counted_as(stage, entry.key_size)] -= 1
        if self.next_store != WAITING or stage == FEATURES:
            self.found.load(value_in(entry), entry.size)
            set_text(self.found.key, key_in(entry), entry.key_size)
            (<Store>self.by_number[WAITING]).expect(key_in(entry), entry.key_size)  # its id is to be remembered
        return stage

    cdef bint pop_settling(self) except -1:
        if (<Store>self.by_number[SETTLING]).due(INFINITY) == INFINITY:
            (<Store>self.by_number[SETTLING]).clear()
            self.last_times[SETTLING] = -INFINITY
            return False
        self.next_store = SETTLING
        self.pop()
        return True

    cdef bint is_tied(self, double time) noexcept:
        return time <= self.last_times[self.next_store] + (self.wait if self.next_store == WAITING else 0)

    cdef int pass_time(self, double until) except -1:
        cdef int number
        cdef double passed
        for number in range(STORES):
            passed = until - self.wait if number == WAITING else until
            if isnan(until):
                passed = nextafter(self.last_times[number], INFINITY)
            (<Store>self.by_number[number]).horizon = max((<Store>self.by_number[number]).horizon, passed)
            self.last_times[number] = -INFINITY
        return 0

    def clear(self):
        for store in self.stores:
            store.clear()
        self.sizes = [0 for _ in STAGES]

    def restart(self, double now, double was):
        """The times so far were those of arrival, and the clock stood at `was`. Let every wait begin now."""
        cdef WaitingRecord record = self.found

        def moved(key, double time, bytes value):
            record.load(value, len(value))
            if record.flags & UNDATED:
                return time, value
            record.scored_at = now
            if record.stage != LABEL:
                record.known_at, record.guess_at = [t + now - was for t in (record.known_at, record.guess_at)]
            record.write(&self.out)
            ahead = max(0, time - was) if store is not self.stores[WAITING] else 0
            return now + ahead, self.out.data()[:self.out.size()]

        for store in self.stores:
            store.rewrite(moved)

    def erase(self, erasure, settings, take_back):
        """`take_back(record)` has the models unlearn a whole one, and tells whether they did.
        Gives how many learned records they keep, or None if nothing matched."""
        cdef WaitingRecord record = self.found
        cdef Py_ssize_t place = settings.key_fields.index(erasure.name) if erasure.name in settings.key_fields else -1
        value, stays = erasure.value.encode(), []
        ids, dropped_names, kept_names = set(), set(), set()

        def matches(bytes key):
            self.text.clear()
            if place >= 0 and record.flags & ORIGIN:
                append_text(self.text, &record.event.named[place])
            if erasure.name == settings.id and key.partition(b"\0")[0] == value:
                return True
            is_owned = (erasure.name, record.owner) == (settings.per, erasure.value)
            return is_owned or key in ids or <bytes>self.text == value

        def sifted(bytes key, double time, bytes entry):
            cdef size_t i
            record.load(entry, len(entry))
            stage = counted_as(record.stage, len(key))
            if record.stage == LABEL and not key:
                key = record.awaited.encode()
            names = dropped_names if matches(key) else kept_names
            if record.flags & ORIGIN:
                names.add(record.lane)
            if record.flags & WHOLE:
                record.unpack()
                names.update([(<Field>record.event.cells[i].field).name for i in range(record.event.cells.size())])
            if names is kept_names:
                return time, entry
            ids.update([key] if key else [])
            self.sizes[stage] -= 1
            erasure.removed["ids" if record.stage == LEARNED else "waiting"] += 1
            unlearned = record.flags & WHOLE and record.taught is not None and take_back(record)
            erasure.removed["events"] += bool(unlearned)
            stays.append(record.stage == LEARNED and not unlearned)
            return None

        for store in (*self.stores, self.stores[TIMED]):  # a held label may lie before its record
            store.rewrite(sifted)
        self.dropped_names, self.kept_names = dropped_names, kept_names
        return sum(stays) if stays else None

    def forget(self, erasure):
        self.names.forget((erasure.gone | self.dropped_names) - erasure.held - self.kept_names)
