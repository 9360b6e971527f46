# What is stored for an id, or for a record that holds its own label. docs/internals/state.md has the layout.

cimport cython
from libc.stdint cimport int64_t
from libcpp.string cimport string

from streamnb.records._cells cimport Cell, Row
from streamnb.records._events cimport Event, Reading
from streamnb.state._names cimport ByteReader, ByteWriter, NameTable

cdef enum:  # the stages
    FEATURES  # it waits for its label
    LABEL     # a label waits for its record
    LEARNED   # it is settled, and its id is remembered
    HELD      # it has a label that may not be used yet
    KNOWN     # history has its label, and it waits for the slower labels of its time
    UNKNOWN

cdef enum:  # the flags
    DEFAULTED = 1  # its label is the default, and no real one has come
    JOINED = 2     # its label comes within the wait, or never
    UNDATED = 4    # a label from a source without times
    AMBIGUOUS = 8  # another key of --per has the same id
    ORIGIN = 16    # the fields from `lane` to `event.named` are there
    WHOLE = 32     # so are the features and the verdicts
    MARKED = 64    # its label is an analyst's, and may be undone

# Give the awaited features that were written there their values. One that is NaN is left out when it is read.
cdef void fill_cells(char* at, const float* values, Py_ssize_t size) noexcept


@cython.final
cdef class WaitingRecord:
    cdef NameTable names
    cdef Reading reading
    cdef Py_ssize_t keys  # how many of an event's named cells are stored
    # The head, which changes as it goes from stage to stage. NaN is no time.
    cdef int stage, flags
    cdef str label
    cdef str owner       # its key of --per, or None
    cdef str taught      # the label that models have learned it with, or None
    cdef str awaited     # of a label that is held: the key that it is for
    cdef int64_t pupils  # those models' serials are below this
    cdef double scored_at, known_at
    cdef double guess_at  # when it is to be learned with the label that it has by then, or the default
    cdef string key       # in the stores. It is empty if there is no id
    # The body.
    cdef str lane, decision
    cdef int64_t place, number  # `number` is the schedule's
    cdef double stake
    cdef Event event
    cdef ByteReader verdicts
    # As it was stored. `body.at` is NULL for a record that has just come.
    cdef string stored
    cdef ByteReader body
    cdef const char* features  # where they begin in the body
    cdef bint unpacked
    cdef Event own_event
    # Of an event's awaited features: the last that were written, as what, and where that began.
    cdef Row awaited_row
    cdef ByteWriter awaited_cells
    cdef size_t awaited_at

    # Take a record that has just come, or with None for the event, a label.
    cdef int begin(self, Event event, str lane, int64_t place, double now) except -1
    # Read a stored one, but for its features and verdicts. It is valid until the next is read.
    cdef int load(self, const char* value, size_t size) except -1
    cdef int unpack(self) except -1
    # True if it has just come and is whole: then its verdicts must follow.
    cdef bint write(self, ByteWriter* out) except -1

    cdef int put_cells(self, ByteWriter* out, const Cell* cells, Py_ssize_t size) except -1
    cdef inline int put_cell(self, ByteWriter* out, const Cell* cell) except -1
    cdef inline int get_cell(self, ByteReader* source, Cell* cell) except -1
