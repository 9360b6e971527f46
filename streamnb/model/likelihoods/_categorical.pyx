"""Categories, and the vocabulary that they share with texts."""

cimport cython
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport ModelContext, PyUnicode_IS_ASCII, bad_value, read_as_missing, read_number
from streamnb.model.core._counts cimport CountTable, Scores
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature

import logging
import unicodedata

from streamnb.errors import shown
from streamnb.model.limits import MAX_VALUES
from streamnb.records import spelling

logger = logging.getLogger("streamnb")


# Splitting text into words. Stored vocabularies depend on these rules: a change needs a new reading.

cdef extern from "Python.h":
    bint Py_UNICODE_ISALNUM(Py_UCS4 character)
    const unsigned char* PyUnicode_1BYTE_DATA(object text)

cdef enum CharacterRole:
    UNKNOWN
    GAP
    LETTER    # or a digit
    MARK      # a vowel sign or accent, which belongs to the character before it
    UNSPACED  # a letter of a script that is written without spaces
    SYMBOL    # a currency sign or an emoji, which is a word by itself

cdef unsigned char[0x20000] ROLES  # filled as characters are met
cdef Py_ssize_t LONGEST_WORD = spelling.LONGEST_VALUE

UNSPACED_SCRIPTS = (
    "CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN",
)


cdef CharacterRole look_up(Py_UCS4 character) except UNKNOWN:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if Py_UNICODE_ISALNUM(character):
        return UNSPACED if name.startswith(UNSPACED_SCRIPTS) else LETTER
    if category[0] == "M" and not name.startswith("VARIATION"):
        return MARK
    return SYMBOL if category in ("Sc", "So") else GAP


cdef inline CharacterRole role_of(Py_UCS4 character) except UNKNOWN:
    cdef unsigned int code = <unsigned int>character
    if code >= sizeof(ROLES):
        return look_up(character)
    if ROLES[code] == UNKNOWN:
        ROLES[code] = look_up(character)
    return <CharacterRole>ROLES[code]


cdef str folded(ModelContext context, str text):
    """In Turkish, İ is the capital of i, and I is that of ı. A text does not say its language, so all are one."""
    text = spelling.folded(text)
    if context.plain_i and ("\u0131" in text or "\u0307" in text):
        return unicodedata.normalize("NFKC", text.replace("\u0131", "i").replace("i\u0307", "i"))
    return text


cdef list tokens(ModelContext context, str text):
    """Words in lower case. Unspaced scripts give each character, and each pair of neighbours."""
    if PyUnicode_IS_ASCII(text):
        text = text.lower()
    elif context.revised:
        text = folded(context, text)
    else:
        text = unicodedata.normalize("NFKC", text).casefold()
    cdef list words = []
    cdef Py_ssize_t start, end = 0, previous = -1, size = len(text)
    cdef CharacterRole role, following
    while end < size:
        start, role = end, role_of(text[end])
        end += 1
        if role == GAP or role == MARK:
            previous = -1
            continue
        while end < size and role != SYMBOL:
            following = role_of(text[end])
            if following != MARK and not (role == LETTER and following == LETTER):
                break
            end += 1
        words.append(bounded(text[start:end]))
        if role == UNSPACED and previous >= 0:
            words.append(bounded(text[previous:end]))
        previous = start if role == UNSPACED else -1
    return words


cdef object one_word(ModelContext context, word):
    """The spelling under which a token, or the name of a count, is kept."""
    if not context.revised:
        return bounded(word)
    if type(word) is str:
        return bounded(word if is_plain(word) else folded(context, word))
    return any_word(context, word)


cdef object any_word(ModelContext context, word):
    if isinstance(word, tuple):
        return tuple([one_word(context, part) for part in word])
    return one_word(context, str.__str__(word)) if isinstance(word, str) else word


cdef inline bint is_plain(str word) noexcept:
    """Whether it is ASCII without capitals."""
    cdef Py_ssize_t i
    if not PyUnicode_IS_ASCII(word):
        return False
    for i in range(len(word)):
        if c"A" <= PyUnicode_1BYTE_DATA(word)[i] <= c"Z":
            return False
    return True


cdef inline object bounded(word):
    if type(word) is str and len(<str>word) > LONGEST_WORD:
        return spelling.shortened(word)
    return word


# The row of counts that belongs to each category or word, up to a cap.

OVERFLOW = ()  # the key of the row that values share once the cap is reached

TWINS = {"1": "true", "true": "1", "0": "false", "false": "0"}  # one category, in either spelling

cdef enum:
    VALUE_BYTES = 200  # beside its characters and its counts


@cython.final
cdef class Vocabulary:
    def __init__(self, name, Py_ssize_t cap, CountTable counts):
        self.context, self.name, self.cap = counts.context, name, cap
        counts.of_values = True
        self.restore({"keys": [], "overflows": 0})

    cdef Py_ssize_t place(self, key, CountTable counts) except -1:
        """The row in which to learn this key, which is added if there is room."""
        cdef Py_ssize_t row = self.exact(key)
        if row >= 0:
            return row
        cdef bint capped = len(self.rows) - (self.overflow_row >= 0) >= self.cap
        if capped or self.context.is_full():
            if not capped:
                self.context.report_full()
            elif not self.overflows and not self.context.quiet:
                logger.warning(
                    "feature %s has over %s distinct values, so new ones now share one count. "
                    "If it is an id or a time, declare it as 'ignore'.",
                    shown(self.name), f"{self.cap:,}",
                )
            self.overflows += 1
            if self.overflow_row >= 0:
                return self.overflow_row
            key = OVERFLOW
        if self.free:
            row = self.free.pop()
            self.keys[row] = key
        else:
            row = len(self.keys)
            counts.extend(row + 1)
            self.keys.append(key)
        self.rows[key] = row
        self.context.spent += bytes_of(key)
        if type(key) is tuple and not key:
            self.overflow_row = row
        return row

    cdef int release(self, Py_ssize_t row) except -1:
        self.context.spent -= bytes_of(self.keys[row])
        del self.rows[self.keys[row]]
        self.keys[row] = None
        self.free.append(row)
        if row == self.overflow_row:
            self.overflow_row = -1
        return 0

    cdef dict export(self):
        return {"keys": self.keys.copy(), "overflows": self.overflows}

    cdef int restore(self, dict state) except -1:
        self.keys, self.overflows = list(state["keys"]), state["overflows"]
        self.rows = {key: row for row, key in enumerate(self.keys) if key is not None}
        self.free = [row for row, key in enumerate(self.keys) if key is None]
        self.overflow_row = self.rows.get(OVERFLOW, -1)
        for key in self.rows:
            self.context.spent += bytes_of(key)
        return 0


cdef Py_ssize_t bytes_of(key) except -1:
    if type(key) is str:
        return VALUE_BYTES + len(<str>key) * (1 if PyUnicode_IS_ASCII(key) else 4)
    if type(key) is tuple:
        return VALUE_BYTES + sum([bytes_of(part) for part in key])
    return VALUE_BYTES


# A count for each class and value. Values are kept as text, in one spelling.

cdef enum:
    REMEMBERED_SPELLINGS = 4096
    # The numbers of values at which they are looked over for times and for free text.
    FIRST_VALUES = 8
    SOME_VALUES = 64
    MANY_VALUES = 1024


@cython.final
cdef class Categorical(CountedFeature):
    def __init__(self, ModelContext context, name, str kind):
        CountedFeature.__init__(self, context, name, kind)
        self.vocabulary, self.spellings = Vocabulary(name, MAX_VALUES, self.counts), {}
        self.truths = [-1, -1]

    cdef void inherit(self, Categorical other) noexcept:
        self.vocabulary, self.values = other.vocabulary, other.values
        self.seen, self.counts = other.seen, other.counts

    cdef bint read(self, value) except -1:
        if type(value) is str:
            self.key, self.cell = value, self.vocabulary.exact(value)
            if self.cell >= 0:
                return True
            self.key = spelling.category(value)
        elif type(value) is bool:
            self.key = "true" if value else "false"
        else:
            self.key = self.spell(value)
            if self.key is None:
                return False
        self.cell = self.vocabulary.exact(self.key)
        if self.cell < 0:
            self.key = self.as_learned(self.key)
            self.cell = self.vocabulary.find(self.key)
        elif type(value) is bool:
            self.truths[<bint>value] = self.cell
        return True

    cdef object as_learned(self, key):
        """True is 1, and is kept in the spelling that came first."""
        twin = TWINS.get(key) if self.context.revised else None
        return twin if twin is not None and twin in self.vocabulary.rows else key

    cdef object spell(self, value):
        cdef bint plain = type(value) is int or type(value) is float
        if plain and value in self.spellings:
            return self.spellings[value]
        if spelling.is_missing(value):
            return None
        if spelling.is_collection(value):
            raise not_one_value(self.context, self.name, value)
        if spelling.is_number(value):
            read_number(self.context, self.name, value)
        key = spelling.category(value)
        if plain:
            if len(self.spellings) >= REMEMBERED_SPELLINGS:
                self.spellings.clear()
            self.spellings[value] = key
        return key

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        if self.cell < 0 or self.cell == self.vocabulary.overflow_row:
            self.cell = self.vocabulary.place(self.key, self.counts)
            self.values = len(self.vocabulary.rows)
            if self.values <= MANY_VALUES and self.name not in self.context.declared:
                self.review()
        return self.count(c, w)

    cdef int review(self) except -1:
        """Warn of values that seldom repeat, and so are of no use as categories."""
        cdef ModelContext context = self.context
        if self.values <= FIRST_VALUES and spelling.written_time(self.key) is not None:
            if context.is_news("time", self.name):
                logger.warning(
                    "feature %s holds times, such as %s, and each is learned as a category of its "
                    "own. Use %s to learn them as seconds, %s to leave them out, or %s to keep this.",
                    shown(self.name), shown(self.key), context.declaring(self.name, "gaussian"),
                    context.declaring(self.name, "ignore"),
                    context.declaring(self.name, "categorical"),
                )
        if self.values != SOME_VALUES and self.values != MANY_VALUES:
            return 0
        if self.values < self.seen.total(0) * (0.9 if self.values == SOME_VALUES else 0.5):
            return 0
        sentences = sum([is_sentence(context, key) for key in self.vocabulary.rows if key])
        if 2 * sentences >= self.values and context.is_news("text", self.name):
            logger.warning(
                "feature %s is free text, but each whole text is learned as one category. "
                "To learn its words, start again with %s",
                shown(self.name), context.declaring(self.name, "multinomial"),
            )
        return 0

    cdef int release(self, Py_ssize_t cell) except -1:
        self.values -= 1
        self.truths = [-1, -1]
        return self.vocabulary.release(cell)

    cdef int absorb(self, Feature feature, Py_ssize_t[::1] classes, double factor) except -1:
        cdef Categorical other = <Categorical>feature
        self.seen.absorb_row(0, other.seen, 0, classes, factor)
        for key, theirs in other.vocabulary.rows.items():
            row = self.vocabulary.place(self.as_learned(key), self.counts)
            self.counts.absorb_row(row, other.counts, theirs, classes, factor)
        self.vocabulary.overflows += other.vocabulary.overflows
        self.values = len(self.vocabulary.rows)
        return 0

    cdef dict export(self):
        return CountedFeature.export(self) | self.vocabulary.export()

    cdef int restore(self, dict state) except -1:
        self.vocabulary.restore(state)
        self.values = len(self.vocabulary.rows)
        CountedFeature.restore(self, state)
        return self.counts.extend(len(self.vocabulary.keys))

    cdef dict describe(self):
        return CountedFeature.describe(self) | self.vocabulary.export()

    cdef int64_t overflows(self) noexcept:
        return self.vocabulary.overflows


cdef bint is_sentence(ModelContext context, str text) except -1:
    """Several words, with spaces between them or in a script that has none."""
    return len(text.split()) >= 4 or (not text.isascii() and len(tokens(context, text)) >= 12)


cdef object not_one_value(ModelContext context, name, value):
    return bad_value(
        name, value,
        f"not a single value: use {context.declaring(name, 'multinomial')} to count its items, "
        f"or {context.declaring(name, 'ignore')}",
    )


# A feature that has had only doubtful words, such as "none" or "-". They are counted as a category
# until another value decides: a word keeps these counts, and a number shows that they meant no value.

UNDECIDED = "undecided"  # its kind in a stored model


@cython.final
cdef class UndecidedFeature(Feature):
    def __init__(self, ModelContext context, name, dict features):
        Feature.__init__(self, context, name, "categorical")
        self.words, self.features = Categorical(context, name, "categorical"), features
        self.undecided = True

    cdef int give_way(self, Feature heir) except -1:
        """`heir` has learned nothing yet, or else is not a category."""
        self.known = False
        if type(heir) is Categorical:
            (<Categorical>heir).inherit(self.words)
            heir.gain = self.gain
            return 0
        for word in self.words.vocabulary.rows:
            read_as_missing(self.context, self.name, word)
        return 0

    cdef bint read(self, value) except -1:
        self.leaving = False
        return self.words.read(value)

    cdef bint score(self, Scores scores) except -1:
        return not self.leaving and self.words.score(scores)

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        if not self.leaving:
            return self.words.learn(c, w)
        del self.features[self.name]
        return self.give_way(None)

    cdef bint can_unlearn(self, Py_ssize_t c, double w) except -1:
        return not self.leaving and self.words.can_unlearn(c, w)

    cdef int unlearn(self, Py_ssize_t c, double w) except -1:
        return self.words.unlearn(c, w)

    cdef bint is_empty(self) except -1:
        return self.words.is_empty()

    cdef int absorb(self, Feature other, Py_ssize_t[::1] classes, double factor) except -1:
        return self.words.absorb((<UndecidedFeature>other).words, classes, factor)

    cdef int arrange(self, keep) except -1:
        return self.words.arrange(keep)

    cdef dict export(self):
        return self.words.export() | {"kind": UNDECIDED}

    cdef int restore(self, dict state) except -1:
        return self.words.restore(state)

    cdef dict describe(self):
        return self.words.describe()
