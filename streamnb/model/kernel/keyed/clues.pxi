# A naive model as the prior of each key's: what it makes of a record, value by value.


def feature_code(name):
    """What stands for a feature in a key's counts."""
    digest = hashlib.blake2b(repr(name).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


@cython.final
cdef class SharedModel(Shared):
    cdef Statistics model
    cdef Kernel kernel
    cdef Py_ssize_t room
    cdef double[::1] lines  # a line of likelihoods for each clue
    # Most records have the same features in the same places as the last.
    cdef list placed
    cdef uint64_t[::1] codes
    cdef dict known_codes

    def __init__(self, Kernel kernel):
        self.kernel, self.learner, self.placed = kernel, SingleLearner(kernel), []
        self.lines, self.codes, self.known_codes = np.zeros(1), np.zeros(1, np.uint64), {}
        self.stored(0, 0)

    def __dealloc__(self):
        PyMem_Free(self.clues)

    cdef int make_room(self) except -1:
        cdef Schema schema = self.model.schema
        cdef Py_ssize_t i, size = schema.size
        cdef PyObject* feature
        if size > len(self.placed):
            self.placed += [None] * (size - len(self.placed))
            self.codes = lengthened(self.codes, size)
        for i in range(schema.size):
            feature = PyList_GET_ITEM(schema.present, i)
            if feature != PyList_GET_ITEM(self.placed, i):
                self.place(i, <Feature>feature)
            if type(<object>feature) is Multinomial:
                (<Text>feature).resolve(False)
                size += (<Text>feature).size
        self.width = self.model.context.width
        if size > self.room or self.room * self.width > self.lines.shape[0]:
            self.lines = np.zeros(2 * size * self.width + 1)
            self.clues = <Clue*>reallocated(self.clues, 2 * size * sizeof(Clue))
            self.room = 2 * size
        return 0

    cdef int place(self, Py_ssize_t i, Feature feature) except -1:
        if feature.name not in self.known_codes:
            if len(self.known_codes) > 2 * MAX_FEATURES:
                self.known_codes.clear()
            self.known_codes[feature.name] = feature_code(feature.name)
        self.placed[i], self.codes[i] = feature, self.known_codes[feature.name]
        return 0

    cdef int gather(self, bint scoring) except -1:
        self.stored(0, 0)
        cdef Statistics model = self.model
        cdef Py_ssize_t i
        cdef PyObject* feature
        cdef Clue* clue
        self.make_room()
        self.size, self.complete = 0, True
        if scoring:
            model.scores.clear()
            model.classes.score(model.scores)
        for i in range(model.schema.size):
            feature, clue = PyList_GET_ITEM(model.schema.present, i), &self.clues[self.size]
            clue.feature, clue.shared, clue.row = self.codes[i], NULL, 0
            self.complete &= (<Feature>feature).known
            if type(<object>feature) is Gaussian:
                clue.kind, clue.x = OF_NUMBER, (<Gaussian>feature).x
                if scoring and (<Feature>feature).known and (<Gaussian>feature).score(model.scores):
                    clue.shared = &(<Gaussian>feature).curves[0, 0]
                self.size += 1
            elif type(<object>feature) is Multinomial:
                self.add_text(clue, <Text>feature, scoring and (<Feature>feature).known)
            elif not (<Feature>feature).undecided:
                self.add_cell(clue, <Counted?>feature, scoring and (<Feature>feature).known)
            elif not (<Undecided>feature).leaving:
                self.add_cell(clue, (<Undecided>feature).words, scoring and (<Feature>feature).known)
        if scoring:
            model.scores.settle()
            self.joint = &model.scores.logs[0]
            self.weights = &model.classes.weights.cells[0, 0] if model.classes.priors is None else NULL
        return 0

    cdef inline void add_cell(self, Clue* clue, Counted feature, bint scoring) noexcept:
        cdef double* line = &self.lines[self.size * self.width]
        cdef Py_ssize_t position
        if type(feature) is LearnedBins:
            position = (<LearnedBins>feature).position
            clue.kind, clue.x, clue.row = OF_BIN, (<LearnedBins>feature).x, (<LearnedBins>feature).discrete
            clue.low = (<LearnedBins>feature).cuts[position - 1] if position else -INFINITY
            clue.high = (<LearnedBins>feature).cuts[position] if position < feature.values - 1 else INFINITY
        else:
            clue.kind, clue.row = OF_VALUE, feature.cell
            self.complete &= feature.cell >= 0
        if scoring and feature.likelihoods(line):
            self.model.scores.times_each(line)
            clue.shared = line
        self.size += 1

    cdef void add_text(self, Clue* head, Text text, bint scoring) noexcept:
        cdef Context context = self.model.context
        cdef Py_ssize_t i, c, row, vocabulary = len(text.vocabulary.rows)
        cdef double alpha = context.smoothing(vocabulary), messages = text.totals.total(MESSAGES)
        cdef double count, words
        cdef double* line
        cdef Clue* clue
        head.kind, head.x = OF_TEXT, 0
        head.low = text.totals.total(WORDS) / messages if scoring and messages > 0 else 0
        self.complete &= text.all_known
        self.size += 1
        for i in range(text.size):
            row, line = text.rows[i], &self.lines[self.size * self.width]
            clue = &self.clues[self.size]
            clue.feature, clue.kind, clue.row, clue.x = head.feature, OF_WORD, row, text.repeats[i]
            clue.shared = line if scoring else NULL
            head.x += text.repeats[i]
            self.size += 1
            for c in range(context.classes if scoring else 0):
                if text.totals.weight(MESSAGES, c) > 0:
                    count, words = text.counts.weight(row, c), text.totals.weight(WORDS, c)
                else:
                    count, words = text.counts.total(row), text.totals.total(WORDS)
                line[c] = frequency(count, words, alpha, vocabulary)
                self.model.scores.times_power(c, line[c], text.repeats[i])

    cdef double stored(self, double w, double t) noexcept:
        self.model = self.kernel.model
        self.epoch, self.worth = self.model.clock.epoch, self.model.clock.worth
        return self.model.clock.recall(w, t) if w else 0

    cdef double conversion(self, int64_t epoch) noexcept:
        return self.model.clock.conversion(epoch)

    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1:
        return self.model.reasons(winner, rival, reasons)

    cdef list titles(self):
        cdef Py_ssize_t i
        cdef Feature feature
        titles = []
        for feature in self.model.schema.present[:self.model.schema.size]:
            if not (feature.undecided and (<Undecided>feature).leaving):
                titles.append(feature.name)
            if type(feature) is Multinomial:
                for i in range((<Text>feature).size):
                    word = (<Text>feature).vocabulary.keys[(<Text>feature).rows[i]]
                    titles.append((<Text>feature).title(word))
        return titles


cdef void* reallocated(void* memory, size_t size) except NULL:
    memory = PyMem_Realloc(memory, size + 1)
    if memory == NULL:
        raise MemoryError
    return memory


def footprint(Kernel kernel):
    """About how many bytes its counts take."""
    cdef Context context = kernel.model.context
    return context.spent + context.full_rows * context.width * sizeof(double)


def share_warnings(Kernel kernel, Kernel other):
    """What one of these models has warned of, the other will not."""
    kernel.model.context.said = other.model.context.said


def missing_texts(Kernel kernel):
    return kernel.model.context.missing or ()
