# Steps over JSON's spaces, strings and scalars. NULL means that one is left to the decoder.

from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from streamnb.records._cells cimport BLANK, BOOLEAN, INTEGER, NUMERAL, REAL, Cell
from streamnb.records._numerals cimport EXACT_INTEGERS, past_digits, past_short_number, read_double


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
        if fabs(cell.number) >= EXACT_INTEGERS:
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
