# Carries a record forward from stage to stage, and its label back.

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int64_t

from streamnb._worker cimport Worker
from streamnb.decision._decision cimport Decision
from streamnb.engine._clock cimport Clock, Counts, trusts
from streamnb.engine._predictions cimport Predictions
from streamnb.features._operator cimport Features, LabelNews
from streamnb.labels._join cimport LabelListener
from streamnb.labels._schedule cimport Schedule
from streamnb.labels._waiting cimport WaitingRecord
from streamnb.model.slots._slots cimport Models, Request
from streamnb.model.slots._verdict cimport Outcome, Verdict
from streamnb.records._events cimport Event

cdef enum Purpose:  # of a record
    LEARNING   # the whole rule
    LABELLING  # it comes from --labels
    AWAITING   # /predict on a learner: its label is ignored, and with an id it waits for one
    SCORING    # a scorer's stream
    ASKING     # nothing changes


@cython.final
cdef class Arrival:  # how a record has come
    cdef Purpose purpose
    cdef bint live  # from a request or a call, and not through the merge
    cdef Py_ssize_t reasons
    cdef str lane
    cdef int64_t place
    cdef double now
    cdef bint is_due  # it is to be learned at once, though not as it is scored


cdef inline double weight_of(Event event) noexcept:
    return 1 if isnan(event.w) else event.w


cdef inline double time_of(Clock clock, Event event, double now) noexcept:
    """A record that is out of order is still as old as it says, for forgetting."""
    return event.t if trusts(clock, event.t) else now


cdef class Stages(LabelListener):
    cdef Clock clock
    cdef Counts counts
    cdef Features features
    cdef Schedule schedule
    cdef Models models
    cdef Decision decision
    cdef list observers
    cdef object copier  # gives what --pass copies, or None
    cdef public object review_list  # or None
    cdef object settings
    cdef double wait
    cdef LabelNews news
    cdef Outcome outcome
    cdef public Predictions out  # where predictions and dead letters go

    # Predict. With `learning`, check that the record could be learned with the label, which may be
    # None, and with `teaching` learn it. An error changes nothing.
    cdef int score(self, Event event, Arrival arrival, bint learning, str label, bint teaching) except -1
    # Count the record that was scored last as one of the stream. A `repeat` will get no label.
    cdef int publish(self, Event event, bint repeat) except -1
    # Between these two, predictions and observers may lag behind the records. `worker` may be None.
    cdef int begin_turn(self, Worker worker) except -1
    cdef int end_turn(self) except -1

    cdef inline Request request_for(self, Event event, Arrival arrival, bint learning, bint teaching) noexcept:
        return Request(
            learning, teaching, arrival.reasons > 0, weight_of(event), time_of(self.clock, event, arrival.now),
            self.schedule.doubtful, self.schedule.completeness,
        )

    cdef int judge(self, Event event, Arrival arrival, str label, const Request* request, double stake) except -1
    cdef int conclude(self, Event event, Verdict verdict, double stake, Py_ssize_t reasons) except -1
    cdef int announce(self, Event event, Verdict verdict, bint repeat) except -1
    cdef dict worded(self, dict why, Event event, Py_ssize_t reasons)
    cdef Outcome outcome_of(self, WaitingRecord record, str label, double now)
    cdef int weigh(self, Outcome outcome, Verdict verdict) except -1
    cdef int tell(self, Outcome outcome) except -1
