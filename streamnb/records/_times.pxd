# The common ways to write a time, read to the same double as times.py gives. It is all inline.

from libc.math cimport NAN, fabs, isnan
from libc.stdint cimport int64_t

from streamnb.records._cells cimport TEXT, Cell, has_number

cdef enum:
    YEAR_1980 = 315532800  # a number that gives an earlier time may mean something else


cdef inline int digits_at(const char* text, int size) noexcept nogil:
    """Their number, or -1."""
    cdef int i, number = 0
    for i in range(size):
        if not c'0' <= text[i] <= c'9':
            return -1
        number = 10 * number + (text[i] - c'0')
    return number


cdef inline int64_t days_before(int year, int month) noexcept nogil:
    """From 1970 to the first of that month. Years are counted from March, so leap days come last."""
    year, month = year - (month < 3), month + (9 if month < 3 else -3)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719468


cdef inline double iso_seconds(const char* text, Py_ssize_t size) noexcept nogil:
    """Of 2024-03-31, or of 2024-03-31T14:05:00 with any fraction and zone. NaN for everything else."""
    if (size < 19 and size != 10) or text[4] != c'-' or text[7] != c'-':
        return NAN
    cdef int year = digits_at(text, 4), month = digits_at(text + 5, 2), day = digits_at(text + 8, 2)
    if year < 1 or not 1 <= month <= 12 or not 1 <= day <= days_before(year, month + 1) - days_before(year, month):
        return NAN
    cdef int64_t micros = (days_before(year, month) + day - 1) * 86400
    if size == 10:
        return micros
    cdef int hour = digits_at(text + 11, 2), minute = digits_at(text + 14, 2)
    cdef int second = digits_at(text + 17, 2), unit = 100_000, hours, minutes
    if (text[10] != c'T' and text[10] != c' ') or text[13] != c':' or text[16] != c':':
        return NAN
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
        return NAN
    micros = (micros + hour * 3600 + minute * 60 + second) * 1_000_000
    cdef const char* at = text + 19
    cdef const char* end = text + size
    if end - at > 1 and at[0] == c'.' and c'0' <= at[1] <= c'9':
        at += 1
        while at < end and c'0' <= at[0] <= c'9':
            micros, unit, at = micros + unit * (at[0] - c'0'), unit // 10, at + 1
    if end - at == 6 and (at[0] == c'+' or at[0] == c'-') and at[3] == c':':
        hours, minutes = digits_at(at + 1, 2), digits_at(at + 4, 2)
        if not (0 <= hours < 24 and 0 <= minutes < 60):
            return NAN
        micros -= (1 if at[0] == c'+' else -1) * <int64_t>(hours * 60 + minutes) * 60_000_000
    elif at < end and not (at + 1 == end and at[0] == c'Z'):
        return NAN
    # Further from 1970, a double does not hold every microsecond, so the division would round twice.
    return micros / 1e6 if 1800 <= year <= 2200 or micros % 1_000_000 == 0 else NAN


cdef inline double common_time(const Cell* cell, double unit) noexcept:
    """NaN if it is left to times.py. `unit` is as `Times.scale` gives it."""
    cdef double t = cell.number
    if isnan(unit) or not has_number(cell):
        return iso_seconds(cell.text, cell.size) if cell.kind == TEXT and not isnan(unit) else NAN
    if unit:
        return t * unit if 0 <= t < 1e8 or (unit == 1 and t >= 0) else NAN
    if not 1e11 <= t < 1e20:
        return t if fabs(t) < 1e11 else NAN
    while t >= 1e11:
        t /= 1000
    return t if t >= YEAR_1980 else NAN
