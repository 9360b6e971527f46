"""The network's inputs, from the members' counts of the first two classes.

One loop only collects them, so that its loads from memory overlap. Another does the arithmetic in vectors.
"""

cimport cython
from cpython.object cimport PyObject, PyTypeObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport log
from libc.stdint cimport int32_t

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._vectors cimport Floats, vectorised
from streamnb.model.likelihoods._bins cimport FixedBins, LearnedBins
from streamnb.model.likelihoods._feature cimport CountedFeature

import numpy as np

cdef union FloatBits:
    float number
    int32_t pattern

cdef extern from *:
    const int32_t ROOT_HALF "0x3F3504F3"  # the bits of sqrt(1/2)


cdef inline float log_of(float x) noexcept nogil:
    """As `take_logs` works it out, to single precision. Of 0 and infinity it is only far out."""
    cdef FloatBits bits
    bits.number = x
    cdef int32_t exponent = (bits.pattern - ROOT_HALF) >> 23
    bits.pattern -= exponent * (1 << 23)
    cdef float s = (bits.number - <float>1) / (bits.number + <float>1), z = s * s
    cdef float series = <float>2 + z * (<float>(2.0 / 3) + z * (<float>0.4 + z * <float>(2.0 / 7)))
    return <float>exponent * <float>0.6931471805599453 + s * series


cdef vectorised weigh(
    const double* first, const double* second, const int* positions, const int* lasts, const float* strengths,
    Floats inputs, Py_ssize_t size,
) noexcept:
    cdef float evidence, strongest = log(STRONGEST_RATIO)
    cdef Py_ssize_t i
    for i in range(size):
        evidence = log_of(<float>(second[i] / first[i]))
        inputs[2 * i] = max(-strongest, min(strongest, evidence))
        inputs[2 * i + 1] = <float>(2 * positions[i] - lasts[i]) / <float>max(1, lasts[i]) * strengths[2 * i + 1]


cdef inline void compare(
    const double* seen, double seen_worth, const double* counts, double worth, double smoothing,
    double* first, double* second,
) noexcept:
    """The smoothing draws the evidence of a rare cell toward none."""
    cdef double firsts = seen[0] * seen_worth + 1, seconds = seen[1] * seen_worth + 1
    cdef double added = max(1e-9, 2 * smoothing) * max(firsts, seconds)
    first[0], second[0] = counts[0] * worth * seconds + added, counts[1] * worth * firsts + added


cdef void compare_any(CountedFeature feature, ModelContext context, double* first, double* second) noexcept:
    compare(
        &feature.seen.cells[0, 0], feature.seen.worth(0), feature.counts.stored(feature.cell),
        feature.counts.worth(feature.cell), context.smoothing(feature.values), first, second,
    )


cdef inline void compare_plain(LearnedBins bins, double alpha, double* first, double* second) noexcept:
    """Where nothing fades."""
    compare(bins.totals, 1, bins.rows + bins.cell * bins.width, 1, alpha, first, second)


@cython.final
cdef class Evidence:
    def __init__(self):
        self.likelihoods, self.bins = np.zeros((2, 0)), np.zeros((2, 0), np.intc)

    cdef int read(
        self, CodedDependence head, Py_ssize_t members, const float* strengths, int* picked, float* inputs
    ) except -1:
        if members > self.bins.shape[1]:
            self.likelihoods, self.bins = np.zeros((2, members)), np.zeros((2, members), np.intc)
        cdef PyObject** features = PySequence_Fast_ITEMS(head.members)
        cdef PyObject* feature
        cdef const Py_ssize_t* places = &head.places[0]
        cdef double* first = &self.likelihoods[0, 0]
        cdef double* second = &self.likelihoods[1, 0]
        cdef int* positions = &self.bins[0, 0]
        cdef int* lasts = &self.bins[1, 0]
        cdef Py_ssize_t i, cell, gap = head.gap
        cdef bint is_plain = not head.context.clock.half_life and head.context.m < 0
        cdef double alpha = head.context.alpha
        for i in range(members):
            feature = features[i]
            cell = (<CountedFeature>feature).cell if places[i] >= 0 else -1
            picked[i] = i * (gap + 1) + (gap if cell < 0 else min(cell, gap - 1))
            if cell < 0:
                first[i], second[i] = 1, 1
            elif is_plain and feature.ob_type == <PyTypeObject*>LearnedBins:
                compare_plain(<LearnedBins>feature, alpha, first + i, second + i)
            else:
                compare_any(<CountedFeature>feature, head.context, first + i, second + i)
            if cell >= 0 and feature.ob_type == <PyTypeObject*>LearnedBins:
                positions[i], lasts[i] = (<LearnedBins>feature).position, (<LearnedBins>feature).values - 1
            elif cell >= 0 and feature.ob_type == <PyTypeObject*>FixedBins:
                positions[i], lasts[i] = (<FixedBins>feature).position, (<FixedBins>feature).cuts.shape[0]
            else:
                positions[i], lasts[i] = 0, 0
        weigh(first, second, positions, lasts, strengths, inputs, members)
        return 0
