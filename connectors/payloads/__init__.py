"""The envelopes and encodings that records come in."""

from functools import partial

from streamnb.engine.decoding import Decoder
from streamnb.engine.protocols import Opening

from .envelopes import unwrap


def decoder_for(opening: Opening) -> Decoder:
    """For JSON, whether it comes from a topic, a file or a request."""
    once_per_row = bool(opening.settings.id) or opening.role == "score"
    return Decoder(opening, partial(unwrap, updates_allowed=once_per_row))
