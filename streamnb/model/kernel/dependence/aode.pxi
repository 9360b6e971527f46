# Averaged one-dependence estimators (Webb, Boughton and Wang): each feature in turn is the parent
# of all others, and the joint likelihoods of these models are averaged.


@cython.final
cdef class Averaged(Pairs):
    # By parent: each class's joint likelihood is joints[parent, class] * exp(scales[parent]).
    cdef double[:, ::1] joints
    cdef double[::1] scales, mean, conditional
    cdef double scale  # of `mean`
    cdef Py_ssize_t parents

    cdef int arrange(self, keep) except -1:
        self.joints = np.zeros((MAX_DEPENDENT, self.context.width))
        self.scales = np.zeros(MAX_DEPENDENT)
        self.mean, self.conditional = np.zeros((2, self.context.width))
        return Pairs.arrange(self, keep)

    cdef void fetch(self) noexcept:
        """With many classes the counts outgrow the cache, so ask for all the rows at once."""
        cdef Py_ssize_t one, other, row, c
        for other in range(len(self.members) if self.context.classes >= SHORT_ROW else 0):
            for one in range(other if self.slot[other] >= 0 else 0):
                if self.slot[one] >= 0:
                    row = self.row(one, self.slot[one], other, self.slot[other])
                    for c in range(0, self.context.classes, 8):
                        prefetch(&self.counts.cells[row, c])

    cdef void one_parent(self, Py_ssize_t parent) noexcept:
        cdef Py_ssize_t i, c, classes = self.context.classes
        cdef double* joint = &self.joints[parent, 0]
        cdef double top
        self.scales[parent] = 0
        for c in range(classes):
            joint[c] = self.naive[parent, c]
        for i in range(self.size):
            if self.held[i] != parent and self.evident[self.held[i]]:
                self.times_conditional(joint, self.held[i], parent)
            if i % 8 == 7:
                top = largest(joint, classes)
                if 0 < top < 1e-50:
                    self.scales[parent] += log(top)
                    for c in range(classes):
                        joint[c] /= top

    cdef void average(self) noexcept:
        """Leave the average in `mean` and `scale`, and all joints in that same scale."""
        cdef Py_ssize_t i, c, parent
        cdef double factor, gap
        cdef double* joint
        self.prepare()
        self.fetch()
        self.parents, self.scale = 0, -INFINITY
        for i in range(self.size):
            if self.evident[self.held[i]]:
                self.one_parent(self.held[i])
                self.parents += 1
                self.scale = max(self.scale, self.scales[self.held[i]])
        fill(&self.mean[0], self.context.classes, 0)
        for i in range(self.size):
            parent = self.held[i]
            if self.evident[parent]:
                gap, joint = self.scales[parent] - self.scale, &self.joints[parent, 0]
                factor = (exp(gap) if gap else 1) / self.parents
                for c in range(self.context.classes):
                    joint[c] *= factor
                add_scaled(&self.mean[0], joint, self.context.classes, 1)

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t c
        self.average()
        if self.parents:
            for c in range(self.context.classes):
                scores.logs[c] += self.scale
            scores.times_each(&self.mean[0])
        return 0

    cdef int itemise(self, Terms terms) except -1:
        """With q as each parent's share of the average, its logarithm is exactly the sum over
        parents of q * (ln joint - ln(q * parents)). A feature gets its own factors of that."""
        cdef Py_ssize_t i, j, c, child, parent, place, classes = self.context.classes
        cdef double share
        self.average()
        for i in range(self.size):
            child, place = self.held[i], self.places[self.held[i]]
            terms.evident[place] = self.evident[child]
            if not self.evident[child]:
                continue
            for c in range(classes):
                terms.logs[place, c] = 0 if self.mean[c] else -INFINITY
            for j in range(self.size):
                parent = self.held[j]
                if not self.evident[parent]:
                    continue
                fill(&self.conditional[0], classes, 1)
                self.times_conditional(&self.conditional[0], child, -1 if parent == child else parent)
                for c in range(classes):
                    if self.joints[parent, c]:
                        share = self.joints[parent, c] / self.mean[c]
                        terms.logs[place, c] += share * log(
                            self.conditional[c] / (share * self.parents if parent == child else 1)
                        )
        return 0
