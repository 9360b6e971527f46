# The features of a model: which kind each one is, and which of them an event has.

# To add a kind, write its Feature and name it here.
KINDS = {
    "categorical": Categorical,
    "gaussian": Gaussian,
    "histogram": LearnedBins,
    "multinomial": Multinomial,
    "bernoulli": Bernoulli,
    "complement": Complement,
}
TEXT_KINDS = ("multinomial", "bernoulli", "complement")
# Text that may be a category, but is too likely a blank to decide a feature's kind.
DOUBTFUL = frozenset([
    "-", "--", ".", "\u2013", "\u2014", "None", "none", "nil", "na", "<NA>",
    "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!",
])


@cython.final
cdef class Schema:
    cdef Context context
    cdef dict declared  # {name: kind or cut points}
    cdef str numeric
    cdef object binned  # the names that a dependence needs in bins, or True for all
    cdef dict features
    # Where `numeric` is a text kind, undeclared numbers are the word counts of this one feature.
    # Its name is None.
    cdef Text bag
    cdef dict blanks  # for the engine to report: {name: text that was read as missing}
    # The event held.
    cdef list present
    cdef Py_ssize_t size
    cdef dict fresh   # its features that the model does not have yet
    cdef bint familiar     # the model has all of its features
    cdef int64_t readings  # moves on whenever it is replaced

    def __init__(self, Context context, dict declared, str numeric):
        self.context, self.declared, self.numeric = context, declared, numeric
        self.features, self.blanks, self.present, self.fresh = {}, {}, [], {}
        if numeric in TEXT_KINDS:
            self.bag = KINDS[numeric](context, None, numeric)

    cdef inline void begin(self) noexcept:
        """Drop what an earlier call left of features that were never learned."""
        if self.fresh:
            self.fresh.clear()
        self.next_event()

    cdef inline void next_event(self) noexcept:
        self.size, self.familiar = 0, False
        self.readings += 1

    cdef inline PyObject* find(self, name) except? NULL:
        """Most events name their features as the last one did, which saves a look-up."""
        cdef PyObject* found
        if self.size < len(self.present):
            found = PyList_GET_ITEM(self.present, self.size)
            if (<Feature>found).alias is name and (<Feature>found).known and name is not None:
                return found
        found = PyDict_GetItemWithError(self.features, name)
        if found is not NULL:
            (<Feature>found).alias = name
        return found

    cdef inline int enlist(self, Feature feature) except -1:
        if self.size == len(self.present):
            self.present.append(feature)
        elif PyList_GET_ITEM(self.present, self.size) != <PyObject*>feature:
            self.present[self.size] = feature
        self.size += 1
        return 0

    cdef int read(self, x, bint learning) except -1:
        """Check and hold an event's values. Only for learning are new features considered."""
        self.next_event()
        self.familiar = self.bag is None
        if self.bag is not None:
            self.bag.begin()
        try:
            if type(x) is Row:
                self.read_cells(<Row>x, learning)
            else:
                for name, value in (<dict>x if type(x) is dict else as_dict(x)).items():
                    self.read_value(name, value, learning)
        except BaseException:
            self.familiar = False
            raise
        if self.bag is not None and (learning or self.bag.known):
            self.enlist(self.bag)
        return 0

    cdef inline int read_cells(self, Row x, bint learning) except -1:
        """A number for a numeric feature needs no object. The engine has left out the blanks."""
        cdef const Cell* cell
        cdef PyObject* found
        cdef Py_ssize_t i
        for i in range(x.size):
            cell = &x.cells[i]
            if has_number(cell) and fabs(cell.number) <= NUMBER_LIMIT:
                found = self.find((<Field>cell.field).name)
                if found is not NULL and (<Feature>found).numeric:
                    (<Feature>found).hold(cell.number)
                    self.enlist(<Feature>found)
                    continue
            self.read_value((<Field>cell.field).name, value_of(cell), learning)
        return 0

    cdef inline int read_value(self, name, value, bint learning) except -1:
        if value is None:
            return 0
        if self.context.missing is not None and type(value) is str:
            if value in self.context.missing:
                if value and len(self.blanks) < 100:
                    self.blanks.setdefault(name, value)
                return 0
        cdef PyObject* found = self.find(name)
        self.familiar &= found is not NULL
        cdef Feature feature = (
            self.newcomer(name, value, learning) if found is NULL else <Feature>found
        )
        if feature is None:
            return 0
        if feature is self.bag:
            self.read_count(name, value)
        elif feature.read(value):
            self.enlist(feature)
        return 0

    cdef int read_count(self, name, value) except -1:
        cdef double count = read_number(self.context, name, value)
        if not isnan(count):
            self.bag.include_word(bounded(name), count)
        return 0

    cdef Feature newcomer(self, name, value, bint learning):
        """The feature for a name that the model lacks, or None to skip the value."""
        if name is None:
            raise EventError("a feature is named None: give it a name")
        if name in self.fresh:
            return self.fresh[name]
        kind = self.declared.get(name)
        if kind is None and self.bag is not None:
            if type(value) is int or self.bag.vocabulary.exact(bounded(name)) >= 0:
                return self.bag
            if self.spells_number(value):
                return self.bag
        if not learning or kind == "ignore" or spelling.is_missing(value):
            return None
        if kind is None:
            kind = self.infer(name, value)
            if kind is None:
                return None
        check_name("the feature name", name)
        if len(self.features) + len(self.fresh) >= MAX_FEATURES:
            raise EventError(
                f"feature {shown(name)} would pass the limit of {MAX_FEATURES:,} features: "
                "give sparse names as the tokens of one text feature",
                name,
            )
        return self.fresh.setdefault(name, self.create(name, kind))

    cdef bint spells_number(self, value) except -1:
        cdef double number
        if type(value) is str:
            return self.context.missing is not None and parse_number(value, &number)
        return type(value) is float or spelling.is_number(value)

    cdef object infer(self, name, value):
        if self.spells_number(value):
            if isnan(any_number(self.context, name, value)):
                return None
            paired = self.binned is True or name in (self.binned or ())
            return "histogram" if paired and self.numeric == "gaussian" else self.numeric
        if spelling.is_collection(value):
            raise not_one_value(self.context, name, value)
        if self.context.missing is not None and type(value) is str:
            if value in DOUBTFUL or not value.strip():
                raise bad_value(
                    name, value,
                    "which leaves its kind open: name that text with --missing if it means no "
                    f"value, or use {self.context.declaring(name, 'categorical')}",
                )
            if spelling.is_dressed_number(value):
                raise not_a_number(self.context, name, value)
        return "categorical"

    cdef Feature create(self, name, kind):
        if name is None:
            return self.bag
        kind = self.declared.get(name, kind)
        if isinstance(kind, str):
            return KINDS[kind](self.context, name, kind)
        return FixedBins(self.context, name, kind)

    cdef int adopt(self, Feature feature) except -1:
        """Make a feature part of the model. Classes may have come since it was created."""
        feature.arrange([])
        feature.known = True
        if feature is not self.bag:
            self.features[feature.name] = feature
        return 0

    cdef int drop(self, Feature feature) except -1:
        feature.known = False
        if feature is self.bag:
            self.bag = KINDS[self.numeric](self.context, None, self.numeric)
        else:
            del self.features[feature.name]
        return 0

    cdef list all(self):
        features = list(self.features.values())
        return [*features, self.bag] if self.bag is not None and self.bag.known else features


cdef dict as_dict(x):
    if not hasattr(x, "items"):
        raise EventError(f"the features are {shown(x)}: give a dict of names and values")
    return dict(x.items())
