# Rows cross a cluster as parcels, many to a chunk, so that the cluster handles few objects.
#
# A parcel's `turn` is bytes that sort in the order in which one engine would take it: the time, the
# phase, a timer's record's time, the id, the place, and a last byte that orders the parcels of one row.

cimport cython
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from streamnb.engine._rule cimport Rule
from streamnb.records._cells cimport Cell, hash_of
from streamnb.records._events cimport Event
from streamnb.state._names cimport ByteReader, ByteWriter

cdef enum:  # the channels, as dataset.py has them
    ROWS = 1
    SAMPLE = 2
    EARLY = 8

cdef enum:  # the lanes. Each side input has one, in the order of the settings
    RECORD_LANE, LABEL_LANE, FIRST_SIDE_LANE

cdef enum:  # the kinds of parcel
    RECORD, LABEL_ROW, SIDE_ROW
    NEWS     # a label that history is to take
    OUTCOME  # a record's first label, which comes just before the record
    PART     # more features of the record before it

cdef enum:  # the phases of one time
    TABLES, RECORDS, LABELS, ACTIVITY, TIMERS, ENDED_WAITS

cdef enum:  # the flags
    BARE = 1
    REPEAT = 2      # its id has come before
    BY_DEFAULT = 4  # its label is the default
    BY_ROW = 8      # its label came in a row of its own
    UNSETTLED = 16  # its label is not known by the end
    SAMPLED = 32    # the model learns it
    HOME = 64       # of a record's visits, this one carries its own fields on

cdef enum:  # the figures of a record. Those of an outcome are the first alone
    KNOWN_AT, STANDS_FOR, OVERALL

cdef enum:  # the overall figures, as history has them: four are sums of the labels' delays
    RECORD_COUNT = 0
    DELAYS = 1
    CLASS_COUNTS = 5

cdef enum:  # the figures of news
    NEWS_TIME, SCORED_AT, OLD_TIME


@cython.final
cdef class Parcel:
    cdef string turn
    cdef int kind, lane, flags
    cdef int64_t place
    cdef uint64_t visited  # a bit for each entity whose value belongs in this bucket
    cdef str label, old
    cdef vector[double] figures
    cdef Event event

    # `since` is NaN, but for a timer.
    cdef int set_turn(self, double time, int phase, double since, const string& id, int64_t place) except -1


cdef class Pass:
    cdef readonly object plan, pipeline
    cdef Rule rule
    cdef Parcel parcel  # the one in hand
    cdef uint64_t buckets
    cdef readonly uint64_t bucket
    cdef vector[string] bounds
    cdef size_t last_slice
    cdef bint is_stream
    cdef double first, last  # the clock, before and after
    cdef list fields, letters, full
    cdef vector[uint32_t] numbers  # by a field's index: 1 more than its place in `fields`
    cdef vector[uint16_t] kinds    # by that number: a bit for each kind of feature written, then of named cell
    cdef dict other_kinds          # the same by name, for fields that have no number
    cdef unordered_map[uint64_t, string] chunks
    cdef size_t held_bytes
    cdef ByteWriter out

    # Handle the parcel in hand.
    cdef int step(self) except -1
    # After the last parcel of a slice.
    cdef int end_slice(self) except -1
    # Send it on, with its cells from `first`. `code` chooses the bucket.
    cdef int put(self, int channel, uint64_t code, Parcel parcel, size_t first=*) except -1
    # To the bucket of its slice of time. Those buckets are in the order of time.
    cdef int put_in_time(self, int channel, Parcel parcel, size_t first=*) except -1
    cdef uint64_t slice_of(self, Parcel parcel) noexcept
    # Make a dead letter of the parcel in hand.
    cdef int refuse(self, error) except -1

    cdef int write(self, Parcel parcel, size_t first) except -1
    cdef int write_cell(self, const Cell* cell, bint is_feature) except -1
    cdef int read(self, ByteReader source) except -1
    cdef int read_cell(self, ByteReader* source, Cell* cell) except -1


cdef inline uint64_t code_of(const string& text) noexcept:
    return hash_of(text.data(), text.size(), 1) >> 1
