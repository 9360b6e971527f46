"""The envelopes and encodings that records come in."""

from collections.abc import Sequence

from streamnb.engine.protocols import Opening, Record, Unreadable
from streamnb.records.decoding import Decoder

from .dialects import Dialects, is_marked
from .envelopes import is_wrapped, unwrap


class _EnvelopeDecoder(Decoder):
    def decode_all(self, values: Sequence[bytes]) -> list[Record | Unreadable | None]:
        """A batch of flat objects is taken as it is, but an envelope can be flat too."""
        if is_marked(b"".join(values)):
            return list(map(self.decode, values))
        records = super().decode_all(values)
        for record in records:
            # The three names spare most records a call.
            if type(record) is dict:
                if "op" in record or "payload" in record or "specversion" in record:
                    if is_wrapped(record):
                        return list(map(self.decode, values))
        return records


def decoder_for(opening: Opening) -> Decoder:
    """For JSON, whether it comes from a topic, a file or a request."""
    once_per_row = bool(opening.settings.id) or opening.role == "score"
    translate = Dialects(opening).translate
    return _EnvelopeDecoder(opening.whole_fields, lambda v: translate(unwrap(v, once_per_row)))
