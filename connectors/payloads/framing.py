"""Finds the schema id that a Schema Registry serializer put before a body, or in a header."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

Headers = Sequence[tuple[str, bytes | None]]

KEY_HEADER = "__key_schema_id"
VALUE_HEADER = "__value_schema_id"
# Registries count up from 1, or from 100,001. Other bytes after a zero are just bytes.
_LARGEST_ID = 1 << 24


class FramedPayload(NamedTuple):
    schema: int | UUID
    head: bytes  # the magic byte and the id
    body: bytes  # Protobuf's starts with the message's indexes


def _split(data: bytes) -> FramedPayload | None:
    if len(data) >= 5 and data[0] == 0:
        return FramedPayload(int.from_bytes(data[1:5]), data[:5], data[5:])
    if len(data) >= 17 and data[0] == 1:
        return FramedPayload(UUID(bytes=data[1:17]), data[:17], data[17:])
    return None


def frame_of(data: bytes, headers: Headers, name: str) -> FramedPayload | None:
    """None if no schema is named. Raises ValueError for a header that does not hold an id."""
    if header := dict(headers).get(name):
        if not (frame := _split(header)):
            raise ValueError(f"the header {name} does not hold a schema id")
        return frame._replace(body=frame.body + data)
    frame = _split(data) if data[:1] == b"\0" else None
    return frame if frame and 0 < int(frame.schema) < 1 << 31 else None


def is_likely(schema: int | UUID) -> bool:
    """Whether an id is worth believing when there is no registry to ask."""
    return isinstance(schema, UUID) or schema < _LARGEST_ID
