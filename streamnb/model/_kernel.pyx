"""The compiled statistics behind NaiveBayes. Each included file has one job."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_get_thread_ident
from libc.math cimport (
    INFINITY, M_LOG2E, M_PI, M_SQRT1_2, NAN, exp, exp2, fabs, floor, fmax, fmin, isnan, ldexp,
    lgamma, log, nextafter, pow, sqrt,
)
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from streamnb.model._protocol cimport (
    OF_BIN, OF_NUMBER, OF_TEXT, OF_VALUE, OF_WORD, Clue, Learner, Memo, Shared,
)
from streamnb.records._cells cimport TEXT, Cell, Field, Row, has_number, value_of

import hashlib
import logging
import threading
import unicodedata
import warnings
from bisect import bisect
from collections.abc import Mapping
from enum import Enum
from operator import itemgetter

import numpy as np

from ..records import spelling
from ..errors import EventError, shown
from ..records.limits import LARGEST_NUMBER, LARGEST_WEIGHT, LONGEST_NAME
from .limits import BINNED_FEATURES, MAX_MODEL_BYTES, WIDE_FEATURES
from .limits import MAX_CLASSES, MAX_FEATURES, MAX_PAIR_COUNTS, MAX_VALUES, MAX_WORDS

cdef enum:
    MAX_DEPENDENT = 64  # features in one dependence; a set of them fits one 64-bit word

logger = logging.getLogger("streamnb")

include "kernel/core/vectors.pxi"
include "kernel/core/elementary.pxi"
include "kernel/core/lock.pxi"
include "kernel/core/clock.pxi"
include "kernel/core/context.pxi"
include "kernel/core/sparse.pxi"
include "kernel/core/table.pxi"
include "kernel/core/scores.pxi"
include "kernel/core/numbers.pxi"
include "kernel/core/classes.pxi"
include "kernel/features/feature.pxi"
include "kernel/features/gaussian.pxi"
include "kernel/features/counted.pxi"
include "kernel/features/vocabulary.pxi"
include "kernel/features/categorical.pxi"
include "kernel/features/undecided.pxi"
include "kernel/features/fixed_bins.pxi"
include "kernel/features/balanced.pxi"
include "kernel/features/learned_bins.pxi"
include "kernel/features/tokens.pxi"
include "kernel/features/text.pxi"
include "kernel/features/multinomial.pxi"
include "kernel/features/bernoulli.pxi"
include "kernel/core/schema.pxi"
include "kernel/core/merging.pxi"
include "kernel/core/terms.pxi"
include "kernel/dependence/dependence.pxi"
include "kernel/dependence/pairs.pxi"
include "kernel/dependence/tree.pxi"
include "kernel/dependence/aode.pxi"
include "kernel/dependence/covariance.pxi"
include "kernel/dependence/coded.pxi"
include "kernel/dependence/residual.pxi"
include "kernel/dependence/mixture.pxi"
include "kernel/ensemble/gradients.pxi"
include "kernel/ensemble/forest.pxi"
include "kernel/ensemble/rows.pxi"
include "kernel/ensemble/splits.pxi"
include "kernel/ensemble/refit.pxi"
include "kernel/ensemble/boosted.pxi"
include "kernel/core/calibration.pxi"
include "kernel/core/explanation.pxi"
include "kernel/core/statistics.pxi"
include "kernel/core/columns.pxi"
include "kernel/core/batch.pxi"
include "kernel/core/face.pxi"
include "kernel/core/learner.pxi"
include "kernel/keyed/clues.pxi"
include "kernel/keyed/subtracting.pxi"
include "kernel/ensemble/blending.pxi"
include "kernel/ensemble/memos.pxi"
include "kernel/ensemble/blend_face.pxi"
include "kernel/ensemble/blend_learner.pxi"
