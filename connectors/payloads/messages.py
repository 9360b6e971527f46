"""Decodes Kafka records: plain JSON, or whatever a Schema Registry serializer wrote."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from streamnb.engine.protocols import Opening, Record, Unreadable

from . import decoder_for

Headers = Sequence[tuple[str, bytes | None]]


class MessageDecoder:
    def __init__(self, opening: Opening, topic: str, properties: Mapping[str, Any]) -> None:
        self._json = decoder_for(opening)

    def decode_all(
        self,
        values: list[bytes | None],
        key: Callable[[int], bytes | None],
        headers: Callable[[int], Headers],
    ) -> Sequence[Record | Unreadable | None]:
        if None not in values:
            return self._json.decode_all(values)  # type: ignore[arg-type]
        return [None if value is None else self._json.decode(value) for value in values]
