# What a blend's members said of the events that it scored lately, found again by the features.
# It lets `learn_one` judge the members by their predictions at the time, however late the label
# is. It is a bounded cache: copies and files leave it out.
#
# Among events with equal features, labels are taken to come in the order of the predictions. So one
# that was predicted before the event that was labelled last is passed over: it may never get a label.

cdef enum:
    MEMO_BYTES = 1 << 25  # in each of two generations
    MEMO_OVERHEAD_BYTES = 280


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
    cdef dict young, old  # {fingerprint: [(number, memo)]}
    cdef Py_ssize_t held  # by the young
    cdef int64_t numbered, answered  # the latest memo's number, and that of the last one taken
    cdef object asked  # the very object that the latest memo is of

    def __init__(self):
        self.young, self.old = {}, {}

    cdef int put(self, x, bytes memo) except -1:
        if self.held * (len(memo) + MEMO_OVERHEAD_BYTES) > MEMO_BYTES:
            self.young, self.old, self.held = {}, self.young, 0
        cdef list queue = self.young.setdefault(fingerprint(x), [])
        if x is self.asked and queue and queue[len(queue) - 1] == (self.numbered, memo):
            return 0  # it is asked twice
        self.numbered, self.held, self.asked = self.numbered + 1, self.held + 1, x
        queue.append((self.numbered, memo))
        return 0

    cdef bytes take(self, x):
        key = fingerprint(x)
        cdef dict generation = self.young
        cdef bint latest = x is self.asked
        cdef list queue = self.old.get(key) if self.old else None
        if queue and (key not in self.young or not latest and queue[len(queue) - 1][0] > self.answered):
            generation = self.old
        queue, self.asked = generation.get(key), None
        if queue is None:
            return None
        cdef Py_ssize_t place = len(queue) - 1
        if place and not latest:
            place = min(place, bisect(queue, (self.answered + 1,)))
        self.answered, memo = queue[place]
        del queue[:place + 1]
        self.held -= (place + 1) * (generation is self.young)
        if not queue:
            del generation[key]
        return memo
