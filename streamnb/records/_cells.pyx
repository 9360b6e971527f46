"""Fields and cells: the names and values of records, as compiled code holds them."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.unicode cimport PyUnicode_DecodeUTF8

cdef enum:
    # Names are remembered for the life of the process, so their number and length are bounded.
    INDEXED_FIELDS = 1 << 17
    INDEXED_CHARACTERS = 200
    # So are the texts that are handed out again.
    TEXT_SLOTS = 1 << 14
    TEXT_BYTES = 64

cdef double EXACT = 2.0 ** 53  # a larger integer is held as its digits
cdef dict FIELDS = {}
cdef list SPELLED = [b""] * TEXT_SLOTS, TEXTS = [""] * TEXT_SLOTS
cdef tuple CHARACTERS = tuple(sorted({*map(chr, range(128))}))  # the set works out their hashes


@cython.final
cdef class Field:
    """A field's name."""


@cython.final
cdef class Row:
    """One record's cells, in its own order. It owns nothing, and is valid only within a call."""

    def items(self):
        cdef Py_ssize_t i
        return [
            ((<Field>self.cells[i].field).name, value_of(&self.cells[i])) for i in range(self.size)
        ]


cdef Field field_named(str name):
    cdef Field field = FIELDS.get(name)
    if field is None:
        field = Field.__new__(Field)
        field.name, field.index = name, -1
        if len(FIELDS) < INDEXED_FIELDS and len(name) <= INDEXED_CHARACTERS:
            field.index = len(FIELDS)
            FIELDS[name] = field
    return field


cdef str text_of(const char* text, Py_ssize_t size):
    """A text that was met lately is the same object again, with its hash already worked out."""
    if size == 1 and <uint8_t>text[0] < 128:
        return <str>CHARACTERS[<uint8_t>text[0]]
    if size > TEXT_BYTES:
        return PyUnicode_DecodeUTF8(text, size, "surrogatepass")
    cdef Py_ssize_t slot = hash_of(text, size, 0) % TEXT_SLOTS
    spelled = SPELLED[slot]
    if PyBytes_GET_SIZE(spelled) != size or not are_equal(PyBytes_AS_STRING(spelled), text, size):
        decoded, spelled = PyUnicode_DecodeUTF8(text, size, "surrogatepass"), text[:size]
        TEXTS[slot], SPELLED[slot] = decoded, spelled
        hash(decoded)
    return <str>TEXTS[slot]


cdef object value_of(const Cell* cell):
    if cell.kind == REAL:
        return cell.number
    if cell.kind == TEXT or cell.kind == NUMERAL:
        text = text_of(cell.text, cell.size)
        if cell.kind == NUMERAL and not -EXACT < cell.number < EXACT:
            return int(text) if text.removeprefix("-").isdigit() else text
        return text
    if cell.kind == INTEGER:
        return <long long>cell.number
    if cell.kind == BOOLEAN:
        return cell.number != 0
    return None if cell.kind == BLANK else <object><PyObject*>cell.text
