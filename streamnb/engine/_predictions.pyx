"""Predictions, in typed arrays until someone asks for them as objects or as JSON."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.math cimport NAN, floor, isnan, rint
from libc.stdint cimport uint8_t
from libc.string cimport strlen

from streamnb.records._events cimport write_double, write_integer

from datetime import date

import msgspec

from .protocols import Prediction

cdef Py_ssize_t FIRST_DAY = date(1970, 1, 1).toordinal()


cdef inline int write(ByteWriter* out, const char* text) except -1:
    out.put(text, strlen(text))
    return 0


cdef inline int write_string(ByteWriter* out, const string& text) except -1:
    out.put(text.data(), text.size())
    return 0


cdef int write_json(ByteWriter* out, const char* text, size_t size) except -1:
    """Text as it stands within a JSON string."""
    cdef size_t i
    for i in range(size):
        if <uint8_t>text[i] < 0x20 or text[i] == c'"' or text[i] == c'\\':
            return write_inside(out, msgspec.json.encode(text[:size].decode()))
    out.put(text, size)
    return 0


cdef inline int write_inside(ByteWriter* out, bytes json) except -1:
    """Without its quotes or braces."""
    out.put(PyBytes_AS_STRING(json) + 1, len(json) - 2)
    return 0


cdef inline int write_number(ByteWriter* out, double number) except -1:
    if isnan(number):
        return write(out, b"null")
    out.advance(write_double(out.reserve(32), number))
    return 0


cdef inline int write_digits(ByteWriter* out, char before, int64_t number, int digits) except -1:
    cdef char* at = out.reserve(digits + 1)
    cdef int i
    at[0] = before
    for i in range(digits, 0, -1):
        at[i], number = c'0' + number % 10, number // 10
    out.advance(digits + 1)
    return 0


@cython.final
cdef class Predictions:
    def __init__(self):
        self.lanes, self.label_lists, self.letters, self.day = [], [], [], NAN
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
        row.time = event.t if event.t >= 86400.0 * (1 - FIRST_DAY) else NAN
        if row.id_size:
            self.ids.append(event.id)
        for c in range(len(verdict.labels)):
            self.probabilities.push_back(verdict.probabilities[c])
        return 0

    cdef int write_time(self, ByteWriter* out, double time) except -1:
        """ISO 8601 in UTC, to the microsecond."""
        cdef double day = floor(time / 86400)
        cdef int64_t micros = min(<int64_t>rint((time - day * 86400) * 1e6), 86399999999)
        if day != self.day:
            self.day, self.date = day, date.fromordinal(FIRST_DAY + <Py_ssize_t>day).isoformat().encode()
        write_string(out, self.date)
        write_digits(out, c'T', micros // 3600000000, 2)
        write_digits(out, c':', micros // 60000000 % 60, 2)
        write_digits(out, c':', micros // 1000000 % 60, 2)
        if micros % 1000000:
            write_digits(out, c'.', micros % 1000000, 6)
        return write(out, b"Z")

    def keys(self):
        """Each id in UTF-8, or None."""
        return [
            self.ids.data()[row.id_start:row.id_start + row.id_size] if row.id_size else None
            for row in self.rows
        ]

    def objects(self):
        cdef Py_ssize_t i, c
        cdef PredictionRow* row
        cdef ByteWriter time
        cdef list labels
        result = []
        for i in range(len(self)):
            row = &self.rows[i]
            labels, lane, extras = self.label_lists[row.labels], self.lanes[row.lane], self.extras.get(i)
            time.clear()
            if not isnan(row.time):
                self.write_time(&time, row.time)
            if self.has_score and isnan(row.score):
                extras = {"score": None} | (extras or {})
            result.append(Prediction(
                self.ids.data()[row.id_start:row.id_start + row.id_size].decode() or None,
                labels[row.choice] if labels else None,
                {labels[c]: self.probabilities[row.first + c] for c in range(len(labels))},
                row.version,
                lane if row.place < 0 else f"{lane}:{row.place}",
                self.explanations.get(i),
                None if isnan(row.score) else row.score,
                None if isnan(row.threshold) else row.threshold,
                extras,
                time.data()[:time.size()].decode() if time.size() else None,
            ))
        return result

    def lines(self):
        """As JSON Lines."""
        cdef ByteWriter out
        cdef vector[string] labels, lanes = [msgspec.json.encode(lane).removesuffix(b'"') for lane in self.lanes]
        cdef Py_ssize_t i, known = -1
        cdef size_t c
        cdef PredictionRow* row
        cdef dict extras = None
        out.reserve(64 * self.rows.size() + 16 * self.probabilities.size())
        for i in range(len(self)):
            row = &self.rows[i]
            if row.labels != known:
                known = row.labels
                labels = list(map(msgspec.json.encode, self.label_lists[known]))
            if row.id_size:
                write(&out, b'{"id":"')
                write_json(&out, self.ids.data() + row.id_start, row.id_size)
                write(&out, b'","prediction":')
            else:
                write(&out, b'{"id":null,"prediction":')
            if labels.size():
                write_string(&out, labels[row.choice])
            else:
                write(&out, b"null")
            write(&out, b',"probabilities":{')
            for c in range(labels.size()):
                if c:
                    write(&out, b",")
                write_string(&out, labels[c])
                write(&out, b":")
                write_number(&out, self.probabilities[row.first + c])
            write(&out, b'},"model_version":')
            out.advance(write_integer(out.reserve(32), row.version))
            write(&out, b',"source":')
            write_string(&out, lanes[row.lane])
            if row.place >= 0:
                write(&out, b":")
                out.advance(write_integer(out.reserve(32), row.place))
            write(&out, b'"')
            if self.explanations and i in self.explanations:
                write_string(&out, b',"explanation":' + msgspec.json.encode(self.explanations[i]))
            if self.has_score:
                write(&out, b',"score":')
                write_number(&out, row.score)
            if not isnan(row.threshold):
                write(&out, b',"threshold":')
                write_number(&out, row.threshold)
            if self.extras:
                extras = self.extras.get(i)
            if not isnan(row.time) and not (extras and "time" in extras):
                write(&out, b',"time":"')
                self.write_time(&out, row.time)
                write(&out, b'"')
            if extras:
                write(&out, b",")
                write_inside(&out, msgspec.json.encode(extras, enc_hook=str))
            write(&out, b"}\n")
        return out.data()[:out.size()]
