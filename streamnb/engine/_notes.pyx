"""What is left to do for a batch's scores and outcomes once the model has answered, end to end in their order."""

cimport cython
from libc.string cimport memcpy, memset

from streamnb.records._cells cimport BLANK, NUMERAL, OBJECT, Cell, Field
from streamnb.state._names cimport set_text


@cython.final
cdef class Notes:
    def __cinit__(self):
        self.kept = []

    cdef Note* add(self, int kind, Event event, bint with_history, const string& id) except NULL:
        cdef Py_ssize_t i, size = event.cells.size() if with_history else event.own, named = event.named.size()
        cdef size_t length = sizeof(Note) + (size + named) * sizeof(Cell) + id.size()
        length += text_bytes(event.cells.data(), size) + text_bytes(event.named.data(), named)
        length = (length + 7) // 8 * 8
        cdef Note* note = <Note*>self.bytes.reserve(length)
        cdef Cell* cells = <Cell*>(note + 1)
        cdef char* text = <char*>(cells + size + named)
        note.kind, note.length, note.cells, note.own, note.named = kind, length, size, event.own, named
        note.entities, note.id_size, note.t, note.w = event.entities, id.size(), event.t, event.w
        text = <char*>memcpy(text, id.data(), id.size()) + id.size()
        for i in range(size + named):
            cells[i] = event.cells[i] if i < size else event.named[i - size]
            if cells[i].kind != BLANK and (<Field>cells[i].field).index < 0:
                self.keep(<object>cells[i].field)
            if cells[i].kind == OBJECT:
                self.keep(<object><PyObject*>cells[i].text)
            elif cells[i].kind >= NUMERAL:
                text = <char*>memcpy(text, cells[i].text, cells[i].size) + cells[i].size
        self.bytes.advance(length)
        return note

    cdef void clear(self) noexcept:
        self.bytes.clear()
        self.kept.clear()
        memset(self.recent, 0, sizeof(self.recent))
        self.scores = 0


cdef inline size_t text_bytes(const Cell* cells, Py_ssize_t size) noexcept:
    cdef Py_ssize_t i
    cdef size_t total = 0
    for i in range(size):
        if NUMERAL <= cells[i].kind < OBJECT:
            total += cells[i].size
    return total


cdef int recall(Note* note, Event event, string& id) except -1:
    cdef Cell* cells = <Cell*>(note + 1)
    cdef const char* text = <char*>(cells + note.cells + note.named)
    cdef Py_ssize_t i
    set_text(id, text, note.id_size)
    text += note.id_size
    event.cells.resize(note.cells)
    event.named.resize(note.named)
    for i in range(note.cells + note.named):
        if NUMERAL <= cells[i].kind < OBJECT:
            cells[i].text, text = text, text + cells[i].size
        (event.cells.data() + i if i < note.cells else event.named.data() + i - note.cells)[0] = cells[i]
    event.own, event.entities, event.t, event.w = note.own, note.entities, note.t, note.w
    return 0
