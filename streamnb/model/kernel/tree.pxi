# Tree-augmented Naive Bayes: each feature may depend on one other. The arcs are the user's, or the
# maximum spanning forest on conditional mutual information (Friedman, Geiger and Goldszmidt).

cdef enum:
    LEAST_INTERVAL = 16     # events between searches for arcs; it grows with the stream, up to
    STEADY_INTERVAL = 1000  # this many, or
    COUNTS_PER_EVENT = 100  # as many as keep a search to this many counts read per event


@cython.final
cdef class Tree(Pairs):
    cdef dict given  # {child: parent}, or None to search
    cdef Py_ssize_t[::1] parents
    cdef int64_t events, next_search

    def __init__(self, Context context, dict given):
        self.given, self.parents = given, np.full(MAX_DEPENDENT, -1, np.intp)
        Pairs.__init__(self, context)

    cdef bint wants(self, Feature feature) except -1:
        if self.given is None or feature.name in self.given or feature.name in self.given.values():
            return Pairs.wants(self, feature)
        return False

    cdef int enrol(self, Feature feature) except -1:
        Pairs.enrol(self, feature)
        if self.given is not None and feature.member >= 0:
            index = {(<Feature>member).name: (<Feature>member).member for member in self.members}
            for child, parent in self.given.items():
                if child in index:
                    self.parents[<Py_ssize_t>index[child]] = index.get(parent, -1)
        return 0

    cdef int arrange(self, keep) except -1:
        cdef Py_ssize_t member
        Pairs.arrange(self, keep)
        for member in range(MAX_DEPENDENT):
            if max(member, self.parents[member]) >= len(self.members):
                self.parents[member] = -1
        return 0

    cdef inline bint conditional(self, Py_ssize_t member, double* out) noexcept:
        cdef Py_ssize_t c
        if not self.evident[member]:
            return False
        for c in range(self.context.classes):
            out[c] = 1
        self.times_conditional(out, member, self.parents[member])
        return True

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t i, c
        self.prepare()
        for i in range(self.size):
            if self.conditional(self.held[i], &scores.row[0]):
                for c in range(self.context.classes):
                    scores.times(c, scores.row[c])
        return 0

    cdef int itemise(self, Terms terms) except -1:
        cdef Py_ssize_t i, c, place
        self.prepare()
        for i in range(self.size):
            place = self.places[self.held[i]]
            terms.evident[place] = self.conditional(self.held[i], &terms.logs[place, 0])
            for c in range(self.context.classes if terms.evident[place] else 0):
                terms.logs[place, c] = log(terms.logs[place, c])
        return 0

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        Pairs.learn(self, c, w)
        self.events += 1
        if self.given is None and self.events >= self.next_search:
            self.search()
            self.next_search = self.events + min(
                max(LEAST_INTERVAL, self.events // 4),
                max(STEADY_INTERVAL, self.counts.rows * self.context.classes // COUNTS_PER_EVENT),
            )
        return 0

    cdef int search(self) except -1:
        """Prim's algorithm. A member that gains from no arc starts a new tree."""
        cdef Py_ssize_t members = len(self.members), step, member, latest
        cdef double[::1] gains = np.zeros(members)
        cdef double[:, :, ::1] margins = np.empty((2, PAIRED_VALUES + 1, self.context.classes))
        cdef double gain
        for member in range(members):
            self.parents[member] = -1
        for step in range(members):
            latest = highest(&gains[0], members)
            gains[latest] = -1  # it is in the forest
            for member in range(members):
                if gains[member] >= 0:
                    gain = self.information(min(member, latest), max(member, latest), margins)
                    if gain > gains[member]:
                        gains[member], self.parents[member] = gain, latest
        return 0

    cdef double information(
        self, Py_ssize_t one, Py_ssize_t other, double[:, :, ::1] margins
    ) noexcept:
        """n * I(one; other | class), less the half a nat per free cell that chance alone gives."""
        cdef Py_ssize_t a, b, c, row, classes = self.context.classes
        cdef double total = 0, n, worth
        margins[:, :, :] = 0
        for a in range(self.any_slot(one)):
            for b in range(self.any_slot(other)):
                row = self.row(one, a, other, b)
                worth = self.counts.worth(row)
                for c in range(classes):
                    n = self.counts.cells[row, c] * worth
                    if n > 0:
                        margins[0, a, c] += n
                        margins[1, b, c] += n
                        total += penalised(n)
        for c in range(classes):
            n = 0
            for a in range(PAIRED_VALUES):
                n += margins[0, a, c]
                total -= penalised(margins[0, a, c]) + penalised(margins[1, a, c])
            total += penalised(n)
        return total if total > 1e-6 else 0

    cdef dict export(self):
        return Pairs.export(self) | {
            "parents": np.asarray(self.parents)[:len(self.members)].tolist(),
            "events": self.events,
            "next_search": self.next_search,
        }

    cdef int restore(self, dict state, dict features) except -1:
        Pairs.restore(self, state, features)
        self.events, self.next_search = state["events"], state["next_search"]
        np.asarray(self.parents)[:len(self.members)] = state["parents"]
        return 0

    cdef dict arcs(self):
        cdef Py_ssize_t i
        names = [(<Feature>member).name for member in self.members]
        return {name: names[self.parents[i]] for i, name in enumerate(names) if self.parents[i] >= 0}


cdef inline double penalised(double n) noexcept:
    """n ln n, less a half for an occupied cell. Split bins leave fractions of an event."""
    return n * log(n) - 0.5 * fmin(n, 1) if n > 0 else 0
