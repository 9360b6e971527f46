cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.model.dense._orders cimport Answer
from streamnb.model.slots._slots cimport Request
from streamnb.records._events cimport Event
from streamnb.state._names cimport ByteWriter
from streamnb.state._store cimport Entry

cdef enum:
    LONG_BATCH = 128  # records, at most. Waking a worker costs as much as a few do

cdef enum:  # the kinds of note
    SCORE
    OUTCOME
    PROMPT_OUTCOME  # of the record that was scored last


cdef struct ScoreNote:
    Answer* answer
    Entry* entry  # of the waiting record, or NULL
    size_t awaited_at  # where history's features lie in that
    const float* later  # their values, or NULL if it has them
    PyObject* labels
    Request request
    double now
    bint repeat


cdef struct OutcomeNote:
    PyObject* prediction
    PyObject* decision
    double given, score, w, stake, scored_at, known_at, time, due
    bint defaulted


cdef union NoteBody:
    ScoreNote score
    OutcomeNote outcome


cdef struct Note:  # followed by its event's cells, its named cells, its id and their texts
    int kind, length, cells, own, named, entities, id_size
    PyObject* lane
    PyObject* label
    int64_t place
    double t, w
    NoteBody of


@cython.final
cdef class Notes:
    cdef ByteWriter bytes
    cdef list kept  # the objects that they point to
    cdef PyObject* recent[64]  # some of those, by their addresses
    cdef Answer answers[LONG_BATCH]
    cdef vector[float] later  # history's features, by record
    cdef Py_ssize_t scores

    # With a copy of the event, which lacks history's cells unless they are asked for. It is valid until the next.
    cdef Note* add(self, int kind, Event event, bint with_history, const string& id) except NULL
    cdef void clear(self) noexcept

    cdef inline PyObject* keep(self, thing) except NULL:
        cdef size_t place = (<size_t><PyObject*>thing >> 4) * <size_t>0x9E3779B97F4A7C15 >> 58
        if self.recent[place] != <PyObject*>thing:
            self.kept.append(thing)
            self.recent[place] = <PyObject*>thing
        return <PyObject*>thing


# Put a note's copy into an event, which then points into the note.
cdef int recall(Note* note, Event event, string& id) except -1
