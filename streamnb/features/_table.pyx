"""--table: gives a record the columns of its key's latest row at or before its time.

A key's entry is the versions of its row, by time, so rows may come early and in any order. A version
is a time and its cells, and a cell is its column's number, its kind and its value.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport INFINITY, fabs, isnan
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.features._operator cimport FUTURE_VERSIONS, PAST_VERSIONS, Operator, SourceTally
from streamnb.records._cells cimport (
    BLANK, BOOLEAN, NUMERAL, REAL, TEXT, Cell, Field, field_named, has_number, value_of,
)
from streamnb.records._events cimport Event, append_text
from streamnb.records._spelling cimport respell_key
from streamnb.state._names cimport ByteReader, ByteWriter, put_text
from streamnb.state._store cimport Entry, value_in

from ..errors import EventError, shown
from ..records import limits
from ..records.spelling import is_doubtful
from . import explanations
from .table_columns import TableColumns

cdef double LARGEST = limits.LARGEST_NUMBER
cdef double DELETED_FOR = 86400  # a deleted row is held so long, for records that are late

cdef struct Version:
    double time
    const char* cells
    size_t size  # 0 if the row is deleted. Otherwise the cells are followed by one byte

cdef struct Column:
    PyObject* field
    Py_ssize_t place  # among a record's named cells, or -1
    bint is_feature, is_key, has_kind, holds_numbers

cdef enum:  # in place of a column's number
    NEW = -2
    LEFT_OUT = -1


@cython.final
cdef class SideTable(Operator):
    """A row's last two named cells are its Kafka key and whether it is deleted."""

    cdef object names
    cdef dict numbers  # of the columns, by their own names
    cdef vector[Column] columns
    cdef string key_text, held  # the record's cells point into `held`
    cdef vector[Version] versions
    cdef ByteWriter cells, entry
    cdef bint found

    cache_bytes = 1 << 26

    def __init__(self, context):
        Operator.__init__(self, context, [[context.subject]])
        self.names = TableColumns(context)
        self.numbers = {}
        self.tally = SourceTally(context.stored and context.stored["tally"])
        for column in self.names.listed:
            self.lay_out(column)

    def export(self):
        return {"columns": list(map(list, self.names.listed)), "tally": self.tally.export()}

    cdef int lay_out(self, column) except -1:
        settings, name = self.context.settings, self.names.feature(column.name)
        field = self.fields[name] = field_named(name)
        number = self.numbers[column.name] = self.names.numbers[column.name]
        self.columns.resize(len(self.names.listed))
        self.columns[number] = Column(
            <PyObject*>field, self.context.place_of(name) if name in settings.named_fields else -1,
            self.context.wants(name) and name not in settings.key_fields, name in settings.spelled_fields,
            column.holds_numbers is not None, column.holds_numbers,
        )
        return 0

    cdef int load(self, double now) except -1:
        """The key's versions, which last until the store's next call."""
        cdef Entry* entry = self.store.find(self.key_text.data(), self.key_text.size())
        cdef ByteReader source
        cdef Version version
        self.versions.clear()
        if entry == NULL or entry.time < now:
            return 0
        source.at, source.end = value_in(entry), value_in(entry) + entry.size
        while source.at < source.end:
            version.time = source.number()
            version.size = source.count()
            version.cells = source.skip(version.size)
            self.versions.push_back(version)
        return 0

    cdef inline size_t versions_until(self, double time) noexcept:
        cdef size_t count = 0
        while count < self.versions.size() and self.versions[count].time <= time:
            count += 1
        return count

    cpdef int enrich(self, Event event, double now, double own_time) except -1:
        cdef ByteReader source
        self.spell(self.key_text, 0, event)
        self.load(now)
        cdef size_t count = self.versions_until(own_time)
        self.found = count and self.versions[count - 1].size
        if self.found:
            self.held.assign(self.versions[count - 1].cells, self.versions[count - 1].size)
            source.at, source.end = self.held.data(), self.held.data() + self.held.size() - 1
            while source.at < source.end:
                give_cell(&self.columns[source.count()], &source, event)
        return 0

    cpdef int observe(self, Event event, double now) except -1:
        self.tally.sought += not self.key_text.empty()
        self.tally.matched += self.found
        return 0

    cpdef Py_ssize_t feed(self, Event event, double now, bint in_turn) except -1:
        """A row whose time is NaN replaces the latest version."""
        cdef Cell kafka_key = event.named[event.named.size() - 2]
        cdef bint deleted = event.named.back().kind != BLANK and is_true(&event.named.back())
        if not self.spell(self.key_text, 0, event):
            if kafka_key.kind >= NUMERAL and kafka_key.kind <= TEXT and kafka_key.size:
                respell_key(&kafka_key)
            self.key_text.assign(1, <char>0)
            append_text(self.key_text, &kafka_key)
            if self.key_text.size() == 1:
                raise EventError(f"a row of this table needs the field {shown(self.context.subject)}")
        self.cells.clear()
        if not deleted:
            self.write_cells(event)
        self.tally.add_row(now if isnan(event.t) else event.t)
        self.load(now)
        cdef Version version = Version(event.t, self.cells.data(), self.cells.size())
        if deleted and isnan(event.t):
            return self.store.remove(self.key_text.data(), self.key_text.size()) if self.versions.size() else 0
        if isnan(event.t):
            version.time = self.versions.back().time if self.versions.size() else -INFINITY
        cdef size_t place = self.versions_until(version.time)
        if place and self.versions[place - 1].time == version.time:
            self.versions[place - 1] = version
        else:
            self.versions.insert(self.versions.begin() + place, version)
        return self.save(now, in_turn)

    cdef Py_ssize_t save(self, double now, bint in_turn) except -1:
        cdef Py_ssize_t i, count = self.versions.size(), past = self.versions_until(now)
        cdef Version last = self.versions.back()
        self.entry.clear()
        for i in range(max(0, max(past, count - FUTURE_VERSIONS if in_turn else 0) - PAST_VERSIONS), count):
            self.entry.put_double(self.versions[i].time)
            self.entry.put_bytes(self.versions[i].cells, self.versions[i].size)
        self.store.put(
            self.key_text.data(), self.key_text.size(), INFINITY if last.size else max(last.time, now) + DELETED_FOR,
            self.entry.data(), self.entry.size(),
        )
        return count - past

    cdef int write_cells(self, Event event) except -1:
        """A row that is refused changes no column."""
        cdef Py_ssize_t i, number, count = self.columns.size()
        cdef const Cell* cell
        changed = []
        for i in range(event.own):
            cell = &event.cells[i]
            name = (<Field>cell.field).name
            number = self.numbers.get(name, NEW)
            if number == NEW and not self.names.is_wanted(name):
                number = LEFT_OUT
                if len(self.numbers) < 10_000:
                    self.numbers[name] = LEFT_OUT
            if number == LEFT_OUT:
                continue
            if number != NEW and self.columns[number].has_kind:
                self.write_cell(number, cell, self.names.listed[number], self.columns[number].holds_numbers)
                continue
            changed.append(column := self.names.decided(name, has_number(cell), value_of(cell)))
            if number == NEW:
                number, count = count, count + 1
            self.write_cell(number, cell, column, column.holds_numbers)
        self.cells.put_count(0)
        for column in changed:
            self.names.put(column)
            self.lay_out(column)
        return 0

    cdef inline int write_cell(self, Py_ssize_t number, const Cell* cell, column, bint holds_numbers) except -1:
        self.cells.put_count(number)
        if (has_number(cell) and fabs(cell.number) <= LARGEST) if holds_numbers else cell.kind == BOOLEAN:
            self.cells.put_count(REAL if cell.kind == NUMERAL else cell.kind)
            self.cells.put_double(cell.number)
            return 0
        self.cells.put_count(TEXT)
        if cell.kind == TEXT and not holds_numbers:
            self.cells.put_bytes(cell.text, cell.size)
            return 0
        return put_text(&self.cells, self.names.text(column, value_of(cell)))

    def restart(self, now, was):
        """Its rows have their own times."""

    def erase(self, erasure):
        if erasure.name == self.context.subject:
            Operator.erase(self, erasure)
        elif erasure.name in self.fields:
            erasure.remains.append(f"The rows of --table {self.context.subject} keep it in their column.")

    def sentence(self, name, value):
        if name in self.fields:
            return explanations.table_sentence(self.context.subject, name[len(self.context.subject) + 1:], value)


cdef inline int give_cell(const Column* column, ByteReader* source, Event event) except -1:
    cdef Cell cell = Cell(column.field, NULL, 0, 0, source.count())
    if cell.kind != TEXT:
        cell.number = source.number()
    else:
        cell.size = source.count()
        cell.text = source.skip(cell.size)
    if cell.kind == TEXT and column.holds_numbers and is_doubtful(value_of(&cell)):
        return 0
    if column.is_feature:
        event.cells.push_back(cell)
    if column.place >= 0:
        if column.is_key and cell.size:
            respell_key(&cell)
        event.named[column.place] = cell
    return 0


cdef bint is_true(const Cell* cell) except -1:
    return str(value_of(cell)).lower() in ("true", "1")
