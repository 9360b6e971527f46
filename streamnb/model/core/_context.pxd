cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from libc.math cimport exp2, fabs, ldexp
from libc.stdint cimport int64_t

cdef enum:
    EPOCH_HALF_LIVES = 32

cdef extern from *:
    # Below this a weight is dropped, before denormal numbers can slow the arithmetic.
    const double FORGOTTEN "1e-200"

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL
    double PyOS_string_to_double(const char* text, char** end, PyObject* overflow_error)
    bint PyUnicode_IS_ASCII(object text)
    void PyErr_Clear()

cdef object bad_value(name, value, str cause)
cdef object in_row(error, Py_ssize_t row)
cdef double NUMBER_LIMIT
cdef double WEIGHT_LIMIT
cdef bint parse_number(str text, double* number) except -1
cdef double any_number(ModelContext context, name, value) except? -1
cdef bint is_duration(ModelContext context, value) except -1
cdef int read_as_missing(ModelContext context, name, word) except -1
cdef object not_a_number(ModelContext context, name, value)
cdef object too_large(name, value)
cdef double read_amount(value) except? -1
cdef double read_weight(w) except -1


cdef inline double read_number(ModelContext context, name, value) except? -1:
    """A feature's value as a double, which is NaN if the value is missing."""
    cdef double number = (
        PyFloat_AS_DOUBLE(value) if type(value) is float else any_number(context, name, value)
    )
    if fabs(number) > NUMBER_LIMIT:
        raise too_large(name, value)
    return number


@cython.final
cdef class DecayClock:
    cdef double half_life  # 0 for no forgetting
    cdef bint timed        # half_life is in seconds, not in events
    cdef double now        # the latest event's time or number; -inf before the first timed one
    cdef int64_t epoch
    cdef double worth      # of one unit stored in this epoch

    cdef void move(self, double now) noexcept
    cdef double read(self, t) except? -1
    cdef double recall(self, double w, double when) noexcept
    cdef double absorb(self, DecayClock other) noexcept

    cdef inline double inflation(self, double when) noexcept:
        return exp2(when / self.half_life - <double>self.epoch * EPOCH_HALF_LIVES)

    cdef inline double admit(self, double w, double when) noexcept:
        """Advance to a new event, and give its weight in stored units."""
        if not self.half_life:
            return w
        if not self.timed:
            when = self.now + 1
        if when > self.now:
            self.move(when)
        return w * self.inflation(when)

    cdef inline double conversion(self, int64_t epoch) noexcept nogil:
        """The factor from an epoch's units to this one's. It is a power of two, so it is exact."""
        if epoch == self.epoch:
            return 1
        return ldexp(1, EPOCH_HALF_LIVES * <int>max(-64, min(16, epoch - self.epoch)))


@cython.final
cdef class ModelContext:
    cdef DecayClock clock
    cdef Py_ssize_t classes  # in use
    cdef Py_ssize_t width    # allocated
    cdef double alpha, m, var_prior  # m is negative when alpha applies
    cdef int64_t changes     # moves on whenever derived values may have gone stale
    cdef int64_t recuts      # and this, whenever some feature's bins have moved
    # Set by the engine, whose records come from text: the strings that mean "no value".
    cdef frozenset missing
    cdef dict declared  # {name: kind or cut points}
    cdef dict numerical  # {name: whether it holds numbers}, as the records that wait for labels have shown
    # False in a model stored in format 1, which keeps its reading: there tokens are taken as they
    # are, 1 is not True, and a duration is a category.
    cdef bint revised
    cdef bint plain_i  # Turkish's dotted and dotless i are one letter. False in a model stored in format 1 or 2
    # The estimate of memory: bytes, and rows that have a number for each class. It is stored, so
    # that the same value is the first to overflow with or without a restart.
    cdef int64_t spent, full_rows, budget
    cdef bint quiet  # another member of its blend gives the warnings
    cdef dict said   # {topic: names}

    cdef bint is_news(self, str topic, name) except -1
    cdef int report_full(self) except -1
    cdef dict export(self)
    cdef int restore_reading(self, dict state) except -1
    cdef int restore_estimate(self, dict state) except -1
    cdef void widen(self) noexcept
    cdef str declaring(self, name, str kind)

    cdef inline bint is_full(self) noexcept:
        return self.spent + self.full_rows * self.width * <int64_t>sizeof(double) >= self.budget

    cdef inline double smoothing(self, Py_ssize_t values) noexcept nogil:
        """The pseudo-count of each value. The m-estimate is additive smoothing by m / V."""
        return self.alpha if self.m < 0 else self.m / values
