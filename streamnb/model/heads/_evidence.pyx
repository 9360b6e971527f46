"""The network's inputs, from the members' counts of the first two classes.

One loop only collects them, so that its loads from memory overlap. Another does the arithmetic in vectors.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t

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


cdef vectorised weigh_each(Sightings of, const float* strengths, Floats inputs, Py_ssize_t size) noexcept nogil:
    """The smoothing draws the evidence of a rare cell toward none."""
    cdef float evidence, strongest = log(STRONGEST_RATIO)
    cdef double firsts, seconds, added
    cdef Py_ssize_t i
    for i in range(size):
        firsts, seconds = of.seen[0][i] + 1, of.seen[1][i] + 1
        added = max(1e-9, 2 * of.smoothing[i]) * max(firsts, seconds)
        evidence = log_of(<float>((of.counts[1][i] * firsts + added) / (of.counts[0][i] * seconds + added)))
        inputs[2 * i] = max(-strongest, min(strongest, evidence))
        inputs[2 * i + 1] = (
            <float>(2 * of.positions[i] - of.lasts[i]) / <float>max(1, of.lasts[i]) * strengths[2 * i + 1]
        )


cdef inline void sight_feature(Sightings* to, Py_ssize_t i, CountedFeature feature) noexcept:
    cdef Py_ssize_t c
    sight(to, i, feature.counts.stored(feature.cell), &feature.seen.cells[0, 0])
    to.smoothing[i] = feature.context.smoothing(feature.values)
    if feature.context.clock.half_life:
        for c in range(2):
            to.counts[c][i] *= feature.counts.worth(feature.cell)
            to.seen[c][i] *= feature.seen.worth(0)
    if type(feature) is LearnedBins:
        to.positions[i], to.lasts[i] = (<LearnedBins>feature).position, feature.values - 1
    elif type(feature) is FixedBins:
        to.positions[i], to.lasts[i] = (<FixedBins>feature).position, (<FixedBins>feature).cuts.shape[0]
    else:
        to.positions[i], to.lasts[i] = 0, 0


@cython.final
cdef class Evidence:
    cdef int allocate(self, Py_ssize_t members) except -1:
        cdef Sightings* to = &self.sightings
        self.room, self.size = np.zeros((7, max(1, members))), members
        to.counts, to.seen = [&self.room[0, 0], &self.room[1, 0]], [&self.room[2, 0], &self.room[3, 0]]
        to.smoothing, to.positions, to.lasts = &self.room[4, 0], <int*>&self.room[5, 0], <int*>&self.room[6, 0]
        return 0

    cdef void collect(self, CodedDependence head, int* picked) noexcept:
        cdef Sightings to = self.sightings
        cdef Py_ssize_t i, cell, gap = head.gap
        for i in range(self.size):
            cell = (<CountedFeature>head.member(i)).cell if head.places[i] >= 0 else -1
            picked[i] = i * (gap + 1) + (gap if cell < 0 else min(cell, gap - 1))
            if cell < 0:
                sight_nothing(&to, i)
            else:
                sight_feature(&to, i, <CountedFeature>head.member(i))

    cdef void weigh(self, const float* strengths, float* inputs) noexcept nogil:
        weigh_each(self.sightings, strengths, inputs, self.size)
