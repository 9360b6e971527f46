"""The compiled part of watching: all that is done for each record, and for each calm window."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport INFINITY, NAN, isnan, log, sqrt
from libc.stdint cimport int16_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from streamnb.model.slots._verdict cimport Outcome, Verdict
from streamnb.monitor._observers cimport Observer
from streamnb.records._cells cimport BLANK, BOOLEAN, TEXT, Cell, Field, has_number, hash_of
from streamnb.records._events cimport Event

from streamnb.errors import field_of
from streamnb.monitor import bins

include "checks/check.pxi"
include "checks/rates.pxi"
include "checks/spread.pxi"
include "checks/watcher.pxi"
include "trend.pxi"
