# Predictions, in typed arrays until someone asks for them as objects or as JSON.


cdef struct Made:
    int64_t place, version
    double score, threshold  # NaN where they do not apply
    size_t id_start, id_size, first  # `first` is its first probability
    int32_t lane, labels, choice


cdef int append_json(string& out, const char* text, size_t size) except -1:
    """Append text as it stands within a JSON string."""
    cdef size_t i
    for i in range(size):
        if <uint8_t>text[i] < 0x20 or text[i] == c'"' or text[i] == c'\\':
            quoted = msgspec.json.encode(text[:size].decode())
            out.append(PyBytes_AS_STRING(quoted) + 1, len(quoted) - 2)
            return 0
    out.append(text, size)
    return 0


cdef inline int append_number(string& out, double number) except -1:
    cdef char[32] digits
    if isnan(number):
        out.append(b"null")
    else:
        out.append(digits, write_double(digits, number))
    return 0


cdef inline int append_integer(string& out, int64_t number) except -1:
    cdef char[32] digits
    out.append(digits, write_integer(digits, number))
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
        cdef Made made = Made(
            verdict.place, version, verdict.score, threshold, self.ids.size(), event.id.size(),
            self.probabilities.size(), 0, len(self.label_lists) - 1, verdict.choice,
        )
        if self.made.size() and self.lanes[self.made.back().lane] is verdict.lane:
            made.lane = self.made.back().lane
        else:
            made.lane = self.lane_numbers.setdefault(verdict.lane, len(self.lanes))
            if made.lane == len(self.lanes):
                self.lanes.append(verdict.lane)
        if made.labels < 0 or self.label_lists[made.labels] is not verdict.labels:
            self.label_lists.append(verdict.labels)
            made.labels += 1
        self.ids.append(event.id)
        self.probabilities.insert(
            self.probabilities.end(), verdict.probabilities, verdict.probabilities + len(verdict.labels)
        )
        self.made.push_back(made)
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
        cdef string out
        cdef vector[string] lanes = [msgspec.json.encode(lane).removesuffix(b'"') for lane in self.lanes], labels
        cdef Py_ssize_t i, known = -1
        cdef size_t c
        cdef Made* made
        out.reserve(200 * self.made.size())
        for i in range(len(self)):
            made = &self.made[i]
            if made.labels != known:
                known = made.labels
                labels = list(map(msgspec.json.encode, self.label_lists[known]))
            if made.id_size:
                out.append(b'{"id":"')
                append_json(out, self.ids.data() + made.id_start, made.id_size)
                out.append(b'","prediction":')
            else:
                out.append(b'{"id":null,"prediction":')
            if labels.size():
                out.append(labels[made.choice])
            out.append(b',"probabilities":{' if labels.size() else b'null,"probabilities":{')
            for c in range(labels.size()):
                if c:
                    out.push_back(c',')
                out.append(labels[c]).push_back(c':')
                append_number(out, self.probabilities[made.first + c])
            append_integer(out.append(b'},"model_version":'), made.version)
            out.append(b',"source":').append(lanes[made.lane])
            if made.place >= 0:
                out.push_back(c':')
                append_integer(out, made.place)
            out.push_back(c'"')
            if self.explanations and i in self.explanations:
                out.append(b',"explanation":').append(<string>msgspec.json.encode(self.explanations[i]))
            if not isnan(made.score):
                append_number(out.append(b',"score":'), made.score)
            if not isnan(made.threshold):
                append_number(out.append(b',"threshold":'), made.threshold)
            if self.passed:
                out.push_back(c',')
                fields = msgspec.json.encode(self.passed[i], enc_hook=str)
                out.append(PyBytes_AS_STRING(fields) + 1, len(fields) - 2)
            out.append(b"}\n")
        return out
