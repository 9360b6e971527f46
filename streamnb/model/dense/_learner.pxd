cimport cython
from libc.stdint cimport int64_t

from streamnb._worker cimport Job, Worker
from streamnb.model._kernel cimport SingleLearner
from streamnb.model._protocol cimport Learner
from streamnb.model.dense._model cimport DenseModel
from streamnb.model.dense._orders cimport Answer, Order, OrderWriter
from streamnb.records._cells cimport Row


@cython.final
cdef class OrderBatch(Job):
    cdef DenseModel model
    cdef Job preface  # works out the values that come later
    cdef char* orders
    cdef Py_ssize_t used, room

    # Where the next one may be written. It counts only once it is kept.
    cdef Order* draft(self, Py_ssize_t longest) except NULL
    cdef void keep(self, Order* order) noexcept


@cython.final
cdef class DenseLearner(Learner):
    cdef SingleLearner general
    cdef DenseModel model  # or None
    cdef OrderWriter writer
    cdef list classes      # None unless the dense model suits
    cdef OrderBatch open, sent
    cdef bint is_lent
    cdef int64_t next_try  # at mapping awaited features, in the calls that ask for it
    cdef Worker worker     # or None, and then `send` does the work
    # The record held.
    cdef Row x
    cdef bint learning, is_scored
    cdef Order* order  # NULL if the general model has it
    cdef Answer answer

    # After `acquire`: order a record's score, and with `teaching` its lesson too. False, with nothing done, if that
    # needs the general model. From then on the model is on loan: it stays locked, and lessons are only ordered
    # too. The loan ends with `give_back`, or as soon as anything needs the model as it would be by now.
    cdef bint order_score(
        self, Row x, Row awaited, const float* later, label, bint teaching, double w, Answer* answer
    ) except -1
    # `awaited` may be None. Otherwise its values will be in `later`, once the batch's preface has run, and this
    # must first have said that it can take them.
    cdef bint can_await(self, Row awaited) except -1
    # Begin on the orders so far. The answers to those of the `send` before are then there.
    cdef int send(self) except -1
    # All answers are then there.
    cpdef int finish(self) except -1
    cpdef give_back(self)

    cdef int end_loan(self) except -1
    cdef int leave(self) except -1
    cdef inline Py_ssize_t class_of(self, label) noexcept
