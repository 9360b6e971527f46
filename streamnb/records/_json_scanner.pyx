"""Takes the common JSON record, an object of scalars and such objects, straight into cells.

It judges nothing: whatever else it meets is left to the decoder in decoding.py, which has the last word.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from streamnb.records._block cimport Block, is_utf8
from streamnb.records._cells cimport Cell, field_named
from streamnb.records._events cimport Events, Span, hold_value, new_cell
from streamnb.records._json_tokens cimport closing_quote, is_blank, past_scalar, past_spaces
from streamnb.records._numerals cimport hold_text

import msgspec

from . import limits

cdef Py_ssize_t RECORD_BYTES = limits.MAX_RECORD_BYTES

cdef extern from *:
    """
    struct Key {
        std::string name;           // with the names of the objects round it
        size_t own = 0;             // where its own part begins
        Key* parent = nullptr;      // the innermost of those objects
        bool whole = false;         // its value is not flattened
        PyObject* field = nullptr;  // null for a name that is left to the decoder
        uint64_t record = 0;        // the last that had it
        Key* next = nullptr;        // what followed it there
    };
    """
    cdef cppclass Key:
        string name
        size_t own
        Key* parent
        bint whole
        PyObject* field
        uint64_t record
        Key* next

cdef enum:
    REMEMBERED_KEYS = 1 << 17
    NAME_LENGTH = 200
    LEVELS = 8


@cython.final
cdef class JsonScanner:
    """For one thread. A record is left to the decoder too if it has any of the `suspect`
    fields, any of the `stand_ins` as text, an object in one of the `whole` fields, or a nested name
    that begins with `$`."""

    cdef frozenset suspect, whole
    cdef vector[string] stand_ins
    cdef object decode
    cdef unordered_map[string, Key] keys
    cdef Key opening  # stands before a record's first key
    cdef uint64_t records

    def __init__(self, suspect=(), stand_ins=(), whole=()):
        self.suspect, self.stand_ins = frozenset(suspect), [text.encode() for text in stand_ins]
        self.decode, self.whole = msgspec.json.Decoder(str).decode, frozenset(whole)

    cdef const char* past_string(
        self, const char* at, const char* end, Cell* cell, Events events, bint utf8
    ) except? NULL nogil:
        cdef const char* quote = closing_quote(at + 1, end, utf8)
        cdef size_t i
        if quote != NULL:
            hold_text(cell, at + 1, quote - at - 1)
        else:  # it has escapes, which the library reads
            i = 1
            while i < <size_t>(end - at) and at[i] != c'"':
                i += 1 + (at[i] == c'\\')
            if i >= <size_t>(end - at):
                return NULL
            quote = at + i
            with gil:
                try:
                    hold_value(cell, self.decode(at[:i + 1]), events.kept)
                except (msgspec.DecodeError, UnicodeError):
                    return NULL
        for i in range(self.stand_ins.size()):
            if cell.size == self.stand_ins[i].size():
                if not memcmp(cell.text, self.stand_ins[i].data(), cell.size):
                    return NULL
        return quote + 1

    cdef Key* key(self, Key* parent, const char* own, Py_ssize_t size) except NULL nogil:
        cdef string name
        if parent != NULL:
            name.append(parent.name).push_back(c'.')
        name.append(own, size)
        cdef Key* key = &self.keys[name]
        if not key.record or key.parent != parent:
            key.name, key.own, key.parent = name, name.size() - size, parent
            key.field = NULL
            with gil:
                field, part = field_named(name.decode()), own[:size]
                key.whole = field.name in self.whole
                odd = parent != NULL and (part.startswith(b"$") or part in <list>self.stand_ins)
                if field.index >= 0 and field.name not in self.suspect and not odd:
                    key.field = <PyObject*>field
        return key

    cdef int scan(self, const char* at, const char* end, Events events, bint utf8) except -1 nogil:
        """Add one record, or an empty place for it. Gives whether it was taken."""
        cdef size_t first = events.cells.size()
        cdef bint taken = end - at < RECORD_BYTES - 2 and self.members(at, end, events, utf8)
        if not taken:
            events.cells.resize(first)
        events.spans.push_back(Span(first, <int32_t>(events.cells.size() - first) if taken else -1))
        return taken

    cdef inline int members(
        self, const char* at, const char* end, Events events, bint utf8
    ) except -1 nogil:
        cdef Key* last = &self.opening
        cdef Key* key
        cdef Key* parent = NULL
        cdef Key* outer[LEVELS]
        cdef const char* quote
        cdef Py_ssize_t size, depth = 0
        cdef Cell* cell
        cdef char opener = c'{'
        self.records += 1
        while True:
            at = past_spaces(at, end)
            if at < end and at[0] == c'}' and opener == c',':
                if not depth:
                    return past_spaces(at + 1, end) == end
                at, depth, parent = at + 1, depth - 1, outer[depth - 1]
                continue
            if at == end or at[0] != opener:
                return False
            at, opener = past_spaces(at + 1, end), c','
            if at == end or at[0] != c'"':
                return False
            at, key = at + 1, last.next
            size = key.name.size() - key.own if key != NULL and key.parent == parent else end - at
            if size < end - at and at[size] == c'"' and not memcmp(at, key.name.data() + key.own, size):
                quote = at + size
            else:
                quote = closing_quote(at, end, utf8)
                if quote == NULL or quote - at > NAME_LENGTH:
                    return False
                key = last.next = self.key(parent, at, quote - at)
            if key.record == self.records:
                return False
            key.record, last, at = self.records, key, past_spaces(quote + 1, end)
            if key.field == NULL or at == end or at[0] != c':':
                return False
            at = past_spaces(at + 1, end)
            if at == end:
                return False
            if at[0] == c'{':
                if key.whole or depth == LEVELS:
                    return False
                outer[depth] = parent
                depth, parent, opener = depth + 1, key, c'{'
                continue
            cell = new_cell(events.cells)
            cell.field = key.field
            if at[0] == c'"':
                at = self.past_string(at, end, cell, events, utf8)
            else:
                at = past_scalar(at, end, cell)
            if at == NULL:
                return False

    cdef Events begin(self, source):
        cdef Events events = Events()
        events.kept.append(source)
        if self.keys.size() > REMEMBERED_KEYS:
            self.keys.clear()
            self.opening.next = NULL
        return events

    def lines(self, Block block not None, int64_t first):
        """A row for each line that is not blank, and the rows that are left to the decoder."""
        cdef Events events = self.begin(block)
        cdef vector[Py_ssize_t] left
        cdef Py_ssize_t line, lines = len(block)
        cdef const char* start
        cdef const char* end
        events.cells.reserve(len(block.data) // 12)
        with nogil:
            for line in range(lines):
                start, end = block.start + block.starts[line], block.end_of(line)
                if not is_blank(start, end):
                    events.lines.push_back(first + line)
                    if not self.scan(start, end, events, block.is_text(line)):
                        left.push_back(events.spans.size() - 1)
        return events, left

    def values(self, list values not None):
        """A row for each value, which is bytes or None, and the rows that are left."""
        cdef Events events = self.begin(values.copy())
        cdef const char* start
        left = []
        for value in values:
            if type(value) is not bytes:
                events.spans.push_back(Span(0, -1))
            else:
                start = PyBytes_AS_STRING(value)
                if self.scan(start, start + PyBytes_GET_SIZE(value), events, False):
                    continue
                if not (<bytes>value).isascii() and is_utf8(value):
                    events.spans.pop_back()
                    if self.scan(start, start + PyBytes_GET_SIZE(value), events, True):
                        continue
            left.append(events.spans.size() - 1)
        return events, left
