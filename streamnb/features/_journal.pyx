"""A journal is the time of its first step, then the steps, then zeros up to an odd size, which no row has.

A step is its kind, a byte or two about it, and its numbers. Each number takes 0, 4 or 8 bytes, and two bits
before it say which: 0 if it is the usual one, 4 if a float holds it exactly, or how far it is from the usual one.
"""

cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

cdef enum:
    MOST_STEPS = 8  # each is taken again whenever the entity is met
    ROOM = 32       # it grows by so many bytes, so that most steps overwrite the old value in the store

cdef enum:  # the widths
    USUAL, FLOAT, DOUBLE


cdef inline double origin(double usual) noexcept nogil:
    return 0 if isnan(usual) else usual


cdef inline int width_of(double number, double usual) noexcept nogil:
    if number == usual or (isnan(number) and isnan(usual)):
        return USUAL
    return FLOAT if origin(usual) + <float>(number - origin(usual)) == number else DOUBLE


@cython.final
cdef class Journal:
    cdef bint open(self, const char* value, size_t size) except -1 nogil:
        self.is_kept, self.used, self.steps = size % 2 or not size, 0, 0
        self.bytes.clear()
        if size % 2:
            self.bytes.append(value, size)
            self.time = self.get(DOUBLE, NAN)
        return self.is_kept

    cdef double get(self, int width, double usual) noexcept nogil:
        cdef float short
        cdef double number = usual
        if width == FLOAT:
            memcpy(&short, self.bytes.data() + self.used, 4)
            number = origin(usual) + short
        elif width == DOUBLE:
            memcpy(&number, self.bytes.data() + self.used, 8)
        self.used += 4 * width
        return number

    cdef int put(self, double number, double usual) except -1 nogil:
        cdef int width = width_of(number, usual)
        cdef float short = number - origin(usual)
        self.bytes.append(<const char*>&short if width == FLOAT else <const char*>&number, 4 * width)
        return width

    cdef bint next(self, Step* step) noexcept nogil:
        if self.used >= self.bytes.size() or not self.bytes[self.used]:
            return False
        cdef uint8_t head = self.bytes[self.used], about = self.bytes[self.used + 1], widths = 0
        cdef Py_ssize_t i
        self.used, self.steps = self.used + 2, self.steps + 1
        step.kind = head & 3
        step.time = self.time = self.get(head >> 2 & 3, self.time)
        if step.kind == LABEL:
            step.label, step.was, step.since = (about & 15) - 1, (about >> 4) - 1, self.get(head >> 4, step.time)
            return True
        step.size = about
        for i in range(step.size):
            if not i % 4:
                widths, self.used = self.bytes[self.used], self.used + 1
            step.numbers[i] = self.get(widths >> 2 * (i % 4) & 3, NAN)
        return True

    cdef bint add(self, const Step* step, size_t most) except -1 nogil:
        cdef size_t head, widths = 0
        cdef Py_ssize_t i
        cdef int width
        if not self.is_kept or self.steps == MOST_STEPS:
            self.is_kept = False
            return False
        self.bytes.resize(self.used)
        if not self.used:
            self.time = step.time
            self.bytes.append(<const char*>&self.time, 8)
        head = self.bytes.size()
        self.bytes.push_back(step.kind | width_of(step.time, self.time) << 2)
        self.bytes.push_back(step.size if step.kind == RECORD else (step.label + 1) | (step.was + 1) << 4)
        self.put(step.time, self.time)
        if step.kind == LABEL:
            width = self.put(step.since, step.time)
            self.bytes[head] = self.bytes[head] | width << 4
        else:
            for i in range(step.size):
                if not i % 4:
                    widths = self.bytes.size()
                    self.bytes.push_back(0)
                width = self.put(step.numbers[i], NAN)
                self.bytes[widths] = self.bytes[widths] | width << 2 * (i % 4)
        self.used, self.steps, self.time = self.bytes.size(), self.steps + 1, step.time
        self.bytes.resize(self.used // ROOM * ROOM + ROOM - 1)
        self.is_kept = self.bytes.size() <= most
        return self.is_kept
