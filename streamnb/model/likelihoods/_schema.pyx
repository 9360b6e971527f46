"""The features of a model: which kind each one is, and which of them an event has."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject, PyTypeObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport fabs, isnan

from streamnb.model.core._context cimport (
    NUMBER_LIMIT, ModelContext, any_number, is_duration, not_a_number, parse_number, read_number,
)
from streamnb.model.core._counts cimport check_name
from streamnb.model.core._vectors cimport prefetch_object, vectorised
from streamnb.model.likelihoods._bins cimport FixedBins, LearnedBins
from streamnb.model.likelihoods._categorical cimport Categorical, UndecidedFeature, not_one_value, one_word
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature
from streamnb.model.likelihoods._gaussian cimport Gaussian
from streamnb.model.likelihoods._text cimport Bernoulli, Complement, Multinomial, TextFeature
from streamnb.records._cells cimport BOOLEAN, PROMPT, TEXT, WAITING, Cell, Field, Row, has_number, value_of

import logging
import re
import warnings
from enum import Enum

import numpy as np

from streamnb.errors import EventError, shown
from streamnb.model.likelihoods._categorical import UNDECIDED
from streamnb.model.limits import BINNED_FEATURES, MAX_FEATURES, WIDE_FEATURES
from streamnb.records import spelling

logger = logging.getLogger("streamnb")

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
HASH = re.compile(r"(?=.{7})[0-9]+[eE][0-9]{3,}")  # such as 4e551203, which only happens to look like a number

cdef enum:
    # For the estimate of memory: what a feature takes before it has any values.
    FEATURE_BYTES = 4096
    FEATURE_ROWS = 8
    HISTOGRAM_SIZE = 3  # in other features
    NEAR_FEATURES = 128  # an event's later ones may have left the cache


cdef inline bint is_in_range(const Cell* cell) noexcept:
    return has_number(cell) and fabs(cell.number) <= NUMBER_LIMIT


cdef vectorised hold_each(PyObject** features, const Cell* cells, Py_ssize_t* size) noexcept:
    """`size` is cut to the first cell that is not a number or boolean that its feature can hold."""
    cdef Py_ssize_t i = 0, most = size[0]
    while i < most and (<Feature>features[i]).field == cells[i].field:
        if features[i].ob_type == <PyTypeObject*>LearnedBins and is_in_range(&cells[i]):
            (<LearnedBins>features[i]).place(cells[i].number)
        elif (<Feature>features[i]).numeric and is_in_range(&cells[i]):
            (<Feature>features[i]).hold(cells[i].number)
        elif not (
            cells[i].kind == BOOLEAN and features[i].ob_type == <PyTypeObject*>Categorical
            and (<Categorical>features[i]).hold_truth(cells[i].number != 0)
        ):
            break
        i += 1
    size[0] = i


@cython.final
cdef class Schema:
    def __init__(self, ModelContext context, dict declared, str numeric):
        self.context, self.declared, self.numeric = context, declared, numeric
        context.declared = declared
        self.features, self.present, self.fresh = {}, [], {}
        if numeric in TEXT_KINDS:
            self.bag = KINDS[numeric](context, None, numeric)

    cdef inline PyObject* find(self, name) except? NULL:
        """Most events name their features as the last one did, which saves a look-up."""
        cdef PyObject* found
        if NEAR_FEATURES < self.size + 2 < len(self.present):
            prefetch_object(PyList_GET_ITEM(self.present, self.size + 2), 11)
        if self.size < len(self.present):
            found = PyList_GET_ITEM(self.present, self.size)
            if (<Feature>found).alias is name and (<Feature>found).known and name is not None:
                return found
        found = PyDict_GetItemWithError(self.features, name)
        if found is not NULL:
            (<Feature>found).alias = name
        return found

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
                    if not (type(value) is float and hold_familiar(self, name, PyFloat_AS_DOUBLE(value))):
                        self.read_value(name, value, learning)
        except BaseException:
            self.familiar = False
            raise
        if self.bag is not None and (learning or self.bag.known):
            self.enlist(self.bag)
        if not learning and (not self.size or self.bag is not None) and type(x) is not Row:
            self.expect_any(x if type(x) is dict else as_dict(x))
        return 0

    cdef bint knows(self, name) except -1:
        if name in self.features:
            return True
        return self.bag is not None and self.bag.vocabulary.find(one_word(self.context, name)) >= 0

    cdef bint knows_any(self, names) except -1:
        for name in names:
            if self.knows(name):
                return True
        return False

    cdef int expect_any(self, names) except -1:
        """A Python warning, as a program can catch it, or make it an error, for each call."""
        if names and self.context.classes and not self.context.quiet and not self.knows_any(names):
            warnings.warn(
                "the model knows none of the query's features, so the answer is only the prior: "
                "check their names"
            )
        return 0

    cdef inline int read_cells(self, Row x, bint learning) except -1:
        """A number for a numeric feature needs no object. The engine has left out the blanks."""
        cdef const Cell* cell
        cdef PyObject* found
        cdef Py_ssize_t i = self.read_familiar(x.cells, x.size)
        while i < x.size:
            cell = &x.cells[i]
            found = self.find((<Field>cell.field).name)
            if found is not NULL and (<Field>cell.field).index >= 0:  # so it lives for good
                (<Feature>found).field = cell.field
            if found is not NULL and (<Feature>found).numeric and is_in_range(cell):
                (<Feature>found).hold(cell.number)
                self.enlist(<Feature>found)
            elif found is not NULL or x.use == PROMPT or not self.would_take(cell):
                self.read_value((<Field>cell.field).name, value_of(cell), learning)
            i += 1 + self.read_familiar(cell + 1, x.size - i - 1)
        return self.remember_kinds() if x.use == WAITING and self.fresh else 0

    cdef inline Py_ssize_t read_familiar(self, const Cell* cells, Py_ssize_t size) noexcept:
        """Hold values for as long as they are of the features that the last event had there. Gives how many."""
        size = min(size, len(self.present) - self.size)
        hold_each(PySequence_Fast_ITEMS(self.present) + self.size, cells, &size)
        self.size += size
        return size

    cdef bint would_take(self, const Cell* cell) except -1:
        """Of a feature that the model lacks: whether the kind that it is to have takes the value."""
        name = (<Field>cell.field).name
        numerical = self.context.numerical.get(name)
        if numerical is None or (self.declared and name in self.declared):
            return False
        return is_in_range(cell) or (numerical is False and cell.kind in (TEXT, BOOLEAN))

    cdef int remember_kinds(self) except -1:
        """The first record decides a feature's kind when it is scored, however late its label is."""
        cdef Feature feature
        for name, feature in self.fresh.items():
            if not (feature.undecided or name in self.declared) and len(self.context.numerical) < WIDE_FEATURES:
                self.context.numerical.setdefault(name, feature.numeric)
        return 0

    cdef bint is_blank(self, value) except -1:
        if value is None:
            return True
        return self.context.missing is not None and isinstance(value, str) and value in self.context.missing

    cdef int read_value(self, name, value, bint learning) except -1:
        if self.is_blank(value):
            return 0
        cdef PyObject* found = self.find(name)
        cdef Feature feature
        if found is not NULL and not (<Feature>found).undecided:
            feature = <Feature>found
        else:
            self.familiar = False
            feature = self.newcomer(name, value, learning)
            if feature is None:
                return 0
        if feature is self.bag:
            self.read_count(name, value)
            if found is not NULL:
                (<UndecidedFeature>found).leaving = True
                self.enlist(<Feature>found)
        elif feature.read(value):
            self.enlist(feature)
        return 0

    cdef int read_count(self, name, value) except -1:
        cdef double count = read_number(self.context, name, value)
        if not isnan(count):
            self.bag.include_word(one_word(self.context, name), count)
        return 0

    cdef Feature newcomer(self, name, value, bint learning):
        """The feature for a name whose kind the model has not settled, or None to skip the value."""
        if name is None:
            raise EventError("a feature is named None: give it a name")
        cdef Feature feature = self.fresh.get(name) if self.fresh else None
        if feature is None:
            feature = self.features.get(name)
        if feature is not None and (not feature.undecided or spelling.is_doubtful(value)):
            return feature
        kind = self.declared.get(name)
        if kind is None and self.bag is not None and name not in self.context.numerical:
            if type(value) is int or (feature is None and type(value) is float):
                return self.bag
            if self.bag.vocabulary.exact(one_word(self.context, name)) >= 0:
                return self.bag
            if self.spells_number(value) and (feature is None or not spelling.is_missing(value)):
                return self.bag
        if learning or self.context.missing is not None:  # for any other query, `expect_any` warns
            expect_alike(self, name)
        if not learning or kind == "ignore" or spelling.is_missing(value):
            return None
        if feature is None and not self.has_room(name):
            return None
        if kind is None:
            kind = self.infer(name, value)
            if kind is None:
                return None
        feature = self.fresh[name] = self.create(name, kind)
        return feature

    cdef bint has_room(self, name) except -1:
        check_name("the feature name", name)
        if self.narrow and len(self.features) + len(self.fresh) >= WIDE_FEATURES:
            return name in self.declared
        if len(self.features) + len(self.fresh) >= MAX_FEATURES:
            raise EventError(
                f"feature {shown(name)} would pass the limit of {MAX_FEATURES:,} features: "
                "give sparse names as the tokens of one text feature",
                name,
            )
        if len(self.features) + len(self.fresh) >= WIDE_FEATURES and self.context.is_news("wide", None):
            logger.warning(
                "there are over %s features, and each takes kilobytes. If a record has only a few "
                "of them, give their names as one text field or one dict of counts, with %s",
                f"{WIDE_FEATURES:,}", self.context.declaring("NAME", "multinomial"),
            )
        if self.context.is_full():
            self.context.report_full()
            return False
        return True

    cdef bint spells_number(self, value) except -1:
        cdef double number
        if type(value) is str:
            if self.context.missing is None or HASH.fullmatch(value):
                return False
            return parse_number(value, &number) or ("," in value and spelling.ungrouped(value))
        if type(value) is float or is_duration(self.context, value):
            return True
        return spelling.is_number(value) and not (self.context.revised and isinstance(value, Enum))

    cdef object infer(self, name, value):
        numerical = self.context.numerical.get(name)
        if numerical is False:
            return "categorical"
        if numerical or self.spells_number(value):
            if isnan(any_number(self.context, name, value)):
                return None
            if self.binned is True:
                paired = len(self.features) + len(self.fresh) < BINNED_FEATURES
            else:
                paired = name in (self.binned or ())
            return "histogram" if paired and self.numeric == "gaussian" else self.numeric
        if spelling.is_collection(value):
            raise not_one_value(self.context, name, value)
        if spelling.is_doubtful(value):
            if self.context.revised or self.context.missing is not None:
                return UNDECIDED
        if self.context.missing is not None and type(value) is str:
            if spelling.is_dressed_number(value) and not HASH.fullmatch(value):
                raise not_a_number(self.context, name, value)
        return "categorical"

    cdef Feature create(self, name, kind):
        if name is None:
            return self.bag
        kind = self.declared.get(name, kind)
        if kind == UNDECIDED:
            return UndecidedFeature(self.context, name, self.features)
        if isinstance(kind, str):
            return KINDS[kind](self.context, name, kind)
        return FixedBins(self.context, name, kind)

    cdef int adopt(self, Feature feature) except -1:
        """Make a feature part of the model. Classes may have come since it was created."""
        feature.arrange([])
        feature.known, self.arrangement = True, self.arrangement + 1
        self.charge(feature, 1)
        if feature is self.bag:
            return 0
        self.fresh.pop(feature.name, None)
        if feature.numeric:  # a category's stays, in case a corrected label empties the feature for a moment
            self.context.numerical.pop(feature.name, None)
        cdef UndecidedFeature earlier = self.features.get(feature.name)
        self.features[feature.name] = feature
        if earlier is not None:
            self.charge(earlier, -1)
            earlier.give_way(feature)
        return 0

    cdef void charge(self, Feature feature, int sign) noexcept:
        cdef int size = HISTOGRAM_SIZE if feature.numeric and isinstance(feature, CountedFeature) else 1
        self.context.spent += sign * size * FEATURE_BYTES
        self.context.full_rows += sign * size * FEATURE_ROWS

    cdef int drop(self, Feature feature) except -1:
        feature.known, feature.field, self.arrangement = False, <PyObject*>NULL, self.arrangement + 1
        self.charge(feature, -1)
        if feature is self.bag:
            self.bag = KINDS[self.numeric](self.context, None, self.numeric)
        else:
            del self.features[feature.name]
        return 0

    cdef list all(self):
        features = list(self.features.values())
        return [*features, self.bag] if self.bag is not None and self.bag.known else features


cdef inline bint hold_familiar(Schema schema, name, double number) noexcept:
    """True if it is of the numeric feature that the last event had in this place."""
    if schema.size >= min(len(schema.present), NEAR_FEATURES) or not fabs(number) <= NUMBER_LIMIT:
        return False
    cdef PyObject* found = PyList_GET_ITEM(schema.present, schema.size)
    if (<Feature>found).alias is not name or not ((<Feature>found).numeric and (<Feature>found).known):
        return False
    (<Feature>found).hold(number)
    schema.size += 1
    return True


cdef int expect_alike(Schema schema, name) except -1:
    """Warn of names after an array's positions, or the reverse. They would never meet."""
    if not schema.features:
        return 0
    ends = next(iter(schema.features)), next(reversed(schema.features))
    if str(name) != "0" and str(ends[0]) != "0":  # the engine spells positions as text
        return 0
    styles = [(isinstance(each, str), str(each).isdigit()) for each in (name, *ends)]
    if styles[0] in styles[1:] or not schema.context.is_news("names", None):
        return 0
    warnings.warn(
        f"the model has learned features such as {shown(ends[0])}, so {shown(name)} is new to it: an array's "
        "columns are named 0, 1, 2 and so on. Give every record and frame the same names"
    )
    return 0


cdef dict as_dict(x):
    if not hasattr(x, "items"):
        raise EventError(f"the features are {shown(x)}: give a dict of names and values")
    return dict(x.items())


# Brings two models to one reading, and their undecided features to one kind, before they are added.


cdef int reconcile(Schema ours, Schema theirs) except -1:
    """Either may change."""
    if theirs.context.classes and (
        theirs.context.revised > ours.context.revised or theirs.context.plain_i > ours.context.plain_i
    ):
        revise(ours)
    settle_by(ours, theirs)
    settle_by(theirs, ours)
    for feature in theirs.features.values():
        if (<Feature>feature).undecided and (<Feature>feature).name not in ours.features:
            ours.adopt(ours.create((<Feature>feature).name, UNDECIDED))
    return 0


cdef int revise(Schema schema) except -1:
    """Count an earlier reading's words and categories again, under their present spellings."""
    cdef Feature old, new
    cdef Py_ssize_t[::1] classes = np.arange(schema.context.classes, dtype=np.intp)
    schema.context.revised = schema.context.plain_i = True
    for old in schema.all():
        if isinstance(old, (TextFeature, Categorical)):
            schema.drop(old)
            new = schema.create(old.name, old.kind)
            schema.adopt(new)
            new.absorb(old, classes, 1 / schema.context.clock.worth)
    return 0


cdef int settle_by(Schema schema, Schema other) except -1:
    cdef Feature feature, decider
    for feature in schema.all():
        if not feature.undecided:
            continue
        decider = other.features.get(feature.name)
        if type(decider) is Categorical:
            schema.adopt(schema.create(feature.name, "categorical"))
        elif other.knows(feature.name) and type(decider) is not UndecidedFeature:
            (<UndecidedFeature>feature).give_way(None)
            schema.drop(feature)
    return 0
