"""A piece of a text file, and where its lines begin."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcpy


@cython.final
cdef class Block:
    """To Python, a sequence of lines. Each has its line end, except perhaps the last."""

    def __init__(self, bytes data not None):
        self.data, self.start, self.is_utf8 = data, PyBytes_AS_STRING(data), is_utf8(data)
        cdef Py_ssize_t at = 0, size = len(data), next_feed = -1, next_return = -1
        while at < size:
            self.starts.push_back(at)
            if next_feed < at:
                next_feed = self.find(c'\n', at)
            if next_return < at:
                next_return = self.find(c'\r', at)
            at = (next_return if next_return + 1 < next_feed else next_feed) + 1
        self.starts.push_back(size)

    cdef inline Py_ssize_t find(self, char byte, Py_ssize_t at) noexcept:
        """Its next place, or the size of the data."""
        cdef Py_ssize_t size = PyBytes_GET_SIZE(self.data)
        cdef const char* found = <const char*>memchr(self.start + at, byte, size - at)
        return size if found == NULL else found - self.start

    def __len__(self):
        return self.starts.size() - 1

    def __getitem__(self, Py_ssize_t line):
        line += len(self) if line < 0 else 0
        if not 0 <= line < len(self):
            raise IndexError(line)
        return self.span(line, line + 1)

    def span(self, Py_ssize_t first, Py_ssize_t stop):
        """These lines, joined."""
        return self.data[self.starts.at(first):self.starts.at(stop)]

    def bare_span(self, Py_ssize_t stop):
        """The lines before this one, joined without their line ends."""
        cdef bytes room = PyBytes_FromStringAndSize(NULL, self.starts.at(stop))
        cdef Py_ssize_t line, size, filled = 0
        for line in range(stop):
            size = self.end_of(line) - (self.start + self.starts[line])
            memcpy(PyBytes_AS_STRING(room) + filled, self.start + self.starts[line], size)
            filled += size
        return memoryview(room)[:filled]

    def bare_lines(self):
        """Without their line ends. This is several times as quick as `splitlines`."""
        cdef Py_ssize_t line
        return [
            self.start[self.starts[line]:self.end_of(line) - self.start] for line in range(len(self))
        ]

    def quoting(self, Py_ssize_t line):
        """The first line from this one on that has a double quote, or else the number of lines."""
        cdef Py_ssize_t at = self.find(c'"', self.starts.at(line))
        while <size_t>line + 1 < self.starts.size() and self.starts[line + 1] <= at:
            line += 1
        return line

    cdef int is_text(self, Py_ssize_t line) except -1 nogil:
        """Whether the line is UTF-8."""
        cdef Py_ssize_t at
        cdef uint8_t bits = 0
        if not self.is_utf8:
            for at in range(self.starts[line], self.starts[line + 1]):
                bits |= self.start[at]
            if bits & 0x80:
                with gil:
                    return is_utf8(self[line])
        return True

    cdef const char* end_of(self, Py_ssize_t line) noexcept nogil:
        """Before its line end."""
        cdef const char* end = self.start + self.starts[line + 1]
        while end > self.start + self.starts[line] and (end - 1)[0] in b"\r\n":
            end -= 1
        return end


cdef bint is_utf8(bytes data) except -1:
    if not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError:
            return False
    return True
