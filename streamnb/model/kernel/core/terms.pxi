# One event's log likelihoods, kept apart by feature: for calibration and for explanations.


@cython.final
cdef class Terms:
    cdef Context context
    cdef double[:, ::1] logs  # by the feature's place in the event, then by class
    cdef unsigned char[::1] evident  # false where the feature is no evidence
    cdef Py_ssize_t size

    def __init__(self, Context context):
        self.context = context
        self.logs, self.evident = np.zeros((0, 0)), np.zeros(0, np.uint8)

    cdef int clear(self, Py_ssize_t size) except -1:
        cdef Py_ssize_t i
        if size > self.logs.shape[0] or self.context.width != self.logs.shape[1]:
            self.logs = np.zeros((2 * size, self.context.width))
            self.evident = np.zeros(2 * size, np.uint8)
        self.size = size
        for i in range(size):
            self.evident[i] = False
        return 0

    cdef inline int take(self, Py_ssize_t place, Feature feature, Scores scratch) except -1:
        cdef Py_ssize_t c
        if isinstance(feature, Counted):
            if (<Counted>feature).likelihoods(&self.logs[place, 0]):
                self.evident[place] = True
                take_logs(&self.logs[place, 0], self.context.classes)
            return 0
        scratch.clear()
        if feature.score(scratch):
            scratch.settle()
            self.evident[place] = True
            for c in range(self.context.classes):
                self.logs[place, c] = scratch.logs[c]
        return 0

    cdef inline double points(self, Py_ssize_t place, Py_ssize_t winner, Py_ssize_t rival) noexcept:
        if self.logs[place, winner] == self.logs[place, rival]:  # also when both are impossible
            return 0
        return self.logs[place, winner] - self.logs[place, rival]
