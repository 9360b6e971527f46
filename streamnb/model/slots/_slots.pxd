# The models stage. tests/model/test_slots.py is what every slot must pass.
#
# The first slot is the champion. If it raises EventError, nothing has changed. What the others
# cannot take, they pass over.

cimport cython
from libc.stdint cimport int64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.model._protocol cimport Learner
from streamnb.model.slots._verdict cimport Verdict
from streamnb.records._cells cimport Cell, Row
from streamnb.records._events cimport Event
from streamnb.state._names cimport ByteReader, ByteWriter, NameTable


cdef struct Request:  # for a verdict
    bint learning  # check that the record could be learned
    bint teaching  # and learn it straight afterwards
    bint explaining
    double w, t
    # What the labels stage knows of the examples so far.
    bint doubtful        # a model that has met one class, unless it is the default, cannot know yet
    double completeness  # the share of the labels that have come, but for the default


@cython.final
cdef class Slot:
    cdef readonly str name
    cdef readonly int64_t serial  # the slots are numbered as they are added
    cdef Learner learner
    cdef bint can_unlearn
    cdef object wants  # (a feature's name, whether it is the record's own) -> whether it is used. None uses all
    cdef vector[char] wanted  # by a field's index: 0 if not known yet, else 1 more than the answer
    cdef vector[Cell] cells
    cdef list labels  # the learner's latest
    cdef Py_ssize_t positive  # the place of --positive among them, or -1
    # Of the record that was scored or recalled last.
    cdef Verdict verdict
    cdef vector[double] probabilities
    cdef string memo
    cdef dict explanation
    cdef list recalled_labels
    # Beside the champion. A block of records has their weight, and the two models' log losses.
    cdef vector[double] blocks
    cdef int64_t compared, block_size

    cdef Row row_of(self, Event event)
    cdef int check(self, Event event, str label) except -1
    cdef int score(self, Event event, str label, const Request* request, Models models) except -1
    # Make the verdict of what the learner has said.
    cdef int judge(self, list labels, const double* p, const Request* request, Models models) except -1
    cdef int put_verdict(self, ByteWriter* out, NameTable classes) except -1
    cdef int compare(self, Verdict champion, str label, double w) except -1
    cdef int complete(self, str default, double completeness) except -1
    cdef int recall(self, ByteReader* source, NameTable classes, list kept) except -1
    cdef int teach(self, Event event, str label, str old, double w, double t) except -1


@cython.final
cdef class Models:
    cdef readonly list slots
    cdef readonly int64_t serials  # that have been given out
    cdef readonly int64_t lessons  # moves on whenever a model may have changed
    cdef Slot champion
    cdef Verdict verdict  # of the champion, or after `get_verdicts`, of the one that was it then
    cdef NameTable classes
    cdef str positive, default

    # Either may be None. Raises what learning them would.
    cdef int check(self, Event event, str label) except -1
    # The same, as if the records since the `first` had been learned.
    cdef int rehearse(self, Row x, str label, bint first) except -1
    # Raises what scoring it would.
    cdef int check_query(self, Event event) except -1
    # Leaves a verdict in each slot. `label` may be None, unless the request is teaching.
    cdef int score(self, Event event, str label, const Request* request) except -1
    # The champion's reasons for the record that it has just scored.
    cdef dict explain(self, Event event)
    # Each challenger's score of it: of --positive, or else of the champion's choice.
    cdef dict challengers(self)
    # Count the verdicts in hand toward the comparisons. A negative weight takes them back.
    cdef int compare(self, str label, double w) except -1
    # They are stored with a waiting record, and come back with its label.
    cdef int put_verdicts(self, ByteWriter* out) except -1
    cdef int get_verdicts(self, ByteReader source, list kept) except -1
    # Slots with a serial below `pupils` have learned it as `old`: they move it to `label`, or with
    # None take it back. The others learn it only with `everyone`.
    cdef int teach(
        self, Event event, str label, str old, int64_t pupils, bint everyone, double w, double t
    ) except -1
