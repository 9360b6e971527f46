"""The head "trees": the corrections, and boosted trees that learn what those get wrong.

Each kept row has the log probabilities that the corrections gave it before they learned it. The
corrections never see the trees, so they are just what they would be alone.
"""

cimport cython
from libc.math cimport log

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport Scores
from streamnb.model.core._vectors cimport add_scaled, fill
from streamnb.model.likelihoods._feature cimport Feature, Terms

import numpy as np

# Since a row was kept, the corrections have learned some of the same from it, so the trees count in part.
cdef double TRUST = 0.5


@cython.final
cdef class CorrectedTrees(Corrections):
    def __init__(self, ModelContext context):
        self.trees = BoostedTrees(context, True)
        Corrections.__init__(self, context)
        self.trees.held = self.held

    cdef bint make_room(self, Feature feature) except -1:
        """The trees take the first members, under the same numbers."""
        if len(self.members) < self.trees.most:
            self.trees.make_room(feature)
            self.trees.members.append(feature)
        return Corrections.make_room(self, feature)

    cdef int arrange(self, keep) except -1:
        self.even = np.ones(self.context.width)
        self.trees.arrange(keep)
        return Corrections.arrange(self, keep)

    cdef void show(self) noexcept:
        """Let the trees have their members in the event held."""
        self.trees.size = self.size
        while self.trees.size and self.held[self.trees.size - 1] >= self.trees.most:
            self.trees.size -= 1
        self.trees.encode()

    cdef bint begin_review(self) noexcept nogil:
        Corrections.begin_review(self)
        return True

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t c
        if self.size and not self.reviewing:
            self.show()
            self.trees.forest.score(&self.trees.codes[0], 1, -1, &self.trees.margins[0])
            for c in range(self.context.classes):
                scores.logs[c] += TRUST * self.trees.margins[c]
        return Corrections.score(self, scores)

    cdef int itemise(self, Terms terms) except -1:
        """What the roots and the gaps say is left in the last row of parts, for `reasons`."""
        cdef Py_ssize_t member, classes = self.context.classes, members = len(self.trees.members)
        cdef double* parts = &self.trees.parts[0]
        Corrections.itemise(self, terms)
        fill(parts, (members + 1) * classes, 0)
        if not self.size or classes < 2:
            return 0
        self.show()
        self.trees.forest.attribute(&self.trees.codes[0], parts, parts + members * classes)
        for member in range(members):
            if self.places[member] < 0:
                add_scaled(parts + members * classes, parts + member * classes, classes, 1)
            else:
                add_scaled(&terms.logs[self.places[member], 0], parts + member * classes, classes, TRUST)
        return 0

    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1:
        cdef const double* rest = &self.trees.parts[len(self.trees.members) * self.context.classes]
        return Corrections.reasons(self, winner, rival, reasons) + TRUST * (rest[winner] - rest[rival])

    cdef int review(self, const double* errors, Py_ssize_t c, double w, double share) except -1:
        cdef Py_ssize_t k
        if self.size and self.context.classes > 1:
            self.show()
            if w < 0:
                self.trees.rows.lighten(&self.trees.codes[0], c, -w)
            else:
                for k in range(self.context.classes):
                    self.trees.margins[k] = log(max(1e-9, errors[k] / w + (k == c)))
                self.trees.weigh_up(errors[c] / w, share, self.review_chance(share))
                self.trees.offer(c, w, &self.even[0])
        return Corrections.review(self, errors, c, w, share)

    cdef void split(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept nogil:
        Corrections.split(self, member, source, target, shares)
        if member < self.trees.most:
            self.trees.split(member, source, target, shares)

    cdef void join(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept nogil:
        Corrections.join(self, member, source, target, shares)
        if member < self.trees.most:
            self.trees.join(member, source, target, shares)

    cdef int forget_rows(self) except -1:
        return self.trees.forget_rows()

    cdef dict export(self):
        return Corrections.export(self) | {"trees": self.trees.export() | {"members": []}}

    cdef int restore(self, dict state, dict features) except -1:
        Corrections.restore(self, state, features)
        return self.trees.restore(state["trees"], features)
