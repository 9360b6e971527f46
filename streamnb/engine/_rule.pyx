"""The event rule, and what it drives for each record. Each included file has one job."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from libc.math cimport INFINITY, NAN, exp2, fabs, floor, fmod, frexp, isnan, nextafter, rint
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset, strlen
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.model._protocol cimport Learner, Memo
from streamnb.model.slots._verdict cimport SCORE_BINS, Outcome, Verdict, bin_floor, score_bin
from streamnb.monitor._observers cimport Observer
from streamnb.records._cells cimport (
    BLANK, BOOLEAN, INTEGER, NUMERAL, OBJECT, REAL, TEXT, Cell, Field, Row, field_named, has_number,
    text_of, value_of,
)
from streamnb.records._events cimport (
    Event, Events, Reading, append_text, hold_value, new_cell, write_double, write_integer,
)
from streamnb.state._store cimport Entry, Store, key_in, value_in

from collections import Counter, deque
from itertools import islice

import msgspec

from ..errors import EventError, shown
from ..records.times import AmbiguousTime
from ..errors import RunError
from .protocols import DeadLetter, Prediction

include "rule/counts.pxi"
include "rule/clock.pxi"
include "rule/names.pxi"
include "rule/kept.pxi"
include "rule/threshold.pxi"
include "rule/predictions.pxi"
include "rule/history.pxi"
include "rule/scorer.pxi"
include "rule/join.pxi"
include "rule/erasing.pxi"
include "rule/rule.pxi"
include "rule/merge.pxi"
