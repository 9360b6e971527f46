"""A model as the prior of each key's: what it makes of a record, value by value."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from libc.math cimport INFINITY, fmax, log
from libc.stdint cimport int64_t

from streamnb.model._kernel cimport Kernel
from streamnb.model._statistics cimport Statistics
from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport normalise
from streamnb.model.core._vectors cimport lengthened, resized, take_logs
from streamnb.model.likelihoods._bins cimport FixedBins, LearnedBins
from streamnb.model.likelihoods._categorical cimport Categorical, UndecidedFeature, Vocabulary, bytes_of
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature
from streamnb.model.likelihoods._gaussian cimport EPSILON, M2, SLACK, Gaussian
from streamnb.model.likelihoods._schema cimport Schema
from streamnb.model.likelihoods._text cimport MESSAGES, Bernoulli, WORDS, Multinomial, TextFeature, frequency

import hashlib

import numpy as np

from streamnb.model.limits import MAX_FEATURES
from streamnb.records import spelling

CLUE_KINDS = ("number", "value", "bin", "text", "word")


def feature_code(name):
    """What stands for a feature in a key's counts."""
    digest = hashlib.blake2b(repr(name).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


cdef class KeyPrior:
    cdef list labels(self):
        raise NotImplementedError

    cdef const double* score(self) except? NULL:
        raise NotImplementedError

    cdef int gather(self, bint scoring) except -1:
        raise NotImplementedError

    cdef double stored(self, double w, double t) noexcept:
        return w

    cdef double conversion(self, int64_t epoch) noexcept:
        return 1

    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1:
        raise NotImplementedError

    cdef list titles(self):
        raise NotImplementedError


@cython.final
cdef class SharedModel(KeyPrior):
    """The counts are a kernel's. The learner is its own, or that of a blend which it is in."""

    cdef Statistics model
    cdef Kernel kernel
    cdef Py_ssize_t room
    cdef double[::1] lines  # a line of likelihoods for each clue
    # Most records have the same features in the same places as the last.
    cdef list placed
    cdef uint64_t[::1] codes
    cdef dict known_codes
    cdef double[::1] posterior, logs
    cdef list ours, theirs, places  # the labels of the counts and of the learner; where ours are in theirs

    def __init__(self, Kernel kernel, Learner learner, bint naive):
        self.kernel, self.learner, self.naive, self.placed = kernel, learner, naive, []
        self.lines, self.codes, self.known_codes = np.zeros(1), np.zeros(1, np.uint64), {}
        self.stored(0, 0)

    def __dealloc__(self):
        PyMem_Free(self.clues)

    cdef list labels(self):
        return self.kernel.model.classes.labels

    cdef const double* score(self) except? NULL:
        cdef const double* posterior = self.learner.score()
        cdef Py_ssize_t c, classes = len(self.labels())
        if self.ours is not self.labels() or self.theirs is not self.learner.labels():
            self.ours, self.theirs = self.labels(), self.learner.labels()
            self.places = None if self.ours == self.theirs else [self.theirs.index(label) for label in self.ours]
            self.posterior, self.logs = np.zeros((2, classes + 1))
        if self.places is None:
            return posterior
        for c in range(classes):
            self.posterior[c] = log(max(posterior[<Py_ssize_t>self.places[c]], 1e-300))
        return &self.posterior[0] if classes and normalise(&self.posterior[0], classes) else NULL

    cdef const double* final_logs(self) except NULL:
        cdef const double* posterior = self.score()
        cdef Py_ssize_t c
        for c in range(len(self.ours)):
            self.logs[c] = max(posterior[c], 1e-300)
        take_logs(&self.logs[0], len(self.ours))
        return &self.logs[0]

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
            if isinstance(<object>feature, TextFeature):
                (<TextFeature>feature).resolve(False)
                size += (<TextFeature>feature).size
        self.width = self.model.context.width
        if size > self.room or self.room * self.width > self.lines.shape[0]:
            self.lines = np.zeros(2 * size * self.width + 1)
            self.clues = <Clue*>resized(self.clues, (2 * size + 1) * sizeof(Clue))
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
        if scoring and self.naive:
            model.scores.clear()
            model.classes.score(model.scores)
        for i in range(model.schema.size):
            feature, clue = PyList_GET_ITEM(model.schema.present, i), &self.clues[self.size]
            clue.feature, clue.shared, clue.row = self.codes[i], NULL, 0
            self.complete &= (<Feature>feature).known
            if type(<object>feature) is Gaussian:
                clue.kind, clue.x = OF_NUMBER, (<Gaussian>feature).x
                if scoring and (<Feature>feature).known and (<Gaussian>feature).fit():
                    clue.shared = &(<Gaussian>feature).curves[0, 0]
                    if self.naive:
                        (<Gaussian>feature).score(model.scores)
                self.size += 1
            elif isinstance(<object>feature, TextFeature):
                self.add_text(clue, <TextFeature>feature, scoring and (<Feature>feature).known)
            elif not (<Feature>feature).undecided:
                self.add_cell(clue, <CountedFeature?>feature, scoring and (<Feature>feature).known)
            elif not (<UndecidedFeature>feature).leaving:
                self.add_cell(clue, (<UndecidedFeature>feature).words, scoring and (<Feature>feature).known)
        if scoring:
            if self.naive:
                model.scores.settle()
                self.joint = &model.scores.logs[0]
            else:
                self.joint = self.final_logs()
            self.weights = &model.classes.weights.cells[0, 0] if model.classes.priors is None else NULL
        return 0

    cdef inline void add_cell(self, Clue* clue, CountedFeature feature, bint scoring) noexcept:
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
            clue.shared = line
            if self.naive:
                self.model.scores.times_each(line)
        self.size += 1

    cdef int add_text(self, Clue* head, TextFeature text, bint scoring) except -1:
        """Whatever its kind, a key's words are compared with everyone's as multinomials."""
        cdef bint multiplying = self.naive and type(text) is Multinomial
        cdef ModelContext context = self.model.context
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
            if scoring:
                for c in range(context.classes):
                    if text.totals.weight(MESSAGES, c) > 0:
                        count, words = text.counts.weight(row, c), text.totals.weight(WORDS, c)
                    else:
                        count, words = text.counts.total(row), text.totals.total(WORDS)
                    line[c] = frequency(count, words, alpha, vocabulary)
                    if multiplying:
                        self.model.scores.times_power(c, line[c], text.repeats[i])
        if scoring and self.naive and not multiplying:
            text.score(self.model.scores)
        return 0

    cdef double stored(self, double w, double t) noexcept:
        self.model = self.kernel.model
        self.epoch, self.worth = self.model.clock.epoch, self.model.clock.worth
        return self.model.clock.recall(w, t) if w else 0

    cdef double conversion(self, int64_t epoch) noexcept:
        return self.model.clock.conversion(epoch)

    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1:
        """A blend explains only its own best two. For others, what the counts leave goes to the prior."""
        if self.naive:
            return self.model.reasons(winner, rival, reasons)
        why, pair = self.learner.explain(), [self.ours[winner], self.ours[rival]]
        if why["prediction"] in pair and why["versus"] in pair:
            sign = 1 if why["prediction"] == pair[0] else -1
            reasons += [(name, sign * points) for name, points in why["features"].items()]
            return sign * why["prior"]
        self.model.reasons(winner, rival, reasons)
        return self.joint[winner] - self.joint[rival] - sum([points for _, points in reasons])

    cdef list titles(self):
        cdef Py_ssize_t i
        cdef Feature feature
        titles = []
        for feature in self.model.schema.present[:self.model.schema.size]:
            if not (feature.undecided and (<UndecidedFeature>feature).leaving):
                titles.append(feature.name)
            if isinstance(feature, TextFeature):
                for i in range((<TextFeature>feature).size):
                    word = (<TextFeature>feature).vocabulary.keys[(<TextFeature>feature).rows[i]]
                    titles.append((<TextFeature>feature).title(word))
        return titles


def footprint(Kernel kernel):
    """About how many bytes its counts take."""
    cdef ModelContext context = kernel.model.context
    return context.spent + context.full_rows * context.width * sizeof(double)


def share_warnings(Kernel kernel, Kernel other):
    """What one of these models has warned of, the other will not."""
    kernel.model.context.said = other.model.context.said


def numerical(Kernel kernel):
    """The live record of the kinds that waiting records have decided."""
    return kernel.model.context.numerical


def missing_texts(Kernel kernel):
    return kernel.model.context.missing or ()


# Takes one key's counts out of the shared model, or one value out of a feature.


def subtract(Kernel kernel, dict part):
    """`part` is what `KeyCounts.listed` gives."""
    cdef Statistics model = kernel.model
    cdef Py_ssize_t c, k
    cdef Feature feature
    with kernel.lock:
        factor = model.clock.conversion(part["epoch"])
        features = {feature_code(feature.name): feature for feature in model.schema.all()}
        classes = [(k, model.classes.find(label)) for k, label in enumerate(part["labels"])]
        classes = [(k, c) for k, c in classes if c >= 0]
        members = [feature for feature in model.schema.all() if feature.member >= 0 and model.dependence is not None]
        spreads = [spreads_of(feature) for feature in members]
        for code, kind, row, lines, ranges in part["entries"]:
            feature = features.get(code)
            if feature is not None and feature.undecided:
                feature = (<UndecidedFeature>feature).words
            if feature is not None:
                for k, c in classes:
                    subtract_entry(feature, kind, row, c, lines[:, k], ranges, factor)
        for feature, before in zip(members, spreads):
            after = spreads_of(feature)
            for _, c in classes:
                model.dependence.follow_loss(feature.member, c, after[c] / before[c] if before[c] else 0)
        for k, c in classes:
            model.classes.weights.remove(0, c, part["weights"][k] * factor)
        model.events = max(0, model.events - part["events"])
        sweep(model, features.values(), [c for _, c in classes])


cdef object spreads_of(Feature feature):
    """Each class's M2, in this epoch's units."""
    if type(feature) is not Gaussian:
        return np.zeros(feature.context.width)
    return np.asarray((<Gaussian>feature).moments[M2]) * feature.context.clock.conversion((<Gaussian>feature).epoch)


cdef int subtract_entry(
    Feature feature, str kind, Py_ssize_t row, Py_ssize_t c, sums, ranges, double factor
) except -1:
    cdef double w = sums[0] * factor
    if kind == "number" and type(feature) is Gaussian and w:
        subtract_moments(feature, c, w, sums[1], sums[2] * factor)
    elif kind == "bin" and type(feature) is LearnedBins:
        for (low, high), w in zip(ranges, sums * factor):
            feature.hold((low + high) / 2)
            if w and (<CountedFeature>feature).cell >= 0:
                feature.unlearn(c, w)
    elif kind == "text" and isinstance(feature, TextFeature):
        (<TextFeature>feature).totals.remove(MESSAGES, c, w)
        (<TextFeature>feature).totals.remove(WORDS, c, sums[1] * factor)
    elif kind == "word" and isinstance(feature, TextFeature) and has_row((<TextFeature>feature).vocabulary, row):
        (<TextFeature>feature).counts.remove(row, c, w)
        if (<TextFeature>feature).counts.total(row) == 0:
            (<TextFeature>feature).vocabulary.release(row)
    elif kind == "value" and row >= 0 and has_cell(feature, row):
        (<CountedFeature>feature).cell = row
        feature.unlearn(c, w)
    return 0


cdef bint has_row(Vocabulary vocabulary, Py_ssize_t row) except -1:
    return row < len(vocabulary.keys) and vocabulary.keys[row] is not None


cdef bint has_cell(Feature feature, Py_ssize_t row) except -1:
    if type(feature) is FixedBins:
        return row < (<FixedBins>feature).used.shape[0] and (<FixedBins>feature).used[row]
    return type(feature) is Categorical and has_row((<Categorical>feature).vocabulary, row)


cdef int subtract_moments(Gaussian feature, Py_ssize_t c, double n, double mean, double m2) except -1:
    """Chan's formula backwards: their M2 comes off, and their mean leaves as one heavy event."""
    if feature.epoch != feature.context.clock.epoch:
        feature.convert()
    feature.moments[SLACK, c] += 16 * EPSILON * feature.moments[M2, c]
    feature.moments[M2, c] = fmax(0, feature.moments[M2, c] - m2)
    feature.hold(mean)
    return feature.unlearn(c, n)


cdef int sweep(Statistics model, features, list classes) except -1:
    """Drop those of these features and classes of which nothing is left."""
    cdef Feature feature
    cdef Py_ssize_t c
    gone = {c for c in classes if model.classes.weights.cells[0, c] == 0}
    if gone:
        keep = [c for c in range(model.context.classes) if c not in gone]
        model.arrange(keep)
        model.classes.set_labels([model.classes.labels[c] for c in keep])
    for feature in features:
        if feature.member < 0 and (not model.context.classes or feature.is_empty()):
            model.schema.drop(feature)
            model.context.numerical.pop(feature.name, None)
        elif type(feature) is Bernoulli:
            (<Bernoulli>feature).rebuild_all()
    model.schema.begin()
    model.context.changes += 1
    return 0


def drop_value(Kernel kernel, name, value):
    """Forget one value of a category. Gives the row that this frees, or None."""
    with kernel.lock:
        feature = kernel.model.schema.features.get(name)
        if type(feature) is not Categorical:
            return None
        return drop_category(feature, (<Categorical>feature).as_learned(spelling.category(value)))


def keep_vocabulary(Kernel kernel, Kernel other):
    """Forget the values and words that the other model does not have."""
    cdef Feature feature
    with other.lock:
        known = {feature.name: rows_of(feature) for feature in other.model.schema.all()}
    with kernel.lock:
        for feature in kernel.model.schema.all():
            for key in sorted(rows_of(feature).keys() - known.get(feature.name, ()), key=repr):
                if isinstance(feature, TextFeature):
                    drop_word(feature, key)
                else:
                    drop_category((<UndecidedFeature>feature).words if feature.undecided else feature, key)
            if type(feature) is Bernoulli:
                (<Bernoulli>feature).rebuild_all()


cdef dict rows_of(Feature feature):
    if feature.undecided:
        feature = (<UndecidedFeature>feature).words
    if type(feature) is Categorical:
        return (<Categorical>feature).vocabulary.rows
    return (<TextFeature>feature).vocabulary.rows if isinstance(feature, TextFeature) else {}


cdef int drop_word(TextFeature text, word) except -1:
    cdef Py_ssize_t c, row = text.vocabulary.exact(word)
    text.counts.touch(row)
    for c in range(text.context.classes):
        text.totals.remove(WORDS, c, text.counts.cell(row, c))
        text.counts.put(row, c, 0)
    text.context.changes += 1
    return text.vocabulary.release(row)


cdef object drop_category(Categorical feature, key):
    cdef Py_ssize_t c, row = feature.vocabulary.exact(key)
    if row < 0:
        return None
    if feature.member >= 0:  # a dependence has counts of it too, so it only loses its name
        feature.vocabulary.release(row)
        feature.vocabulary.free.pop()
        feature.vocabulary.keys[row] = nameless = f"(erased {row})"
        feature.vocabulary.rows[nameless] = row
        feature.context.spent += bytes_of(nameless)
        return None
    feature.counts.touch(row)
    for c in range(feature.context.classes):
        feature.seen.remove(0, c, feature.counts.cell(row, c))
        feature.counts.put(row, c, 0)
    feature.release(row)
    feature.context.changes += 1
    return row
