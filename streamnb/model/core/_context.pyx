"""What all parts of one model share: its clock, its settings and its reading of numbers."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport INFINITY, NAN, floor, isnan
from libc.stdint cimport int64_t

import logging

import numpy as np

from streamnb.errors import EventError, shown
from streamnb.model.limits import MAX_CLASSES, MAX_MODEL_BYTES
from streamnb.records import spelling
from streamnb.records.limits import LARGEST_NUMBER, LARGEST_WEIGHT

logger = logging.getLogger("streamnb")


# Forgetting. Shrinking every count at each event would cost as much as the model is large, so new
# events are inflated instead: one at time t (in half-lives) is stored as w * 2^t, and a stored
# count is worth count * 2^-now. To keep 2^t finite, time is cut into epochs. Each row of counts
# remembers the epoch of its units, and is converted when it is next written.


@cython.final
cdef class DecayClock:
    def __init__(self, double half_life, bint timed):
        self.half_life, self.timed = half_life, timed
        self.move(-INFINITY if timed else 0)

    cdef void move(self, double now) noexcept:
        self.now, self.epoch, self.worth = now, 0, 1
        if self.half_life and now > -INFINITY:
            self.epoch = <int64_t>floor(now / self.half_life / EPOCH_HALF_LIVES)
            self.worth = 1 / self.inflation(now)

    cdef double read(self, t) except? -1:
        """Check an event's time. Only forgetting by time looks at it."""
        return spelling.seconds(t) if self.timed else 0

    cdef double recall(self, double w, double when) noexcept:
        """The stored weight of a past event. Without times, it is taken to be the latest."""
        if not self.half_life:
            return w
        return w * self.inflation(when if self.timed else self.now)

    cdef double absorb(self, DecayClock other) noexcept:
        """Catch up with another clock; give the factor from its present weights to our units."""
        if not self.half_life or other.now == -INFINITY:
            return 1
        if not self.timed:
            self.move(self.now + other.now)
        elif other.now > self.now:
            self.move(other.now)
        return self.recall(1, other.now)


# What all parts of one model share.

cdef enum:
    WARNINGS_OF_A_KIND = 20


@cython.final
cdef class ModelContext:
    def __init__(self, DecayClock clock):
        self.clock, self.width, self.changes = clock, 2, 1
        self.declared, self.said, self.revised, self.budget = {}, {}, True, MAX_MODEL_BYTES
        self.numerical, self.plain_i = {}, True

    cdef bint is_news(self, str topic, name) except -1:
        """Whether to warn. It is true once for a topic and a name."""
        names = self.said.setdefault(topic, set())
        if self.quiet or name in names or len(names) >= WARNINGS_OF_A_KIND:
            return False
        names.add(name)
        return True

    cdef int report_full(self) except -1:
        if self.is_news("memory", None):
            logger.warning(
                "the model has reached its limit of %s MiB, so new values now share their feature's "
                "overflow cell, and new features are left out. Declare ids and times as 'ignore'.",
                f"{MAX_MODEL_BYTES >> 20:,}",
            )
        return 0

    cdef dict export(self):
        return {
            "reading": 1 + self.revised + self.plain_i,
            "numerical": self.numerical.copy(),
            "missing": None if self.missing is None else sorted(self.missing),
            "memory": [self.spent, self.full_rows, self.width],
        }

    cdef int restore_reading(self, dict state) except -1:
        """Before the statistics are restored."""
        self.revised, self.plain_i = state.get("reading", 1) > 1, state.get("reading", 1) > 2
        self.numerical.update(state.get("numerical", {}))
        if state.get("missing") is not None:
            self.missing = frozenset(state["missing"])
        while "memory" in state and self.width < min(MAX_CLASSES, state["memory"][2]):
            self.widen()
        return 0

    cdef int restore_estimate(self, dict state) except -1:
        """After them. Without a stored one, it is what restoring has added up."""
        if "memory" in state:
            self.spent, self.full_rows, _ = state["memory"]
        return 0

    cdef void widen(self) noexcept:
        self.width += max(2, self.width // 4 * 2)

    cdef str declaring(self, name, str kind):
        """How this user would declare a feature's kind."""
        if self.missing is None:
            return f"features={{{shown(name)}: {kind!r}}}"
        return "--feature " + shown(name).strip("'") + f"={kind}"


cdef object bad_value(name, value, str cause):
    return EventError(f"feature {shown(name)} is {shown(value)}, {cause}", name)


cdef object in_row(error, Py_ssize_t row):
    return EventError(f"row {row}: {error}", error._field)


# Reading numbers and weights from Python objects.

NUMBER_LIMIT = LARGEST_NUMBER
WEIGHT_LIMIT = LARGEST_WEIGHT


cdef bint parse_number(str text, double* number) except -1:
    """Read a plain decimal number. Unlike float(), refuse 1_000 and digits of other scripts."""
    cdef Py_ssize_t size
    cdef char* end
    text = text.strip()
    if not PyUnicode_IS_ASCII(text):
        return False
    cdef const char* start = PyUnicode_AsUTF8AndSize(text, &size)
    number[0] = PyOS_string_to_double(start, &end, NULL)
    if end == start:
        PyErr_Clear()
        return False
    return end == start + size


cdef double any_number(ModelContext context, name, value) except? -1:
    cdef double number
    if isinstance(value, str):
        if parse_number(<str>str.__str__(value) if type(value) is not str else <str>value, &number):
            return number
        if not value.strip():
            return NAN
        if "," in value and (plain := spelling.ungrouped(value)):
            return float(plain)
        if value in spelling.DOUBTFUL:
            read_as_missing(context, name, value)
            return NAN
        if context.missing is not None and spelling.untyped(value) in ("true", "false"):
            return spelling.untyped(value) == "true"
    elif type(value) is not int and is_duration(context, value):
        return spelling.duration_seconds(value)
    elif isinstance(value, (int, float)) or spelling.is_number(value) or type(value) is np.bool_:
        try:
            return float(value)
        except OverflowError:
            return INFINITY
    elif spelling.is_missing(value):
        return NAN
    if name in context.declared:
        moment = spelling.written_time(value) if isinstance(value, str) else value
        if spelling.is_time(moment):
            return spelling.seconds(moment)
    raise not_a_number(context, name, value)


cdef bint is_duration(ModelContext context, value) except -1:
    return context.revised and spelling.is_duration(value)


cdef int read_as_missing(ModelContext context, name, word) except -1:
    """Say that a doubtful word among numbers is no value."""
    if word.strip() and context.is_news("doubtful", name):
        logger.warning(
            "feature %s holds numbers, so %s in it is read as no value. %s, or use %s",
            shown(name), shown(word),
            "Give None in its place" if context.missing is None else "Say so with --missing",
            context.declaring(name, "categorical"),
        )
    return 0


cdef object not_a_number(ModelContext context, name, value):
    fix = "write it as a plain number, such as 1234.5"
    if spelling.is_time(spelling.written_time(value) if isinstance(value, str) else value):
        fix = f"use {context.declaring(name, 'gaussian')} to read times as seconds"
    elif context.missing is not None and isinstance(value, str):
        if not spelling.is_dressed_number(value):
            fix = "name it with --missing if it means no value"
        elif "," in value or "." in value:
            fix += " (in a CSV file, --decimal says which mark is the decimal one)"
    return bad_value(
        name, value, f"not a number: {fix}, or use {context.declaring(name, 'categorical')}"
    )


cdef object too_large(name, value):
    return bad_value(
        name, value, f"not a finite number within ±{LARGEST_NUMBER:g}: leave it out or rescale it"
    )


cdef double read_amount(value) except? -1:
    """A weight or a count as a double, or NaN if it is not a valid one."""
    cdef double amount = NAN
    if type(value) is float:
        amount = PyFloat_AS_DOUBLE(value)
    elif isinstance(value, int) or spelling.is_number(value) or type(value) is np.bool_:
        try:
            amount = float(value)
        except OverflowError:
            pass
    return amount if 0 <= amount <= WEIGHT_LIMIT else NAN


cdef double read_weight(w) except -1:
    cdef double weight = read_amount(w)
    if isnan(weight):
        raise EventError(f"the weight is {shown(w)}: give a number from 0 to {LARGEST_WEIGHT:g}")
    return weight
