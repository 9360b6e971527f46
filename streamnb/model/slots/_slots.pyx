"""A slot gives a verdict, and gets it back with the label."""

cimport cython
from libc.math cimport NAN, log

from streamnb.model._protocol cimport Memo
from streamnb.records._cells cimport CHECKED, WAITING, Field, is_same
from streamnb.state._names cimport get_field

from ...errors import EventError

cdef enum:
    BLOCKS = 64  # at most, in a comparison

cdef double LEAST_PROBABILITY = 1e-6
cdef list NO_CLASSES = []


@cython.final
cdef class Slot:
    def __init__(self, str name, int64_t serial, Learner learner not None, bint can_unlearn, wants=None, stored=None):
        self.name, self.serial, self.learner, self.can_unlearn = name, serial, learner, can_unlearn
        self.wants, self.verdict, self.recalled_labels = wants, Verdict(), []
        self.compared, self.block_size, self.blocks = stored or (0, 1, [])
        abstain(self.verdict)

    def comparison(self):
        return [self.compared, self.block_size, self.blocks]

    cdef int compare(self, Verdict champion, str label, double w) except -1:
        cdef size_t i, size = self.blocks.size()
        if w > 0 and not self.compared % self.block_size:
            if size == 3 * BLOCKS:
                for i in range(size // 2):
                    self.blocks[i] = self.blocks[2 * i - i % 3] + self.blocks[2 * i - i % 3 + 3]
                size, self.block_size = size // 2, 2 * self.block_size
                self.blocks.resize(size)
            size += 3
            self.blocks.resize(size)
        if size:
            self.blocks[size - 3] += w
            self.blocks[size - 2] -= w * log(max(LEAST_PROBABILITY, probability_of(self.verdict, label)))
            self.blocks[size - 1] -= w * log(max(LEAST_PROBABILITY, probability_of(champion, label)))
        self.compared += w > 0
        return 0

    cdef Row row_of(self, Event event):
        cdef Row x = event.row()
        cdef Field field
        cdef Py_ssize_t i
        if self.wants is None:
            return x
        self.cells.clear()
        for i in range(x.size):
            field = <Field>x.cells[i].field
            if field.index >= <Py_ssize_t>self.wanted.size():
                self.wanted.resize(field.index + 1)
            if field.index >= 0 and not self.wanted[field.index]:
                self.wanted[field.index] = 1 + self.wants(field.name, i < event.own)
            if self.wanted[field.index] > 1 if field.index >= 0 else self.wants(field.name, i < event.own):
                self.cells.push_back(x.cells[i])
        x.cells, x.size = self.cells.data(), self.cells.size()
        return x

    cdef int check(self, Event event, str label) except -1:
        cdef Row x = None if event is None else self.row_of(event)
        self.learner.acquire()
        try:
            if x is not None:
                x.use = CHECKED
                self.learner.read(x, True)
            if label is not None:
                self.learner.check(label)
        finally:
            self.learner.release()
        return 0

    cdef int score(self, Event event, str label, const Request* request, Models models) except -1:
        cdef Learner learner = self.learner
        cdef Row x = self.row_of(event)
        cdef const double* p
        cdef Memo memo
        if request.learning and not request.teaching:
            x.use = WAITING
        learner.acquire()
        try:
            learner.read(x, request.learning)
            if label is not None:
                learner.check(label)
            p, self.verdict.version = learner.score(), learner.events()
            self.judge(learner.labels(), p, request, models)
            self.memo.clear()
            if request.learning and not request.teaching:
                memo = learner.memo()
                self.memo.assign(memo.data, memo.size)
            if request.explaining and self is models.champion:
                self.explanation = as_judged(learner.explain(), self.labels, self.verdict, request, models.default)
            if request.teaching:
                learner.learn(label, request.w, request.t, Memo(NULL, 0))
        finally:
            learner.release()
        return 0

    cdef int judge(self, list labels, const double* p, const Request* request, Models models) except -1:
        cdef Verdict verdict = self.verdict
        cdef Py_ssize_t c, size = len(labels)
        if labels is not self.labels:
            self.labels, self.positive = labels, labels.index(models.positive) if models.positive in labels else -1
        if not size or (request.doubtful and size == 1 and labels[0] != models.default):
            return abstain(verdict)
        self.probabilities.resize(size)
        for c in range(size):
            self.probabilities[c] = p[c]
        verdict.labels, verdict.positive, verdict.probabilities = labels, self.positive, self.probabilities.data()
        if request.completeness < 1 and models.default in labels:
            self.complete(models.default, request.completeness)
        verdict.score = NAN if models.positive is None else 0
        if verdict.positive >= 0:
            verdict.score = self.probabilities[verdict.positive]
        return 0

    cdef int put_verdict(self, ByteWriter* out, NameTable classes) except -1:
        cdef Py_ssize_t c
        out.put_count(self.serial)
        out.put_count(self.verdict.choice + 1)
        out.put_count(len(self.verdict.labels))
        for c in range(len(self.verdict.labels)):
            classes.put(out, self.verdict.labels[c])
            out.put_double(self.probabilities[c])
        out.put_bytes(self.memo.data(), self.memo.size())
        return 0

    cdef int complete(self, str default, double completeness) except -1:
        """The model has seen only so much of the other classes, so the default's odds are too high."""
        cdef Py_ssize_t c, silent = self.verdict.labels.index(default)
        cdef double total = 1 - self.probabilities[silent] * (1 - completeness)
        self.probabilities[silent] *= completeness
        for c in range(<Py_ssize_t>self.probabilities.size()):
            self.probabilities[c] /= total
        return 0

    cdef int recall(self, ByteReader* source, NameTable classes, list kept) except -1:
        cdef Verdict verdict = self.verdict
        cdef Py_ssize_t c, size
        verdict.choice = source.count() - 1
        self.probabilities.resize(source.count())
        size = self.probabilities.size()
        if len(self.recalled_labels) != size:
            self.recalled_labels = [None] * size
        for c in range(size):
            self.recalled_labels[c] = (<Field>get_field(classes, source, kept)).name
            self.probabilities[c] = source.number()
        verdict.labels, verdict.probabilities = self.recalled_labels, self.probabilities.data()
        size = source.count()
        self.memo.assign(source.skip(size), size)
        return 0

    cdef int teach(self, Event event, str label, str old, double w, double t) except -1:
        cdef Learner learner = self.learner
        cdef Memo memo = Memo(self.memo.data(), self.memo.size())
        learner.acquire()
        try:
            learner.read(self.row_of(event), True)
            if label is not None:
                learner.check(label)
            if old is not None and self.can_unlearn:
                learner.unlearn(old, w, t, memo)
                learner.read(self.row_of(event), True)
            if label is not None:
                learner.learn(label, w, t, memo)
        finally:
            learner.release()
        return 0


cdef dict as_judged(dict why, list labels, Verdict verdict, const Request* request, str default):
    """The model's reasons, with what `judge` has made of its answer."""
    if labels and not verdict.labels:
        return {"prediction": None, "versus": None, "prior": 0.0, "features": {}}
    if request.completeness < 1 and default in labels:
        why["prior"] += log(request.completeness) * ((why["prediction"] == default) - (why["versus"] == default))
    return why


cdef double probability_of(Verdict verdict, str label) except -1:
    return verdict.probabilities[<Py_ssize_t>verdict.labels.index(label)] if label in verdict.labels else 0


cdef int abstain(Verdict verdict) except -1:
    verdict.labels, verdict.positive, verdict.choice, verdict.score = NO_CLASSES, -1, -1, NAN
    return 0


@cython.final
cdef class Models:
    def __init__(self, list slots, stored, str positive, str default):
        stored = stored or {}
        self.slots, self.champion, self.positive, self.default = slots, slots[0], positive, default
        self.classes, self.lessons = NameTable(stored.get("classes")), stored.get("lessons", 0) + 1
        self.serials = max(stored.get("serials", 0), *[slot.serial + 1 for slot in slots])

    def export(self):
        return {"classes": self.classes.export(), "serials": self.serials, "lessons": self.lessons}

    def texts(self):
        return set(self.classes.export())

    def forget(self, erasure):
        self.classes.forget(erasure.gone)

    cdef int check(self, Event event, str label) except -1:
        return self.champion.check(event, label)

    cdef int rehearse(self, Row x, str label, bint first) except -1:
        self.champion.learner.acquire()
        try:
            return self.champion.learner.rehearse(x, label, first)
        finally:
            self.champion.learner.release()

    cdef int check_query(self, Event event) except -1:
        self.champion.learner.acquire()
        try:
            return self.champion.learner.read(self.champion.row_of(event), False)
        finally:
            self.champion.learner.release()

    cdef int score(self, Event event, str label, const Request* request) except -1:
        cdef Py_ssize_t i
        self.champion.explanation = None
        self.champion.score(event, label, request, self)
        self.verdict, self.lessons = self.champion.verdict, self.lessons + request.learning
        for i in range(1, len(self.slots)):
            try:
                (<Slot>self.slots[i]).score(event, label, request, self)
            except EventError:
                abstain((<Slot>self.slots[i]).verdict)
                (<Slot>self.slots[i]).memo.clear()
        return 0

    cdef dict explain(self, Event event):
        cdef Learner learner = self.champion.learner
        learner.acquire()
        try:
            learner.read(self.champion.row_of(event), False)
            learner.score()
            return learner.explain()
        finally:
            learner.release()

    cdef dict challengers(self):
        cdef Slot slot
        cdef Verdict verdict = self.champion.verdict
        label = self.positive or (verdict.labels[verdict.choice] if verdict.choice >= 0 else None)
        return {
            slot.name: probability_of(slot.verdict, label) if slot.verdict.labels and label is not None else None
            for slot in self.slots[1:]
        }

    cdef int compare(self, str label, double w) except -1:
        cdef Py_ssize_t i
        for i in range(1, len(self.slots)):
            if self.champion.verdict.labels and (<Slot>self.slots[i]).verdict.labels:
                (<Slot>self.slots[i]).compare(self.champion.verdict, label, w)
        return 0

    cdef int put_verdicts(self, ByteWriter* out) except -1:
        for slot in self.slots:
            (<Slot>slot).put_verdict(out, self.classes)
        return 0

    cdef int get_verdicts(self, ByteReader source, list kept) except -1:
        cdef Slot slot, owner
        cdef int64_t serial
        self.verdict = None
        for slot in self.slots:
            abstain(slot.verdict)
            slot.memo.clear()
        while source.at < source.end:
            serial, owner = source.count(), None
            for slot in self.slots:
                if slot.serial == serial:
                    owner = slot
            if owner is None:  # it has been retired since
                owner = Slot("", serial, self.champion.learner, False)
                kept.append(owner)
            owner.recall(&source, self.classes, kept)
            if self.verdict is None:
                self.verdict = owner.verdict
        return 0

    cdef int teach(
        self, Event event, str label, str old, int64_t pupils, bint everyone, double w, double t
    ) except -1:
        cdef Slot slot
        self.lessons += 1
        for slot in self.slots:
            try:
                if slot.serial < pupils:
                    if not is_same(label, old):
                        slot.teach(event, label, old, w, t)
                elif everyone and label is not None:
                    slot.teach(event, label, None, w, t)
            except EventError:
                if slot is self.champion:
                    raise
        return 0
