# A batch of records. All cells lie in one array, each record's in its own order. A dense column
# for each field would lose that order, which rounding depends on, and would grow with the square
# of a batch whose records have different fields.

cdef double EXACT = 2.0 ** 53  # a double holds every integer below this
cdef object LONG_INTEGER = 10 ** 19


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
        if fabs(cell.number) < EXACT or past_digits(text + 1, end) < end:
            cell.kind = NUMERAL


cdef int hold_value(Cell* cell, value, list kept) except -1:
    """An integer that a double would round is held as its digits, which keeps an id exact."""
    cdef Py_ssize_t size
    cdef const char* text
    if type(value) is float:
        cell.number = PyFloat_AS_DOUBLE(value)
        cell.kind = BLANK if isnan(cell.number) else REAL
    elif type(value) is str:
        kept.append(value)
        text = PyUnicode_AsUTF8AndSize(value, &size)
        hold_text(cell, text, size)
    elif value is None:
        cell.kind = BLANK
    elif type(value) is bool:
        cell.kind, cell.number = BOOLEAN, value is True
    elif type(value) is int and -LONG_INTEGER < value < LONG_INTEGER:
        cell.kind, cell.number = INTEGER, value
        if fabs(cell.number) >= EXACT:
            hold_value(cell, str(value), kept)
            cell.kind = NUMERAL
    else:
        kept.append(value)
        cell.kind, cell.text = OBJECT, <const char*><PyObject*>value
    return 0


@cython.final
cdef class Events:
    """To Python, a sequence in which each item is a record, an Unreadable, or None to skip."""

    def __init__(self, records=()):
        self.unreadable, self.kept, self.kinds = {}, [], {}
        for record in records:
            self.append(record)

    def __len__(self):
        return self.spans.size()

    def __getitem__(self, Py_ssize_t row):
        row += self.spans.size() if row < 0 else 0
        if not 0 <= row < <Py_ssize_t>self.spans.size():
            raise IndexError(row)
        if self.spans[row].size < 0:
            return self.unreadable.get(row)
        cdef Row cells = Row.__new__(Row)
        cells.cells, cells.size = self.cells.data() + self.spans[row].start, self.spans[row].size
        return dict(cells.items())

    @property
    def places(self):
        """The line that each record starts on, where a scanner or `append` has said."""
        return memoryview((<char*>self.lines.data())[:8 * self.lines.size()]).cast("q")

    @property
    def bytes(self):
        """Roughly what it keeps in memory, with the messages that it was read from."""
        cdef size_t i, total = 400 * self.spans.size() + 64 * self.cells.size()
        for i in range(self.cells.size()):
            if self.cells[i].kind >= TEXT:
                total += self.cells[i].size if self.cells[i].kind == TEXT else 1000
        return total

    def append(self, record, place=None):
        self.spans.push_back(Span(0, -1))
        if place is not None:
            self.lines.push_back(place)
        self.put(self.spans.size() - 1, record)

    def put(self, Py_ssize_t row, record):
        self.spans.at(row).size = -1
        self.unreadable.pop(row, None)
        if isinstance(record, dict):
            try:
                self.spans[row] = self.add_cells(<dict>record)
            except UnicodeEncodeError:
                self.unreadable[row] = Unreadable("not valid Unicode: it has half of a pair")
        elif record is not None:
            self.unreadable[row] = record

    def add_field(self, str name, list values):
        """End each record with its value. Gives the rows that lack a record or a value, or that
        have the field already: these are as they were."""
        cdef vector[Cell] cells
        cdef Cell cell
        cdef Py_ssize_t row, i
        cdef Span* span
        cdef bint fits
        if len(values) != len(self):
            raise IndexError(len(values))
        field, left = field_named(name), []
        self.kept.append(field)
        cell.field = <PyObject*>field
        cells.reserve(self.cells.size() + len(values))
        for row, value in enumerate(values):
            span, fits = &self.spans[row], value is not None
            for i in range(span.size):
                cells.push_back(self.cells[span.start + i])
                fits &= cells.back().field != cell.field
            span.start = cells.size() - max(0, span.size)
            if fits and span.size >= 0:
                hold_value(&cell, value, self.kept)
                cells.push_back(cell)
                span.size += 1
            else:
                left.append(row)
        self.cells.swap(cells)
        return left

    cdef Span add_cells(self, dict record) except *:
        cdef Span span = Span(self.cells.size(), len(record))
        cdef Cell cell
        cdef Field field
        for name, value in record.items():
            field = field_named(name if type(name) is str else fields.as_text(name))
            if field.index < 0:
                self.kept.append(field)
            cell.field = <PyObject*>field
            hold_value(&cell, value, self.kept)
            self.cells.push_back(cell)
        return span
