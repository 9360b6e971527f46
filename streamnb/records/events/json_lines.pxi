# Takes the common JSON record, an object of scalars and such objects, straight into cells. It judges
# nothing: whatever else it meets is left to the decoder in decoding.py, which has the last word.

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


cdef inline const char* past_spaces(const char* at, const char* end) noexcept nogil:
    while at < end and (at[0] == c' ' or at[0] == c'\t' or at[0] == c'\n' or at[0] == c'\r'):
        at += 1
    return at


cdef inline bint is_blank(const char* at, const char* end) noexcept nogil:
    """A byte-order mark may begin any line, where files were joined."""
    if end - at >= 3 and not memcmp(at, b"\xef\xbb\xbf", 3):
        at += 3
    while at < end and (at[0] == c' ' or c'\t' <= at[0] <= c'\r'):
        at += 1
    return at == end


cdef inline const char* past_digits(const char* at, const char* end) noexcept nogil:
    while at < end and c'0' <= at[0] <= c'9':
        at += 1
    return at


cdef inline const char* closing_quote(const char* at, const char* end, bint utf8) noexcept nogil:
    cdef uint8_t byte
    cdef uint64_t word, ones = 0x0101010101010101ULL, high = 0 if utf8 else 0x80 * ones
    while end - at >= 8:
        memcpy(&word, at, 8)
        # A subtraction borrows into the top bit of a byte that is a quote, a backslash or a control.
        if (
            ((word ^ ones * c'"') - ones | (word ^ ones * c'\\') - ones | word - 0x20 * ones)
            & ~word & 0x80 * ones
        ) or word & high:
            break
        at += 8
    while at < end:
        byte = at[0]
        if byte == c'"':
            return at
        if byte == c'\\' or byte < 0x20 or (byte >= 0x80 and not utf8):
            return NULL
        at += 1
    return NULL


cdef inline const char* past_number(const char* start, const char* end, Cell* cell) noexcept nogil:
    cdef const char* digits = start + (start[0] == c'-')
    cdef const char* whole
    cdef const char* at = past_short_number(start, end, &cell.number, &whole)
    if at != NULL and at < end and at[0] | 0x20 != c'e' and (digits[0] != c'0' or whole - digits == 1):
        cell.kind = REAL if at > whole else INTEGER
        if at == whole:
            cell.number += 0.0  # an integer has no negative zero
        return at
    at = whole = past_digits(digits, end)
    if whole == digits or (digits[0] == c'0' and whole - digits > 1):
        return NULL
    if at < end and at[0] == c'.':
        at = past_digits(at + 1, end)
        if at == whole + 1:
            return NULL
    if at < end and (at[0] == c'e' or at[0] == c'E'):
        at += 1 + (at + 1 < end and (at[1] == c'+' or at[1] == c'-'))
        at = past_digits(at, end)
    if not read_double(start, at, &cell.number):
        return NULL
    cell.kind = REAL if at > whole else INTEGER
    if at == whole:
        if fabs(cell.number) >= EXACT:
            cell.kind, cell.text, cell.size = NUMERAL, start, at - start
            return at if whole - digits <= 19 else NULL
    return at


cdef inline const char* past_scalar(const char* at, const char* end, Cell* cell) noexcept nogil:
    if at[0] <= c'9':
        return past_number(at, end, cell)
    if end - at >= 4 and not memcmp(at, b"null", 4):
        cell.kind = BLANK
        return at + 4
    cell.kind, cell.number = BOOLEAN, at[0] == c't'
    if end - at >= 4 and not memcmp(at, b"true", 4):
        return at + 4
    return at + 5 if end - at >= 5 and not memcmp(at, b"false", 5) else NULL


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
