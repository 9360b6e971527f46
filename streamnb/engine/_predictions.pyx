"""Predictions, in typed arrays until someone asks for them as objects or as JSON."""

cimport cython
from libc.math cimport NAN, floor, isnan, rint
from libc.stdint cimport uint8_t
from libc.string cimport strlen
from libc.time cimport gmtime_r, time_t, tm

from streamnb.records._events cimport write_double, write_integer

import msgspec

from .protocols import Prediction

cdef size_t FEW_ROWS = 8192  # are written with the GIL, as getting it back may take longer
cdef double YEAR_1 = -62135596800
cdef object encode = msgspec.json.Encoder(enc_hook=str).encode


cdef inline int write(ByteWriter* out, const char* text) except -1 nogil:
    out.put(text, strlen(text))
    return 0


cdef inline int write_string(ByteWriter* out, const string& text) except -1 nogil:
    out.put(text.data(), text.size())
    return 0


cdef int write_json(ByteWriter* out, const char* text, size_t size) except -1 nogil:
    """Text as it stands within a JSON string."""
    cdef size_t i
    for i in range(size):
        if <uint8_t>text[i] < 0x20 or text[i] == c'"' or text[i] == c'\\':
            with gil:
                return write_string(out, encode(text[:size].decode()).removeprefix(b'"').removesuffix(b'"'))
    out.put(text, size)
    return 0


cdef inline int write_number(ByteWriter* out, double number) except -1 nogil:
    if isnan(number):
        return write(out, b"null")
    out.advance(write_double(out.reserve(32), number))
    return 0


cdef inline char* put_digits(char* at, unsigned int number, int digits, char after) noexcept nogil:
    cdef int i
    for i in range(digits - 1, -1, -1):
        at[i], number = c'0' + number % 10, number // 10
    at[digits] = after
    return at + digits + 1


cdef struct Date:
    double day  # since 1970
    tm parts


cdef int write_time(ByteWriter* out, double time, Date* date) except -1 nogil:
    """ISO 8601 in UTC, to the microsecond. `date` is that of the time before."""
    cdef double day = floor(time / 86400)
    cdef int64_t micros = min(<int64_t>rint((time - day * 86400) * 1e6), 86399999999LL)
    cdef time_t midnight = <time_t>day * 86400
    cdef unsigned int seconds = micros // 1000000, fraction = micros % 1000000
    if day != date.day:
        date.day = day
        gmtime_r(&midnight, &date.parts)
    cdef char* at = put_digits(out.reserve(32), date.parts.tm_year + 1900, 4, c'-')
    at = put_digits(put_digits(at, date.parts.tm_mon + 1, 2, c'-'), date.parts.tm_mday, 2, c'T')
    at = put_digits(put_digits(at, seconds // 3600, 2, c':'), seconds // 60 % 60, 2, c':')
    at = put_digits(at, seconds % 60, 2, c'.' if fraction else c'Z')
    if fraction:
        put_digits(at, fraction, 6, c'Z')
    out.advance(27 if fraction else 20)
    return 0


@cython.final
cdef class Predictions:
    def __init__(self):
        self.lanes, self.label_lists, self.letters = [], [], []
        self.lane_numbers, self.explanations, self.extras = {}, {}, {}

    def __len__(self):
        return self.rows.size()

    cdef int add(self, Event event, Verdict verdict) except -1:
        cdef int32_t lane = self.rows.back().lane if self.rows.size() else -1
        cdef Py_ssize_t c, lists = len(self.label_lists)
        if lane < 0 or self.lanes[lane] is not verdict.lane:
            lane = self.lane_numbers.setdefault(verdict.lane, len(self.lanes))
            if lane == len(self.lanes):
                self.lanes.append(verdict.lane)
        if not lists or self.label_lists[lists - 1] is not verdict.labels:
            self.label_lists.append(verdict.labels)
        self.rows.emplace_back()
        cdef PredictionRow* row = &self.rows.back()
        row.place, row.version = verdict.place, verdict.version
        row.score, row.threshold = verdict.score, verdict.threshold
        row.id_start, row.id_size, row.first = self.ids.size(), event.id.size(), self.probabilities.size()
        row.lane, row.labels, row.choice = lane, len(self.label_lists) - 1, verdict.choice
        row.time = event.t if event.t >= YEAR_1 else NAN
        if row.id_size:
            self.ids.append(event.id)
        for c in range(len(verdict.labels)):
            self.probabilities.push_back(verdict.probabilities[c])
        return 0

    def extend(self, Predictions later not None):
        """Add their rows, without their dead letters."""
        cdef size_t i, size = self.rows.size()
        cdef int32_t lanes = len(self.lanes), lists = len(self.label_lists)
        cdef PredictionRow* row
        if later.rows.empty():
            return
        self.rows.insert(self.rows.end(), later.rows.begin(), later.rows.end())
        for i in range(size, self.rows.size()):
            row = &self.rows[i]
            row.id_start, row.first = row.id_start + self.ids.size(), row.first + self.probabilities.size()
            row.lane, row.labels = row.lane + lanes, row.labels + lists
        self.probabilities.insert(self.probabilities.end(), later.probabilities.begin(), later.probabilities.end())
        self.ids.append(later.ids)
        self.lanes += later.lanes
        self.label_lists += later.label_lists
        self.explanations |= {size + index: each for index, each in later.explanations.items()}
        self.extras |= {size + index: each for index, each in later.extras.items()}
        self.has_score = later.has_score

    def keys(self):
        """Each id in UTF-8, or None."""
        return [
            self.ids.data()[row.id_start:row.id_start + row.id_size] if row.id_size else None
            for row in self.rows
        ]

    cdef dict fields_of(self, Py_ssize_t index):
        """Without the extras."""
        cdef PredictionRow* row = &self.rows[index]
        cdef list labels = self.label_lists[row.labels]
        cdef ByteWriter time
        cdef Date date
        cdef Py_ssize_t c
        lane, date.day = self.lanes[row.lane], NAN
        fields = {
            "id": self.ids.data()[row.id_start:row.id_start + row.id_size].decode() or None,
            "prediction": labels[row.choice] if labels else None,
            "probabilities": {labels[c]: self.probabilities[row.first + c] for c in range(len(labels))},
            "model_version": row.version,
            "source": lane if row.place < 0 else f"{lane}:{row.place}",
        }
        if self.explanations and index in self.explanations:
            fields["explanation"] = self.explanations[index]
        if self.has_score:
            fields["score"] = None if isnan(row.score) else row.score
        if not isnan(row.threshold):
            fields["threshold"] = row.threshold
        if not isnan(row.time):
            write_time(&time, row.time, &date)
            fields["time"] = time.data()[:time.size()].decode()
        return fields

    def dicts(self):
        """As they are written out."""
        cdef Py_ssize_t i
        dicts = [self.fields_of(i) for i in range(len(self))]
        for i, extras in self.extras.items():
            dicts[i].update(extras)
        return dicts

    def objects(self):
        cdef Py_ssize_t i
        return [
            Prediction(**self.fields_of(i), passed=self.extras.get(i), has_score=self.has_score)
            for i in range(len(self))
        ]

    def lines(self):
        """As JSON Lines. Other threads may run while they are written."""
        cdef ByteWriter out
        cdef LineTexts texts
        cdef Py_ssize_t i
        for lane in self.lanes:
            texts.lanes.push_back(encode(lane).removesuffix(b'"'))
        for labels in self.label_lists:
            texts.labels.push_back([encode(label) for label in labels])
        if self.explanations or self.extras:
            texts.explanations.resize(len(self))
            texts.extras.resize(len(self))
            texts.has_time.resize(len(self))
        for i, explanation in self.explanations.items():
            texts.explanations[i] = b',"explanation":' + encode(explanation)
        for i, extras in self.extras.items():
            if extras:
                texts.extras[i], texts.has_time[i] = b"," + encode(extras)[1:].removesuffix(b"}"), "time" in extras
        if self.rows.size() < FEW_ROWS:
            self.write_lines(&out, &texts)
        else:
            with nogil:
                self.write_lines(&out, &texts)
        return out.data()[:out.size()]

    cdef int write_lines(self, ByteWriter* out, LineTexts* texts) except -1 nogil:
        cdef vector[string]* labels
        cdef const PredictionRow* row
        cdef bint has_more = texts.extras.size()
        cdef size_t i, c, start, score_start = 0, score_size
        cdef Date date
        date.day = NAN
        out.reserve(96 * self.rows.size() + 16 * self.probabilities.size())
        for i in range(self.rows.size()):
            row = &self.rows[i]
            labels, score_size = &texts.labels[row.labels], 0
            if row.id_size:
                write(out, b'{"id":"')
                write_json(out, self.ids.data() + row.id_start, row.id_size)
                write(out, b'","prediction":')
            else:
                write(out, b'{"id":null,"prediction":')
            if labels.size():
                write_string(out, labels[0][row.choice])
            else:
                write(out, b"null")
            write(out, b',"probabilities":{')
            for c in range(labels.size()):
                if c:
                    write(out, b",")
                write_string(out, labels[0][c])
                write(out, b":")
                start = out.size()
                write_number(out, self.probabilities[row.first + c])
                if self.probabilities[row.first + c] == row.score:
                    score_start, score_size = start, out.size() - start
            write(out, b'},"model_version":')
            out.advance(write_integer(out.reserve(32), row.version))
            write(out, b',"source":')
            write_string(out, texts.lanes[row.lane])
            if row.place >= 0:
                write(out, b":")
                out.advance(write_integer(out.reserve(32), row.place))
            write(out, b'"')
            if has_more:
                write_string(out, texts.explanations[i])
            if self.has_score:
                write(out, b',"score":')
            if self.has_score and score_size:
                out.reserve(score_size)  # so that the digits stay where they are
                out.put(out.data() + score_start, score_size)
            elif self.has_score:
                write_number(out, row.score)
            if not isnan(row.threshold):
                write(out, b',"threshold":')
                write_number(out, row.threshold)
            if not isnan(row.time) and not (has_more and texts.has_time[i]):
                write(out, b',"time":"')
                write_time(out, row.time, &date)
                write(out, b'"')
            if has_more:
                write_string(out, texts.extras[i])
            write(out, b"}\n")
        return 0
