"""What lets features depend on one another. A dependence takes some features as its members and
scores them together; the others stay naive. Its state is quadratic in the members, so they are
capped.
"""

from cpython.object cimport PyTypeObject
from libc.string cimport memcpy, memset

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport Scores
from streamnb.model.core._vectors cimport add_scaled
from streamnb.model.likelihoods._bins cimport MORE_BINS, BinFollower, LearnedBins
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature, Terms
from streamnb.model.likelihoods._schema cimport Schema

import logging

import numpy as np

from streamnb.errors import shown

logger = logging.getLogger("streamnb")


cdef class Dependence(BinFollower):
    def __init__(self, ModelContext context, Py_ssize_t most=MAX_DEPENDENT):
        self.context, self.members, self.most = context, [], most
        self.held, self.places = np.zeros((2, most), np.intp)

    cdef bint wants(self, Feature feature) except -1:
        raise NotImplementedError

    cdef bint make_room(self, Feature feature) except -1:
        """Allocate for one more member, if that is within bounds."""
        raise NotImplementedError

    cdef int enrol(self, Feature feature) except -1:
        if not self.wants(feature):
            return 0
        if len(self.members) < self.most and self.make_room(feature):
            feature.member = len(self.members)
            self.members.append(feature)
        else:
            self.turn_away(feature)
        return 0

    cdef int turn_away(self, Feature feature) except -1:
        feature.member = -1
        if not self.turned_away:
            self.turned_away = True
            logger.warning(
                "dependence is limited to %d features here, to bound its memory: %s and later ones "
                "are treated as independent", len(self.members), shown(feature.name),
            )
        return 0

    cdef void gather(self, Schema schema) noexcept:
        """Find the members in the event held."""
        cdef Py_ssize_t i, member, members = len(self.members)
        for member in range(members):
            self.places[member] = -1
        for i in range(schema.size):
            member = (<Feature>schema.present[i]).member
            if member >= 0:
                self.places[member] = i
        self.size = 0
        for member in range(members):
            if self.places[member] >= 0:
                self.held[self.size] = member
                self.size += 1

    cdef int score(self, Scores scores) except -1:
        """Multiply in the joint likelihood of the members gathered."""
        raise NotImplementedError

    cdef int itemise(self, Terms terms) except -1:
        """The same as logarithms, shared out among the members."""
        raise NotImplementedError

    cdef double scrutiny(self, double share) noexcept nogil:
        """The weight to review an event with, given its class's share. 0 passes it over."""
        return 1

    cdef int review(self, const double* errors, Py_ssize_t c, double w, double share) except -1:
        """Given the weighted gradient of the log loss, just after it has scored the event."""
        return 0

    cdef void expect(self) except *:
        """Called before the members gathered learn their own values."""

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        """Called once the members gathered have learned their own values."""
        raise NotImplementedError

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        """Called before the members gathered unlearn their own values."""
        return 0

    cdef void follow_loss(self, Py_ssize_t member, Py_ssize_t c, double kept) noexcept:
        """A member has lost events that are known only by their sums. A Gaussian has `kept` this share of its M2."""

    cdef int settle(self) except -1 nogil:
        """Let the learned bins among the members gathered move."""
        cdef Py_ssize_t i
        if not self.unsettled:
            return 0
        self.unsettled = False
        for i in range(self.size):
            if self.member(self.held[i]).ob_type == <PyTypeObject*>LearnedBins:
                (<LearnedBins>self.member(self.held[i])).settle()
        return 0

    cdef int arrange(self, keep) except -1:
        raise NotImplementedError

    cdef dict export(self):
        return {
            "members": [(<Feature>feature).name for feature in self.members],
            "turned_away": self.turned_away,
        }

    cdef int restore(self, dict state, dict features) except -1:
        self.turned_away = state["turned_away"]
        for name in state["members"]:
            self.enrol(features[name])
        return 0

    cdef dict arcs(self):
        return {}


# The base of the dependences that see each member as one small number: its cell, or a gap.


cdef class CodedDependence(Dependence):
    def __init__(self, ModelContext context, Py_ssize_t most, Py_ssize_t codes):
        Dependence.__init__(self, context, most)
        self.gap, self.codes = codes - 1, np.zeros(most, np.uint8)
        self.reviews = True

    cdef bint wants(self, Feature feature) except -1:
        return isinstance(feature, CountedFeature)

    cdef bint make_room(self, Feature feature) except -1:
        if type(feature) is LearnedBins:
            (<LearnedBins>feature).allow(MORE_BINS)
            (<LearnedBins>feature).follower = self
        return True

    cdef void encode(self) noexcept:
        cdef Py_ssize_t i, cell
        memset(&self.codes[0], self.gap, len(self.members))
        for i in range(self.size):
            cell = (<CountedFeature>self.members[self.held[i]]).cell
            if cell >= 0:
                self.codes[self.held[i]] = min(cell, self.gap - 1)

    cdef int share_out(self, Terms terms, const double* parts) except -1:
        """Fill the terms from a row for each member, and a last row that belongs to none.

        What gaps say, and that last row, are divided evenly among the members gathered.
        """
        cdef Py_ssize_t i, member, classes = self.context.classes, members = len(self.members)
        cdef double* rest = <double*>parts + members * classes
        for member in range(members):
            if self.places[member] < 0:
                add_scaled(rest, parts + member * classes, classes, 1)
        for i in range(self.size):
            member = self.held[i]
            terms.evident[self.places[member]] = True
            memcpy(&terms.logs[self.places[member], 0], parts + member * classes, classes * sizeof(double))
            add_scaled(&terms.logs[self.places[member], 0], rest, classes, 1.0 / self.size)
        return 0
