# The common ISO 8601 time, to the same double as Python's `datetime` gives. It is all inline.

from libc.math cimport NAN
from libc.stdint cimport int64_t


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
    """Of 2024-03-31T14:05:00, with any fraction and zone. NaN for everything else."""
    if size < 19 or text[4] != c'-' or text[7] != c'-' or text[13] != c':' or text[16] != c':':
        return NAN
    cdef int year = digits_at(text, 4), month = digits_at(text + 5, 2), day = digits_at(text + 8, 2)
    cdef int hour = digits_at(text + 11, 2), minute = digits_at(text + 14, 2)
    cdef int second = digits_at(text + 17, 2), unit = 100_000, hours, minutes
    if not (1800 <= year <= 2200 and 1 <= month <= 12 and (text[10] == c'T' or text[10] == c' ')):
        return NAN
    if not 1 <= day <= days_before(year, month + 1) - days_before(year, month):
        return NAN
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
        return NAN
    cdef int64_t micros = (days_before(year, month) + day - 1) * 86400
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
    return micros / 1e6
