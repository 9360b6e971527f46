"""Batches of records in typed arrays, and what fills and reads them."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.float cimport PyFloat_AS_DOUBLE
from cython.operator cimport dereference
from libc.math cimport NAN, fabs, isnan
from libc.stdint cimport uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset
from libcpp.unordered_map cimport unordered_map

from streamnb.records._cells cimport (
    BLANK, BOOLEAN, INTEGER, NUMERAL, OBJECT, REAL, TEXT, field_named, has_number, text_of, value_of,
)

import msgspec

from ..errors import EventError, shown
from . import fields, limits
from .decoding import Unreadable
from .spelling import ungrouped, untyped

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL

cdef extern from "streamnb/records/numerals.h" nogil:
    const char* past_short_number(
        const char* start, const char* end, double* number, const char** whole
    )

include "events/batch.pxi"
include "events/columns.pxi"
include "events/block.pxi"
include "events/json_lines.pxi"
include "events/delimited.pxi"
include "events/iso_times.pxi"
include "events/reading.pxi"
