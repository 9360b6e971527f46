# Keys without a shared model. Each has a whole model, of any kind.

cdef enum:
    REHEARSED_KEYS = 4096


@cython.final
cdef class Whole(Key):
    cdef object model  # a model.keyed.Copy
    cdef Learner learner
    cdef Py_ssize_t suggestions  # that it has taken up

    cdef Py_ssize_t size(self) except -1:
        return self.model.size()

    cdef int encode(self, string& out) except -1:
        cdef bytes packed = self.model.packed()
        out.append(<const char*>packed, len(packed))
        return 0


@cython.final
cdef class Isolated(Keys):
    """`copies(packed)` gives a key's model, or a new one for None. `suggested` grows as sources
    name the kinds of their fields."""

    cdef object copies
    cdef dict suggested
    cdef Whole blank   # it stands in for a key until that has learned something
    cdef Learner held  # the model that is acquired, or None
    cdef str name
    cdef dict rehearsed  # the keys of the records since the first

    def __init__(self, copies, suggested, store, field, place, budget, stored):
        Keys.__init__(self, store, field, place, budget, stored)
        self.copies, self.suggested, self.rehearsed = copies, suggested, {}
        self.blank = self.make(NULL, 0)

    cdef Key make(self, const char* data, Py_ssize_t size):
        cdef Whole key = Whole.__new__(Whole)
        key.model = self.copies(None if data == NULL else data[:size])
        key.learner = key.model.learner()
        return key

    cdef int hold(self, Whole key) except -1:
        self.release()
        self.key = key
        if key.suggestions != len(self.suggested):
            key.model.follow()
            key.suggestions = len(self.suggested)
        key.learner.acquire()
        self.held = key.learner
        return 0

    cdef int acquire(self) except -1:
        return 0

    cdef void release(self) noexcept:
        if self.held is not None:
            self.held.release()
        self.held = None

    cdef int read(self, Row x, bint learning) except -1:
        self.name = self.name_in(x.named)
        if self.name is None:
            raise self.keyless()
        self.release()  # or the cache could not write its model
        self.hold(self.find(self.name) or self.blank)
        return self.held.read(x, learning)

    cdef object keyless(self):
        return EventError(f"with --isolate, a record needs the field {shown(self.field)}", self.field)

    cdef int check(self, label) except -1:
        if self.held is None:  # a label without its record
            self.hold(self.blank)
        return self.held.check(label)

    cdef int rehearse(self, Row x, label, bint first) except -1:
        name = self.name_in(x.named)
        if name is None and x.size:
            raise self.keyless()
        if first:
            self.rehearsed = {}
        cdef Whole key = self.rehearsed.get(name)
        first = key is None
        self.release()
        if first:
            if len(self.rehearsed) == REHEARSED_KEYS:
                del self.rehearsed[next(iter(self.rehearsed))]
            key = self.rehearsed[name] = (name and self.find(name)) or self.make(NULL, 0)
        self.hold(key)
        return self.held.rehearse(x, label, first)

    cdef int64_t events(self) noexcept:
        return self.held.events()

    cdef list labels(self):
        return self.held.labels()

    cdef const double* score(self) except? NULL:
        return self.held.score()

    cdef Memo memo(self) except *:
        return self.held.memo()

    cdef dict explain(self):
        return self.held.explain()

    cdef int learn(self, label, double w, double t, Memo memo) except -1:
        cdef Whole key = <Whole>self.key
        self.held.learn(label, w, t, memo)
        if not w:
            return 0
        cdef int64_t events = self.held.events()
        self.release()
        key.tally.events = events
        if key is self.blank:
            self.blank = self.make(NULL, 0)
            self.add(self.name, key)
        elif not events & (events - 1) or not events % 64:
            self.charge(key)
        return self.touch(key)

    cdef int unlearn(self, label, double w, double t) except -1:
        self.held.unlearn(label, w, t)
        self.key.tally.events = self.held.events()
        return self.touch(self.key) if w else 0

    def model_of(self, str name):
        return (<Whole>self.find(name)).model
