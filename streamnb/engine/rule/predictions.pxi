# Predictions, in typed arrays until someone asks for them as objects or as JSON.


cdef struct Made:
    int64_t place, version
    double score, threshold  # NaN where they do not apply
    size_t id_start, id_size, first  # `first` is its first probability
    int32_t lane, labels, choice


cdef inline int spell(Buffer out, const char* text) except -1:
    return out.put(text, strlen(text))


cdef inline int spell_string(Buffer out, const string& text) except -1:
    return out.put(text.data(), text.size())


cdef int spell_json(Buffer out, const char* text, size_t size) except -1:
    """Text as it stands within a JSON string."""
    cdef size_t i
    for i in range(size):
        if <uint8_t>text[i] < 0x20 or text[i] == c'"' or text[i] == c'\\':
            quoted = msgspec.json.encode(text[:size].decode())
            return out.put(PyBytes_AS_STRING(quoted) + 1, len(quoted) - 2)
    return out.put(text, size)


cdef inline int spell_number(Buffer out, double number) except -1:
    if isnan(number):
        return spell(out, b"null")
    out.reserve(32)
    out.at += write_double(out.at, number)
    return 0


cdef inline int spell_integer(Buffer out, int64_t number) except -1:
    out.reserve(32)
    out.at += write_integer(out.at, number)
    return 0


@cython.final
cdef class Predictions:
    cdef vector[Made] made
    cdef vector[double] probabilities
    cdef string ids
    cdef list lanes, label_lists
    cdef dict lane_numbers
    cdef dict explanations, passed  # by index
    cdef readonly list letters      # the dead letters that came about meanwhile

    def __init__(self):
        self.lanes, self.label_lists, self.letters = [], [], []
        self.lane_numbers, self.explanations, self.passed = {}, {}, {}

    def __len__(self):
        return self.made.size()

    cdef int add(self, Event event, Verdict verdict, int64_t version, double threshold) except -1:
        cdef int32_t lane = self.made.back().lane if self.made.size() else -1
        cdef Py_ssize_t c, lists = len(self.label_lists)
        if lane < 0 or self.lanes[lane] is not verdict.lane:
            lane = self.lane_numbers.setdefault(verdict.lane, len(self.lanes))
            if lane == len(self.lanes):
                self.lanes.append(verdict.lane)
        if not lists or self.label_lists[lists - 1] is not verdict.labels:
            self.label_lists.append(verdict.labels)
        self.made.emplace_back()
        cdef Made* made = &self.made.back()
        made.place, made.version, made.score, made.threshold = verdict.place, version, verdict.score, threshold
        made.id_start, made.id_size, made.first = self.ids.size(), event.id.size(), self.probabilities.size()
        made.lane, made.labels, made.choice = lane, len(self.label_lists) - 1, verdict.choice
        if made.id_size:
            self.ids.append(event.id)
        for c in range(len(verdict.labels)):
            self.probabilities.push_back(verdict.probabilities[c])
        return 0

    def places(self):
        return [made.place for made in self.made]

    def keys(self):
        """Each id in UTF-8, or None."""
        return [
            self.ids.data()[made.id_start:made.id_start + made.id_size] if made.id_size else None
            for made in self.made
        ]

    def objects(self):
        cdef Py_ssize_t i, c
        cdef Made* made
        cdef list labels
        result = []
        for i in range(len(self)):
            made = &self.made[i]
            labels = self.label_lists[made.labels]
            result.append(Prediction(
                self.ids.data()[made.id_start:made.id_start + made.id_size].decode() or None,
                labels[made.choice] if labels else None,
                {labels[c]: self.probabilities[made.first + c] for c in range(len(labels))},
                made.version,
                source_of(self.lanes[made.lane], made.place),
                self.explanations.get(i),
                None if isnan(made.score) else made.score,
                None if isnan(made.threshold) else made.threshold,
                self.passed.get(i),
            ))
        return result

    def lines(self):
        """As JSON Lines."""
        cdef Buffer out = Buffer()
        cdef vector[string] lanes = [msgspec.json.encode(lane).removesuffix(b'"') for lane in self.lanes], labels
        cdef Py_ssize_t i, known = -1
        cdef size_t c
        cdef Made* made
        out.grow(64 * self.made.size() + 16 * self.probabilities.size())
        for i in range(len(self)):
            made = &self.made[i]
            if made.labels != known:
                known = made.labels
                labels = list(map(msgspec.json.encode, self.label_lists[known]))
            if made.id_size:
                spell(out, b'{"id":"')
                spell_json(out, self.ids.data() + made.id_start, made.id_size)
                spell(out, b'","prediction":')
            else:
                spell(out, b'{"id":null,"prediction":')
            if labels.size():
                spell_string(out, labels[made.choice])
            else:
                spell(out, b"null")
            spell(out, b',"probabilities":{')
            for c in range(labels.size()):
                if c:
                    spell(out, b",")
                spell_string(out, labels[c])
                spell(out, b":")
                spell_number(out, self.probabilities[made.first + c])
            spell(out, b'},"model_version":')
            spell_integer(out, made.version)
            spell(out, b',"source":')
            spell_string(out, lanes[made.lane])
            if made.place >= 0:
                spell(out, b":")
                spell_integer(out, made.place)
            spell(out, b'"')
            if self.explanations and i in self.explanations:
                spell_string(out, b',"explanation":' + msgspec.json.encode(self.explanations[i]))
            if not isnan(made.score):
                spell(out, b',"score":')
                spell_number(out, made.score)
            if not isnan(made.threshold):
                spell(out, b',"threshold":')
                spell_number(out, made.threshold)
            if self.passed:
                fields = msgspec.json.encode(self.passed[i], enc_hook=str)
                spell(out, b",")
                out.put(PyBytes_AS_STRING(fields) + 1, len(fields) - 2)
            spell(out, b"}\n")
        return out.bytes.data()[:out.size()]
