"""A model for each key. docs/guides/tenants.md has the formulas. Each included file has one job."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport INFINITY, M_LOG2E, M_SQRT1_2, exp, isfinite, log, nextafter, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove
from libcpp.string cimport string
from libcpp.vector cimport vector

from streamnb.model._protocol cimport (
    OF_BIN, OF_NUMBER, OF_TEXT, OF_VALUE, OF_WORD, Clue, Learner, Memo, Shared,
)
from streamnb.model.slots._verdict cimport Outcome
from streamnb.monitor._observers cimport Observer
from streamnb.records._cells cimport BLANK, Cell, Row, text_of
from streamnb.records._events cimport append_text
from streamnb.state._store cimport Entry, Store, value_in

import heapq
from collections import deque

import msgspec
import numpy as np

from ..errors import EventError, shown
from ..model._protocol import CLUE_KINDS

include "../model/kernel/core/vectors.pxi"
include "../model/kernel/core/elementary.pxi"
include "keys/key.pxi"
include "keys/ranking.pxi"
include "keys/cache.pxi"
include "keys/counts.pxi"
include "keys/lifting.pxi"
include "keys/shrinking.pxi"
include "keys/isolating.pxi"
