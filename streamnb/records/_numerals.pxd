# Finds the number that a text spells. It is all inline, so there is no module to build.

from libc.math cimport fabs

from streamnb.records._cells cimport NUMERAL, TEXT, Cell

cdef extern from "streamnb/records/numerals.h" nogil:
    const double EXACT_INTEGERS
    bint read_double(const char* start, const char* end, double* number)
    const char* past_short_number(const char* start, const char* end, double* number, const char** whole)


cdef inline const char* past_digits(const char* at, const char* end) noexcept nogil:
    while at < end and c'0' <= at[0] <= c'9':
        at += 1
    return at


cdef inline void hold_text(Cell* cell, const char* text, Py_ssize_t size) noexcept nogil:
    cdef const char* end = text + size
    cell.kind, cell.text, cell.size = TEXT, text, size
    while text < end and text[0] == c' ':
        text += 1
    while text < end and (end - 1)[0] == c' ':
        end -= 1
    if end - text > 1 and text[0] == c'+' and text[1] != c'-':
        text += 1
    if text < end and c'-' <= text[0] <= c'9' and read_double(text, end, &cell.number):
        # A NUMERAL of so many plain digits stands for an integer, and this is text.
        if fabs(cell.number) < EXACT_INTEGERS or past_digits(text + 1, end) < end:
            cell.kind = NUMERAL
