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
                top = joint[highest(joint, classes)]
                if 0 < top < 1e-50:
                    self.scales[parent] += log(top)
                    for c in range(classes):
                        joint[c] /= top

    cdef void average(self) noexcept:
        """Leave the average in `mean` and `scale`, and all joints in that same scale."""
        cdef Py_ssize_t i, c, parent
        cdef double factor
        self.prepare()
        self.parents, self.scale = 0, -INFINITY
        for i in range(self.size):
            if self.evident[self.held[i]]:
                self.one_parent(self.held[i])
                self.parents += 1
                self.scale = fmax(self.scale, self.scales[self.held[i]])
        for c in range(self.context.classes):
            self.mean[c] = 0
        for i in range(self.size):
            parent = self.held[i]
            if self.evident[parent]:
                factor = exp(self.scales[parent] - self.scale) if self.scales[parent] != self.scale else 1
                factor /= self.parents
                for c in range(self.context.classes):
                    self.joints[parent, c] *= factor
                    self.mean[c] += self.joints[parent, c]

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t c
        self.average()
        for c in range(self.context.classes if self.parents else 0):
            scores.logs[c] += self.scale
            scores.times(c, self.mean[c])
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
                for c in range(classes):
                    self.conditional[c] = 1
                self.times_conditional(&self.conditional[0], child, -1 if parent == child else parent)
                for c in range(classes):
                    if self.joints[parent, c]:
                        share = self.joints[parent, c] / self.mean[c]
                        terms.logs[place, c] += share * log(
                            self.conditional[c] / (share * self.parents if parent == child else 1)
                        )
        return 0
