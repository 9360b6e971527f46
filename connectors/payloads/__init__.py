"""The envelopes and encodings that records come in."""

from collections.abc import Sequence
from typing import Any

from streamnb.engine.protocols import Opening, Record, Unreadable
from streamnb.records._block import Block
from streamnb.records._events import Events
from streamnb.records._json_scanner import JsonScanner
from streamnb.records.decoding import Decoder

from .bare_decimals import BareDecimals
from .changes import event_of, table_row_of
from .dialects import DELETE_FLAG, PLACEHOLDERS, Dialects, is_marked
from .envelopes import MARKS, is_wrapped, unwrap


class JsonDecoder(Decoder):
    """For JSON, whether it comes from a topic, a file or a request."""

    def __init__(self, opening: Opening, may_stop: bool = True) -> None:
        settings, decimals = opening.settings, BareDecimals(opening)
        updates_allowed = bool(settings.id) or opening.role == "score"

        def row_of(change: Record) -> Any:
            if opening.role == "table":
                row = table_row_of(change, settings.time)
            else:
                row = event_of(change, updates_allowed)
            if may_stop:
                decimals.check(row)
            return row

        translate = Dialects(opening).translate
        super().__init__(opening.whole_fields, lambda value: translate(unwrap(value, row_of)))
        self.scanner = JsonScanner([*MARKS, DELETE_FLAG], PLACEHOLDERS, opening.whole_fields)

    def lines(self, block: Block, first: int) -> Events:
        """A record for each line that is not blank. `first` is the number of the first line."""
        events, left = self.scanner.lines(block, first)
        places = events.places
        records = self.decode_all([block[places[row] - first] for row in left])
        for row, record in zip(left, records, strict=True):
            events.put(row, record)
        return events

    def decode_all(self, values: Sequence[bytes]) -> list[Record | Unreadable | None]:
        """A batch of flat objects is taken as it is, but an envelope can be flat too."""
        if is_marked(b"".join(values)):
            return list(map(self.decode, values))
        records = super().decode_all(values)
        for record in records:
            if type(record) is dict and not record.keys().isdisjoint(MARKS) and is_wrapped(record):
                return list(map(self.decode, values))
        return records


def decoder_for(opening: Opening) -> Decoder:
    """For requests, none of which may stop the run."""
    return JsonDecoder(opening, may_stop=False)
