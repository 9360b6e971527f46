"""Any River classifier, as a slot drives it."""

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from streamnb.model._protocol cimport Learner, Memo
from streamnb.records._cells cimport NUMERAL, Field, Row, value_of

from inspect import signature

from ...errors import EventError


@cython.final
cdef class RiverLearner(Learner):
    cdef object model
    cdef dict x
    cdef bint takes_weights
    cdef readonly list classes
    cdef readonly int64_t learned
    cdef vector[double] posterior

    def __init__(self, model):
        self.model, self.classes = model, []
        self.takes_weights = "w" in signature(model.learn_one).parameters

    cdef int acquire(self) except -1:
        return 0

    cdef int read(self, Row x, bint learning) except -1:
        """A file's text that spells a number is that number."""
        cdef Py_ssize_t i
        self.x = {
            (<Field>x.cells[i].field).name: x.cells[i].number if x.cells[i].kind == NUMERAL else value_of(&x.cells[i])
            for i in range(x.size)
        }
        return 0

    cdef int check(self, label) except -1:
        return 0

    cdef int rehearse(self, Row x, label, bint first) except -1:
        return 0

    cdef int64_t events(self) noexcept:
        return self.learned

    cdef list labels(self):
        return self.classes

    cdef const double* score(self) except? NULL:
        if not self.classes:
            return NULL
        try:
            said = self.model.predict_proba_one(self.x)
        except NotImplementedError:
            said = {self.model.predict_one(self.x): 1}
        except (ArithmeticError, KeyError, TypeError, ValueError) as error:
            raise refusal(self.model, error) from None
        shares = [said.get(self.as_taught(label), 0) for label in self.classes]
        total = sum(shares)
        self.posterior = [share / total if total > 0 else 1 / <double>len(shares) for share in shares]
        return self.posterior.data()

    cdef object as_taught(self, label):
        """River's binary classifiers know only False and True: the first class, and the second."""
        if self.model._multiclass:
            return label
        place = self.classes.index(label) if label in self.classes else len(self.classes)
        if place > 1:
            raise EventError(f"{self.model} takes two classes, and {label!r} is a third")
        return place == 1

    cdef dict explain(self):
        return {"prediction": None, "versus": None, "prior": 0.0, "features": {}}

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        if not w:
            return 0
        if w != 1 and not self.takes_weights:
            raise EventError(f"{self.model} takes no weights: leave --weight out")
        y = self.as_taught(label)
        try:
            self.model.learn_one(self.x, y, **({} if w == 1 else {"w": w}))
        except (ArithmeticError, KeyError, TypeError, ValueError) as error:
            raise refusal(self.model, error) from None
        if label not in self.classes:
            self.classes = [*self.classes, label]
        self.learned += 1
        return 0


cdef object refusal(model, error):
    return EventError(f"{model} raised {type(error).__name__}: {error}")
