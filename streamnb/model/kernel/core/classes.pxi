# The labels, their weights, and the prior.


cdef int check_name(str what, name) except -1:
    if isinstance(name, str) and len(name) > LONGEST_NAME:
        raise EventError(f"{what} {shown(name)} is over {LONGEST_NAME:,} characters: shorten it")
    return 0


@cython.final
cdef class Classes:
    cdef Context context
    cdef list labels
    cdef dict index
    cdef Table weights
    cdef object priors  # None, "uniform" or {label: probability}
    cdef double[::1] fixed  # the prior of each class, unless it is learned

    def __init__(self, Context context):
        self.context, self.labels, self.index = context, [], {}
        self.weights = Table(context, 1)

    cdef inline Py_ssize_t find(self, label) except -2:
        """The label's index, or -1 if it is new."""
        cdef PyObject* found
        cdef Py_ssize_t c
        for c in range(min(4, len(self.labels))):
            if self.labels[c] is label:
                return c
        try:
            found = PyDict_GetItemWithError(self.index, label)
        except TypeError:
            raise EventError(
                f"the label is {shown(label)}: give one string, number or boolean"
            ) from None
        return -1 if found is NULL else <Py_ssize_t><object>found

    cdef int check_new(self, label, Py_ssize_t others) except -1:
        """Refuse a label that cannot become a class, after `others` that are about to."""
        if spelling.is_missing(label):
            raise EventError(f"the label is missing ({shown(label)}): learn only labelled events")
        if isinstance(label, float) and fabs(label) == INFINITY:
            raise EventError(f"the label is {shown(label)}: give a finite one")
        check_name("the label", label)
        if isinstance(self.priors, dict) and label not in self.priors:
            raise EventError(f"the label {shown(label)} has no prior: add it to priors")
        if len(self.labels) + others >= MAX_CLASSES:
            raise EventError(
                f"the label {shown(label)} would pass the limit of {MAX_CLASSES:,} classes: "
                "check that the label is not an id or a measurement"
            )
        if (len(self.labels) + others) * self.context.full_rows * 8 > self.context.budget:
            raise EventError(
                f"the label {shown(label)} would pass the model's limit of "
                f"{MAX_MODEL_BYTES >> 20:,} MiB: use fewer classes or fewer features"
            )
        return 0

    cdef int set_labels(self, list labels) except -1:
        self.labels = labels
        self.index = {label: c for c, label in enumerate(labels)}
        self.context.classes = len(labels)
        return self.set_priors(self.priors)

    cdef Py_ssize_t index_of(self, label) except -1:
        """The label's index. A new label is added."""
        if self.find(label) < 0:
            self.set_labels([*self.labels, label])
        return self.find(label)

    cdef int set_priors(self, priors) except -1:
        if isinstance(priors, dict):
            for label in self.labels:
                if label not in priors:
                    raise ValueError(f"priors lacks the class {shown(label)}: add it")
            self.fixed = np.array([priors[label] for label in self.labels], float)
        elif priors is not None:
            self.fixed = np.full(len(self.labels), 1.0 / max(1, len(self.labels)))
        self.priors = priors
        return 0

    cdef inline void score(self, Scores scores) noexcept:
        if self.priors is None:
            self.score_shares(scores)
        else:
            scores.times_each(&self.fixed[0])

    cdef inline void score_shares(self, Scores scores) noexcept:
        cdef Py_ssize_t c
        cdef const double* weights = &self.weights.cells[0, 0]
        cdef double* shares = &scores.row[0]
        cdef double total = total_of(weights, self.context.classes)
        for c in range(self.context.classes):
            shares[c] = weights[c] / total
        scores.times_each(shares)

    cdef void prior(self, Scores scores) noexcept:
        """Leave the prior's probabilities in scores.logs."""
        cdef Py_ssize_t c
        scores.clear()
        self.score(scores)
        scores.settle()
        if not normalise(&scores.logs[0], self.context.classes):
            # Every class seen so far was given a prior of zero.
            for c in range(self.context.classes):
                scores.logs[c] = 1.0 / self.context.classes

    cdef inline object best(self, const double* values):
        return self.labels[highest(values, self.context.classes)]

    cdef inline dict by_label(self, const double* values):
        cdef Py_ssize_t c
        cdef dict result = self.index.copy()  # sized and hashed already
        for c in range(self.context.classes):
            result[self.labels[c]] = values[c]
        return result
