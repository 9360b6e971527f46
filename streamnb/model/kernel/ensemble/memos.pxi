# What a blend's members said of the events that it scored lately, found again by the features.
# It lets `learn_one` judge the members by their predictions at the time, however late the label
# is. It is a bounded cache: copies and files leave it out.

cdef enum:
    MEMO_BYTES = 1 << 24  # in each of two generations
    MEMO_OVERHEAD_BYTES = 120


cdef inline uint64_t scrambled(uint64_t bits) noexcept:
    bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL
    return bits ^ (bits >> 29)


cdef uint64_t fingerprint(x) except? 0:
    """Equal for equal events, in whatever order their features come."""
    cdef uint64_t total = 0, bits
    for name, value in (<dict>x if type(x) is dict else as_dict(x)).items():
        if type(value) is float:
            bits = bits_of(PyFloat_AS_DOUBLE(value))
        elif type(value) is str or (type(value) is int and value != -1):  # hash(-1) is hash(-2)
            bits = <uint64_t>hash(value)
        else:
            bits = <uint64_t>hash(repr(value))
        total += scrambled(scrambled(bits) + <uint64_t>hash(name))
    return total


cdef bint is_same_event(x, dict earlier) except -1:
    """Whether it has the very same values, and none that could have changed inside."""
    if earlier is None or type(x) is not dict or len(<dict>x) != len(earlier):
        return False
    for name, value in (<dict>x).items():
        if PyDict_GetItemWithError(earlier, name) != <PyObject*>value:
            return False
        if not (type(value) is float or type(value) is str or isinstance(value, int)):
            return False
    return True


@cython.final
cdef class Memos:
    cdef dict young, old

    def __init__(self):
        self.young, self.old = {}, {}

    cdef int put(self, uint64_t key, bytes memo) except -1:
        if len(self.young) * (len(memo) + MEMO_OVERHEAD_BYTES) > MEMO_BYTES:
            self.young, self.old = {}, self.young
        self.young[key] = memo
        return 0

    cdef bytes take(self, uint64_t key):
        earlier = self.old.pop(key, None) if self.old else None
        return self.young.pop(key, earlier)
