# Gives a cell of text the one spelling that spelling.py gives its value. It is all inline.

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from streamnb.records._cells cimport Cell, text_of
from streamnb.records._numerals cimport hold_text, past_digits


cdef inline bint may_be_space(uint8_t byte) noexcept nogil:
    """A byte at the edge of a cell that `str.strip` may take away, with its character."""
    return byte <= 0x20 or byte >= 0x80


cdef inline void untype(Cell* cell) noexcept nogil:
    """As `untyped` does, to a cell that is not empty."""
    cdef const char* digits = cell.text + (cell.text[0] == c'-')
    cdef const char* end = cell.text + cell.size
    cdef const char* point
    cdef const char* at
    if (end - 1)[0] == c'0':
        point = past_digits(digits, end)
        if digits < point < end - 1 and point[0] == c'.':
            at = point + 1
            while at < end and at[0] == c'0':
                at += 1
            if at == end and (digits[0] != c'0' or point == digits + 1):
                hold_text(cell, cell.text, point - cell.text)
    elif cell.size == 4 and not (memcmp(cell.text, b"True", 4) and memcmp(cell.text, b"TRUE", 4)):
        cell.text = b"true"
    elif cell.size == 5 and not (memcmp(cell.text, b"False", 5) and memcmp(cell.text, b"FALSE", 5)):
        cell.text = b"false"


cdef inline int respell_key(Cell* cell) except -1:
    """As `key_text` does, to a cell that is not empty."""
    if may_be_space(cell.text[0]) or may_be_space(cell.text[cell.size - 1]):
        text = text_of(cell.text, cell.size)
        if len(bare := text.strip()) < len(text):
            hold_text(cell, cell.text + cell.size - len(text.lstrip().encode()), len(bare.encode()))
    if cell.size:
        untype(cell)
    return 0
