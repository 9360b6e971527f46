# A piece of a text file, and where its lines begin.


@cython.final
cdef class Block:
    """To Python, a sequence of lines. Each has its line end, except perhaps the last."""

    cdef readonly bytes data
    cdef const char* start
    cdef vector[Py_ssize_t] starts  # and the end of the last line
    cdef readonly bint is_utf8

    def __init__(self, bytes data not None):
        self.data, self.start, self.is_utf8 = data, PyBytes_AS_STRING(data), is_utf8(data)
        cdef Py_ssize_t at = 0, size = len(data)
        cdef const char* found
        cdef bint returns = memchr(self.start, c'\r', size) != NULL
        while at < size:
            self.starts.push_back(at)
            if returns:
                while at < size and self.start[at] != c'\n' and self.start[at] != c'\r':
                    at += 1
                at += 1 + (at + 1 < size and self.start[at] == c'\r' and self.start[at + 1] == c'\n')
            else:
                found = <const char*>memchr(self.start + at, c'\n', size - at)
                at = size if found == NULL else found - self.start + 1
        self.starts.push_back(size)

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

    cdef inline const char* end_of(self, Py_ssize_t line) noexcept nogil:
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
