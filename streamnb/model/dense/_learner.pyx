"""A corrected model as the engine drives it: by the dense model where that suits, and perhaps on another thread."""

cimport cython
from cpython.mem cimport PyMem_Free
from libc.math cimport isnan
from libc.string cimport memcpy

from streamnb.model._protocol cimport Memo
from streamnb.model._statistics cimport Statistics
from streamnb.model.core._vectors cimport prefetch_object, resized
from streamnb.model.dense._model cimport suits
from streamnb.model.dense._orders cimport Column, memo_of, values_of
from streamnb.model.heads._corrections cimport Corrections, Snapshot
from streamnb.records._cells cimport CHECKED, is_same

cdef enum:
    PAUSE_RECORDS = 1000
    BATCH_BYTES = 1 << 18  # at most, however many labels come due at once


cdef inline void take_later(const Order* order) noexcept nogil:
    cdef float* values = values_of(order)
    cdef const float* later = order.later
    cdef const Column* column = order.columns
    cdef Py_ssize_t i
    for i in range(order.laters):
        values[column.member] = later[i] if column.truths[0] < 0 or isnan(later[i]) else column.truths[later[i] != 0]
        column += 1


@cython.final
cdef class OrderBatch(Job):
    def __cinit__(self):
        self.preface = Job()

    def __dealloc__(self):
        PyMem_Free(self.orders)

    cdef Order* draft(self, Py_ssize_t longest) except NULL:
        if self.used + longest > self.room:
            self.orders = <char*>resized(self.orders, 2 * self.used + longest)
            self.room = 2 * self.used + longest
        return <Order*>(self.orders + self.used)

    cdef void keep(self, Order* order) noexcept:
        order.length = (memo_of(order) + order.memo_size - <char*>order + 7) // 8 * 8
        self.used += order.length

    cdef bint is_empty(self) noexcept:
        return not self.used and self.preface.is_empty()

    cdef int run(self) except -1 nogil:
        cdef const char* at = self.orders
        cdef const char* end = at + self.used
        cdef const Order* order
        self.used = 0
        self.preface.run()
        while at < end:
            order = <const Order*>at
            at += order.length
            prefetch_object(at, order.length // 64 + 2)
            take_later(order)
            self.model.hold(order)
            if order.answer != NULL:
                self.model.answer(order, order.answer)
            if order.c >= 0:
                self.model.learn(order, order.answer != NULL)
        return 0


@cython.final
cdef class DenseLearner(Learner):
    def __init__(self, SingleLearner general not None):
        self.general, self.open, self.sent = general, OrderBatch(), OrderBatch()

    cdef int acquire(self) except -1:
        if self.is_lent:
            return 0
        self.general.acquire()
        cdef Statistics model = self.general.model
        self.classes = None
        if not suits(model):
            return 0
        if self.model is None or self.model.model is not model or self.model.size != len(model.head.members):
            try:
                self.writer = OrderWriter(model, (<Corrections>model.head).entities.hasher)
                self.model = self.open.model = self.sent.model = DenseModel(model)
            except BaseException:
                self.general.release()
                raise
        self.classes, self.writer.hasher = model.classes.labels, self.model.head.entities.hasher
        if self.model.changes != model.context.changes:
            self.writer.check_columns()
            self.model.refresh()
        return 0

    cdef void release(self) noexcept:
        if not self.is_lent:
            self.general.release()

    cdef int read(self, Row x, bint learning) except -1:
        self.x, self.learning, self.is_scored, self.order = x, learning, False, <Order*>NULL
        if x.use == CHECKED and not x.size:
            return 0
        cdef Order* order = NULL if self.classes is None else self.open.draft(self.writer.longest)
        if order == NULL or not self.writer.write(x, order):
            return self.leave()
        self.order = order
        return 0

    cdef int leave(self) except -1:
        """Give the record held to the general model. That may change anything, so it goes on until `release`."""
        self.end_loan()
        self.order, self.classes = <Order*>NULL, None
        return self.general.read(self.x, self.learning)

    cdef inline Py_ssize_t class_of(self, label) noexcept:
        """-1 if only the general model can tell."""
        cdef Py_ssize_t c
        if self.classes is not None and type(label) is str:
            for c in range(2):
                if type(self.classes[c]) is str and is_same(<str>self.classes[c], <str>label):
                    return c
        return -1

    cdef int check(self, label) except -1:
        if self.class_of(label) >= 0:
            return 0
        self.end_loan()
        return self.general.check(label)

    cdef int rehearse(self, Row x, label, bint first) except -1:
        self.end_loan()
        return self.general.rehearse(x, label, first)

    cdef int64_t events(self) noexcept:
        return self.general.events()

    cdef list labels(self):
        return self.general.labels()

    cdef const double* score(self) except? NULL:
        if self.order == NULL:
            return self.general.score()
        self.end_loan()
        self.order.answer, self.is_scored = &self.answer, True
        self.model.hold(self.order)
        self.model.answer(self.order, &self.answer)
        return self.answer.probabilities

    cdef Memo memo(self) except *:
        return self.general.memo() if self.order == NULL else Memo(<char*>&self.answer.memo, self.answer.memo_size)

    cdef dict explain(self):
        if self.order != NULL:
            self.leave()
        return self.general.explain()

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        cdef Order* order = self.order
        cdef Py_ssize_t c = self.class_of(label)
        if order != NULL and (c < 0 or not self.writer.is_known):
            self.leave()
        if self.order == NULL:
            return self.general.learn(label, w, t, memo)
        order.c, order.w, order.memo_size = c, w, memo.size if memo.size <= <Py_ssize_t>sizeof(Snapshot) else 0
        if order.memo_size:
            memcpy(memo_of(order), memo.data, order.memo_size)
        if self.is_lent:
            self.open.keep(order)
            return self.finish() if self.open.used > BATCH_BYTES else 0
        if not self.is_scored:
            self.model.hold(order)
        return self.model.learn(order, self.is_scored)

    cdef int unlearn(self, label, double w, double t, Memo memo) except -1:
        if self.order != NULL:
            self.leave()
        return self.general.unlearn(label, w, t, memo)

    cdef bint order_score(
        self, Row x, Row awaited, const float* later, label, bint teaching, double w, Answer* answer
    ) except -1:
        cdef Py_ssize_t c = -1 if label is None else self.class_of(label)
        if self.classes is None or (label is not None and c < 0):
            return False
        cdef Order* order = self.open.draft(self.writer.longest)
        if not self.writer.write(x, order) or (teaching and not self.writer.is_known):
            return False
        if awaited is not None and not self.writer.add_later(x, awaited, later, order):
            return False
        if not self.is_lent:
            self.is_lent, self.general.kernel.lock.borrower = True, self
        order.answer, order.c, order.w = answer, c if teaching else -1, w
        self.open.keep(order)
        return True

    cdef bint can_await(self, Row awaited) except -1:
        if self.classes is None or self.writer.awaited is awaited:
            return self.classes is not None
        self.next_try -= 1
        if self.next_try > 0:
            return False
        self.finish()
        self.next_try = 0 if self.writer.map_columns(awaited) else PAUSE_RECORDS
        return not self.next_try

    cdef int send(self) except -1:
        if self.worker is None:
            return self.finish()
        self.worker.wait()
        if self.open.preface.is_local():
            self.open.preface.run()
        if not self.open.is_empty():
            self.open, self.sent = self.sent, self.open
            self.worker.start(self.sent)
        return 0

    cpdef int finish(self) except -1:
        if self.worker is not None:
            self.worker.wait()
        if not self.open.is_empty():
            self.open.run()
        return 0

    cdef int end_loan(self) except -1:
        """The lock is still held."""
        if self.is_lent:
            self.is_lent, self.general.kernel.lock.borrower = False, None
            self.finish()
        return 0

    cpdef give_back(self):
        if self.is_lent:
            try:
                self.end_loan()
            finally:
                self.general.release()
