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

    def __init__(self, Context context, dict given=None):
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
        if not self.evident[member]:
            return False
        fill(out, self.context.classes, 1)
        self.times_conditional(out, member, self.parents[member])
        return True

    cdef int score(self, Scores scores) except -1:
        cdef Py_ssize_t i
        self.prepare()
        for i in range(self.size):
            if self.conditional(self.held[i], &scores.row[0]):
                scores.times_each(&scores.row[0])
        return 0

    cdef int itemise(self, Terms terms) except -1:
        cdef Py_ssize_t i, place
        self.prepare()
        for i in range(self.size):
            place = self.places[self.held[i]]
            terms.evident[place] = self.conditional(self.held[i], &terms.logs[place, 0])
            if terms.evident[place]:
                take_logs(&terms.logs[place, 0], self.context.classes)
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
        cdef double[:, :, ::1] scratch = np.empty((4, PAIRED_VALUES, self.context.classes))
        cdef double gain
        for member in range(members):
            self.parents[member] = -1
        for step in range(members):
            latest = highest(&gains[0], members)
            gains[latest] = -1  # it is in the forest
            for member in range(members):
                if gains[member] >= 0:
                    gain = self.information(min(member, latest), max(member, latest), scratch)
                    if gain > gains[member]:
                        gains[member], self.parents[member] = gain, latest
        return 0

    cdef double information(
        self, Py_ssize_t one, Py_ssize_t other, double[:, :, ::1] scratch
    ) noexcept:
        """n * I(one; other | class), less the half a nat per free cell that chance alone gives."""
        cdef Py_ssize_t a, b, row, classes = self.context.classes
        cdef Py_ssize_t height = self.any_slot(one), width = self.any_slot(other)
        cdef double[:, ::1] by_one = scratch[0], by_other = scratch[1], cells = scratch[2]
        cdef double* spare = &scratch[3, 0, 0]
        cdef double total = 0
        fill(&by_one[0, 0], height * classes, 0)
        fill(&by_other[0, 0], width * classes, 0)
        for a in range(height):
            fill(&cells[0, 0], width * classes, 0)
            for b in range(width):
                row = self.row(one, a, other, b)
                add_scaled(&cells[b, 0], &self.counts.cells[row, 0], classes, self.counts.worth(row))
                add_scaled(&by_one[a, 0], &cells[b, 0], classes, 1)
            add_scaled(&by_other[0, 0], &cells[0, 0], width * classes, 1)
            total += penalised(&cells[0, 0], width * classes, spare)
        fill(&cells[0, 0], classes, 0)
        for a in range(height):
            add_scaled(&cells[0, 0], &by_one[a, 0], classes, 1)
        total += penalised(&cells[0, 0], classes, spare)
        total -= penalised(&by_one[0, 0], height * classes, spare)
        total -= penalised(&by_other[0, 0], width * classes, spare)
        return fmax(0, floor(total * 1e6 + 0.5) / 1e6)  # so that rounding breaks no tie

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


cdef double penalised(Out counts, Py_ssize_t size, Out spare) noexcept:
    """The sum of n ln n, less a half for each occupied cell. It overwrites the counts."""
    cdef Py_ssize_t i, occupied = 0
    cdef double n
    for i in range(size):
        n = counts[i]
        counts[occupied] = spare[occupied] = n
        occupied += n > 0
    take_logs(spare, occupied)
    for i in range(occupied):  # split bins leave fractions of an event
        spare[i] = counts[i] * spare[i] - 0.5 * min(counts[i], 1.0)
    return total_of(spare, occupied)
