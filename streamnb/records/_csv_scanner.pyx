"""Takes the common CSV row, one line of plain or properly quoted cells, straight into cells.

It stops at any other line, which is left to Python's reader.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memchr
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.records._block cimport Block
from streamnb.records._cells cimport NUMERAL, TEXT, Cell, field_named
from streamnb.records._events cimport Events, Span, hold_value, new_cell
from streamnb.records._numerals cimport hold_text, past_digits, past_short_number
from streamnb.records._spelling cimport may_be_space, untype

from . import limits

cdef Py_ssize_t RECORD_BYTES = limits.MAX_RECORD_BYTES


cdef enum:  # the shapes of a cell that is made of digits and marks
    POINT = 1        # 0.25
    THOUSANDTHS = 2  # 1.234
    COMMA = 4        # anything with a comma
    SPACED = 8       # 1 234, 1'234 and 1.234.567

SHAPES = {"point": POINT, "thousandths": THOUSANDTHS, "comma": COMMA, "spaced": SPACED}


cdef inline uint8_t shape_of(const Cell* cell) noexcept nogil:
    cdef const char* point
    cdef uint8_t byte, shape = 0
    cdef uint32_t i
    if cell.kind == NUMERAL:
        point = <const char*>memchr(cell.text, c'.', cell.size)
        if point == NULL:
            return 0
        if past_digits(point + 1, cell.text + cell.size) != point + 4:
            return POINT
        return POINT if cell.text[cell.text[0] == c'-'] == c'0' else THOUSANDTHS
    for i in range(cell.size):
        byte = cell.text[i]
        if byte == c',':
            shape = COMMA
        elif may_be_space(byte) or byte == c'.' or byte == c"'":
            shape = shape or SPACED
        elif not (c'0' <= byte <= c'9' or byte == c'+' or byte == c'-' or byte | 0x20 == c'e'):
            return 0
    return shape


cdef int hold_odd_cell(
    Cell* cell, const char* start, Py_ssize_t size, bint doubled, Events events
) except -1 with gil:
    """False if it has space to strip. Within the scanner, this would take the GIL for every cell."""
    text = start[:size].decode()
    if doubled:
        hold_value(cell, text.replace('""', '"'), events.kept)
    else:
        hold_text(cell, start, size)
    return text == text.strip()


@cython.final
cdef class CsvScanner:
    """`names` has "" for a column to leave out. A row is left to Python if its cell in one of the
    `spelled` columns is among `doubtful`, which is in lower case, or would be spelled otherwise."""

    cdef list fields
    cdef vector[PyObject*] columns
    cdef vector[uint8_t] spelled, numeric
    cdef vector[string] doubtful
    cdef char separator
    cdef bint comma_is_mark
    cdef uint8_t unsure  # the shapes that are left to Python
    cdef Block block
    cdef bytes pointed   # the block, with a point for each comma
    cdef const char* pointed_start

    def __init__(self, names, str separator, spelled, doubtful):
        self.fields = [field_named(name) for name in names]
        self.separator, self.doubtful = ord(separator), [text.encode() for text in doubtful]
        for name, field in zip(names, self.fields):
            self.columns.push_back(<PyObject*>field if name else NULL)
            self.spelled.push_back(name in spelled)
        self.expect((), None, ())

    def expect(self, numeric, mark, unsure):
        """Say how the `numeric` columns write their numbers, and which SHAPES to leave."""
        self.numeric = [field.name in numeric for field in self.fields]
        self.comma_is_mark, self.unsure = mark == "comma", sum([SHAPES[s] for s in set(unsure)])

    cdef inline bint take_number(self, Cell* cell) noexcept nogil:
        """False if that is left to Python."""
        cdef const char* point
        cdef uint8_t shape = shape_of(cell)
        if shape == COMMA and self.comma_is_mark:
            hold_text(cell, self.pointed_start + (cell.text - self.block.start), cell.size)
            point = <const char*>memchr(cell.text, c'.', cell.size)
            return cell.kind == NUMERAL and past_digits(point + 1, cell.text + cell.size) > point + 1
        return not shape & self.unsure

    cdef bint respell(self, Cell* cell) noexcept nogil:
        """As `untyped` does. False if that is left to Python."""
        cdef size_t i, j
        for i in range(self.doubtful.size()):
            j = 0
            while j < cell.size == self.doubtful[i].size() and (
                cell.text[j] | 0x20 == self.doubtful[i][j] | 0x20 or cell.text[j] & 0x80
            ):
                j += 1
            if j == cell.size:
                return False
        untype(cell)
        return True

    cdef inline const char* past_cell(
        self, const char* at, const char* end, Cell* cell, Events events
    ) except? NULL nogil:
        """Past its separator too. NULL if it is left to Python."""
        cdef const char* stop
        cdef const char* after
        cdef bint doubled = False
        while at < end and at[0] == c' ':
            at += 1
        if at < end and at[0] == c'"':
            at += 1
            stop = <const char*>memchr(at, c'"', end - at)
            while stop != NULL and stop + 1 < end and stop[1] == c'"':
                stop, doubled = <const char*>memchr(stop + 2, c'"', end - stop - 2), True
            if stop == NULL or (stop + 1 < end and stop[1] != self.separator):
                return NULL
            after = stop + 2
        else:
            stop = <const char*>memchr(at, self.separator, end - at)
            if stop == NULL:
                stop = end
            after = stop + 1
        while at < stop and (stop - 1)[0] == c' ':
            stop -= 1
        if doubled or (at < stop and (may_be_space(at[0]) or may_be_space((stop - 1)[0]))):
            return after if hold_odd_cell(cell, at, stop - at, doubled, events) else <const char*>NULL
        hold_text(cell, at, stop - at)
        return after

    cdef inline int row(self, const char* at, const char* end, Events events) except -1 nogil:
        cdef size_t column
        cdef const char* stop
        cdef const char* after
        cdef const char* whole
        cdef Cell* cell
        cdef bint filled = False
        for column in range(self.columns.size()):
            if at > end:
                return False
            cell = new_cell(events.cells)
            stop = past_short_number(at, end, &cell.number, &whole)
            if stop != NULL and (stop == end or stop[0] == self.separator):
                cell.kind, cell.text, cell.size, after = NUMERAL, at, stop - at, stop + 1
            else:
                after = self.past_cell(at, end, cell, events)
                if after == NULL:
                    return False
            filled |= cell.size > 0
            if self.columns[column] != NULL:
                cell.field = self.columns[column]
                if self.numeric[column] and cell.size and cell.text[0] <= c'9':
                    if cell.kind == TEXT or self.unsure & (POINT | THOUSANDTHS):
                        if not self.take_number(cell):
                            return False
                if self.spelled[column] and cell.size and not self.respell(cell):
                    return False
            else:
                events.cells.pop_back()
            at = after
        return filled and at > end

    def scan(self, Block block not None, Py_ssize_t line, int64_t first, Events events not None):
        """Add the rows from this line on. Gives the line at which it stopped."""
        cdef Py_ssize_t lines = len(block) if line >= 0 else 0
        cdef size_t before
        cdef const char* start
        cdef const char* end
        if block is not self.block or (self.comma_is_mark and self.pointed is block.data):
            self.block = block
            self.pointed = block.data.replace(b",", b".") if self.comma_is_mark else block.data
            self.pointed_start = PyBytes_AS_STRING(self.pointed)
        events.cells.reserve(min(lines * self.columns.size(), <size_t>len(block.data)))
        events.kept += [block, self.pointed, self.fields]
        with nogil:
            while line < lines and block.is_text(line):
                start, end = block.start + block.starts[line], block.end_of(line)
                before = events.cells.size()
                if end - start >= RECORD_BYTES - 2 or not self.row(start, end, events):
                    events.cells.resize(before)
                    break
                events.spans.push_back(Span(before, events.cells.size() - before))
                events.lines.push_back(first + line)
                line += 1
        return line
