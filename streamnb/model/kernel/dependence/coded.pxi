# The base of the dependences that see each member as one small number: its cell, or a gap.


cdef class Coded(Dependence):
    cdef Py_ssize_t gap   # the last code. The one before it is shared by all later cells
    cdef unsigned char[::1] codes  # of the event held, by member

    def __init__(self, Context context, Py_ssize_t most, Py_ssize_t codes):
        Dependence.__init__(self, context, most)
        self.gap, self.codes = codes - 1, np.zeros(most, np.uint8)
        self.reviews = True

    cdef bint wants(self, Feature feature) except -1:
        return isinstance(feature, Counted)

    cdef bint make_room(self, Feature feature) except -1:
        if type(feature) is LearnedBins:
            (<LearnedBins>feature).allow(MORE_BINS)
            (<LearnedBins>feature).follower = self
        return True

    cdef void encode(self) noexcept:
        cdef Py_ssize_t i, cell
        memset(&self.codes[0], self.gap, len(self.members))
        for i in range(self.size):
            cell = (<Counted>self.members[self.held[i]]).cell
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
