"""The compiled statistics behind NaiveBayes. Each included file has one job."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_get_thread_ident
from libc.math cimport (
    INFINITY, M_LOG2E, M_PI, M_SQRT1_2, NAN, exp, exp2, fabs, floor, fmax, fmin, isnan, ldexp,
    lgamma, log, nextafter, sqrt,
)
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

import logging
import time
import unicodedata
from collections.abc import Mapping
from operator import itemgetter

import numpy as np

from . import spelling
from .errors import EventError, shown
from .limits import (
    LARGEST_NUMBER, LARGEST_WEIGHT, LONGEST_NAME, MAX_CLASSES, MAX_FEATURES, MAX_PAIR_COUNTS,
    MAX_VALUES, MAX_WORDS,
)

cdef enum:
    MAX_DEPENDENT = 64  # features in one dependence; a set of them fits one 64-bit word

logger = logging.getLogger("streamnb")

include "kernel/vectors.pxi"
include "kernel/elementary.pxi"
include "kernel/lock.pxi"
include "kernel/clock.pxi"
include "kernel/context.pxi"
include "kernel/table.pxi"
include "kernel/scores.pxi"
include "kernel/numbers.pxi"
include "kernel/classes.pxi"
include "kernel/feature.pxi"
include "kernel/gaussian.pxi"
include "kernel/counted.pxi"
include "kernel/vocabulary.pxi"
include "kernel/categorical.pxi"
include "kernel/fixed_bins.pxi"
include "kernel/learned_bins.pxi"
include "kernel/tokens.pxi"
include "kernel/text.pxi"
include "kernel/multinomial.pxi"
include "kernel/bernoulli.pxi"
include "kernel/schema.pxi"
include "kernel/terms.pxi"
include "kernel/dependence.pxi"
include "kernel/pairs.pxi"
include "kernel/tree.pxi"
include "kernel/aode.pxi"
include "kernel/covariance.pxi"
include "kernel/calibration.pxi"
include "kernel/explanation.pxi"
include "kernel/statistics.pxi"
include "kernel/columns.pxi"
include "kernel/batch.pxi"
include "kernel/face.pxi"
include "kernel/mixture.pxi"
include "kernel/memos.pxi"
include "kernel/blend_face.pxi"
