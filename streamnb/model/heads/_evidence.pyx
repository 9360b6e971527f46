"""The network's inputs, from the members' counts of the first two classes.

One loop only collects them, so that its loads from memory overlap. Another does the arithmetic in vectors.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t

from streamnb.model.core._vectors cimport Floats, aligned, vectorised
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


cdef inline float masked(float x, int32_t mask) noexcept nogil:
    """A condition would keep its loop from the vector units."""
    cdef FloatBits bits
    bits.number = x
    bits.pattern &= mask
    return bits.number


cdef vectorised weigh_each(
    const int* cells, const double* counts, const double* seen, const double* smoothing, const int* positions,
    const int* lasts, const float* strengths, Floats inputs, Py_ssize_t size,
) noexcept nogil:
    """The smoothing draws the evidence of a rare cell toward none."""
    cdef float evidence, rank, strongest = log(STRONGEST_RATIO)
    cdef double firsts, seconds, added
    cdef Py_ssize_t i
    for i in range(size):
        firsts, seconds = seen[2 * i] + 1, seen[2 * i + 1] + 1
        added = max(1e-9, 2 * smoothing[i]) * max(firsts, seconds)
        evidence = log_of(<float>((counts[2 * i + 1] * firsts + added) / (counts[2 * i] * seconds + added)))
        evidence = max(-strongest, min(strongest, evidence))
        rank = <float>(2 * positions[i] - lasts[i]) / <float>max(1, lasts[i]) * strengths[2 * i + 1]
        inputs[2 * i], inputs[2 * i + 1] = masked(evidence, ~(cells[i] >> 31)), masked(rank, ~(cells[i] >> 31))


cdef vectorised pick_each(const int* cells, int* picked, int gap, int size) noexcept nogil:
    cdef int i
    for i in range(size):
        picked[i] = i * (gap + 1) + (gap if cells[i] < 0 else min(cells[i], gap - 1))


cdef inline Pair pair_of(const double* stored, double worth) noexcept:
    return Pair(stored[0] * worth, stored[1] * worth)


cdef inline void sight(Evidence to, Py_ssize_t i, CountedFeature feature) noexcept:
    to.counts[i] = pair_of(feature.counts.stored(feature.cell), feature.counts.worth(feature.cell))
    to.seen[i] = pair_of(&feature.seen.cells[0, 0], feature.seen.worth(0))
    to.smoothing[i] = feature.context.smoothing(feature.values)
    if type(feature) is LearnedBins:
        to.positions[i], to.lasts[i] = (<LearnedBins>feature).position, feature.values - 1
    elif type(feature) is FixedBins:
        to.positions[i], to.lasts[i] = (<FixedBins>feature).position, (<FixedBins>feature).cuts.shape[0]


@cython.final
cdef class Evidence:
    cdef int allocate(self, Py_ssize_t members) except -1:
        """Each array is padded to whole vectors."""
        cdef double[:, ::1] room = aligned(np.zeros((8, members // 8 * 8 + 8)))
        self.room, self.size = room, members
        self.counts, self.seen, self.smoothing = <Pair*>&room[0, 0], <Pair*>&room[2, 0], &room[4, 0]
        self.cells, self.positions, self.lasts = <int*>&room[5, 0], <int*>&room[6, 0], <int*>&room[7, 0]
        return 0

    cdef void collect(self, CodedDependence head) noexcept:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.cells[i] = (<CountedFeature>head.member(i)).cell if head.places[i] >= 0 else -1
            if self.cells[i] >= 0:
                sight(self, i, <CountedFeature>head.member(i))

    cdef void weigh(self, int gap, const float* strengths, int* picked, float* inputs) noexcept nogil:
        pick_each(self.cells, picked, gap, (self.size + 7) // 8 * 8)
        weigh_each(
            self.cells, <double*>self.counts, <double*>self.seen, self.smoothing, self.positions, self.lasts,
            strengths, inputs, self.size,
        )
