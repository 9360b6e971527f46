# Splitting text into words. Stored vocabularies depend on these rules: a change needs a new reading.

cdef extern from "Python.h":
    bint Py_UNICODE_ISALNUM(Py_UCS4 character)
    const unsigned char* PyUnicode_1BYTE_DATA(object text)

cdef enum Role:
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


cdef Role look_up(Py_UCS4 character) except UNKNOWN:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if Py_UNICODE_ISALNUM(character):
        return UNSPACED if name.startswith(UNSPACED_SCRIPTS) else LETTER
    if category[0] == "M" and not name.startswith("VARIATION"):
        return MARK
    return SYMBOL if category in ("Sc", "So") else GAP


cdef inline Role role_of(Py_UCS4 character) except UNKNOWN:
    cdef unsigned int code = <unsigned int>character
    if code >= sizeof(ROLES):
        return look_up(character)
    if ROLES[code] == UNKNOWN:
        ROLES[code] = look_up(character)
    return <Role>ROLES[code]


cdef list tokens(str text, bint revised):
    """Words in lower case. Unspaced scripts give each character, and each pair of neighbours."""
    if PyUnicode_IS_ASCII(text):
        text = text.lower()
    elif revised:
        text = spelling.folded(text)
    else:
        text = unicodedata.normalize("NFKC", text).casefold()
    cdef list words = []
    cdef Py_ssize_t start, end = 0, previous = -1, size = len(text)
    cdef Role role, following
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


cdef inline object one_word(Context context, word):
    """The spelling under which a token, or the name of a count, is kept."""
    if not context.revised:
        return bounded(word)
    if type(word) is str:
        return bounded(word if is_plain(word) else spelling.folded(word))
    return any_word(context, word)


cdef object any_word(Context context, word):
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
