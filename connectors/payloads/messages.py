"""Decodes Kafka records: plain JSON, or whatever a Schema Registry serializer wrote."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import UUID

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import KEY, Opening, Record, Unreadable
from streamnb.records._events import Events
from streamnb.records.decoding import DELETED, TOO_LARGE, parse
from streamnb.records.limits import MAX_RECORD_BYTES

from . import JsonDecoder, keys
from .envelopes import connect_payload
from .framing import KEY_HEADER, VALUE_HEADER, FramedPayload, Headers, frame_of, is_likely
from .registry_settings import client_settings

if TYPE_CHECKING:
    from .registry import Registry

Decoded = Record | Unreadable | None

# Without a registry, one Avro record looks like junk that starts with a zero byte. So it takes
# a run of records that name one schema to stop: a short run if nothing has been readable yet.
_RUN_AT_START = 3
_RUN_LATER = 100
_FIX = "give the registry's address with --schema-registry URL"
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')


class _NeedsRegistry(ValueError):
    def __init__(self, schema: int | UUID) -> None:
        super().__init__(f"not JSON; if it is in the registry's schema {schema}, {_FIX}")
        self.schema = schema


def _open_registry(opening: Opening, properties: Mapping[str, Any]) -> "Registry | None":
    settings = client_settings(opening.settings.schema_registry, properties)
    if settings is None:
        return None
    try:
        from .registry import Registry
    except ImportError:
        raise RunError(
            "--schema-registry needs streamnb's `schemas` extra: pip install 'streamnb[schemas]'"
        ) from None
    return Registry(settings, opening.stopping)


class MessageDecoder:
    def __init__(self, opening: Opening, topic: str, properties: Mapping[str, Any]) -> None:
        self._json, self._topic = JsonDecoder(opening), topic
        self._registry = _open_registry(opening, properties)
        self._is_table = opening.role == "table"
        self._keyed = opening.settings.id == KEY or self._is_table
        self._unresolved: Counter[int | UUID] = Counter()  # since the last readable record
        self._longest_run = _RUN_AT_START

    def decode_all(
        self,
        values: list[bytes | None],
        key: Callable[[int], bytes | None],
        headers: Callable[[int], Headers],
    ) -> Events:
        """Raises RunError if the fault is with the registry or its settings, and not a record."""
        events, left = self._json.scanner.values(values)
        # With a registry, even plain JSON may have its schema's id in a header.
        framed = self._registry and any(map(headers, range(len(values))))
        rows = range(len(values)) if framed else left
        if self._keyed and not framed:
            rows = events.add_field(KEY, keys.plain(map(key, range(len(values)))))
        present = {row: value for row in rows if (value := values[row]) is not None}
        last = -1
        for row, record in zip(present, self._json.decode_all([*present.values()]), strict=True):
            if row > last + 1 and any(values[last + 1 : row]):
                self._note_readable()
            events.put(row, self._completed(record, present[row], row, key, headers))
            last = row
        if any(values[last + 1 :]):
            self._note_readable()
        if self._is_table:
            for row, value in enumerate(values):
                if value is None and key(row) is not None:
                    events.put(row, self._completed({DELETED: True}, None, row, key, headers))
        self._check_run()
        return events

    def _completed(
        self,
        record: Decoded,
        value: bytes | None,
        index: int,
        key: Callable[[int], bytes | None],
        headers: Callable[[int], Headers],
    ) -> Decoded:
        """`record` is what the value gave as plain JSON, or what a tombstone stands for."""
        try:
            # A body that is plain JSON may have its schema's id in a header.
            if (self._registry or isinstance(record, Unreadable)) and record is not TOO_LARGE:
                if value is not None and (frame := frame_of(value, headers(index), VALUE_HEADER)):
                    record = self._json.record(self._body(frame))
            if isinstance(record, dict):
                if self._keyed and (data := key(index)) is not None:
                    record = self._with_key(record, data, lambda: headers(index))
                if value is not None:
                    self._note_readable()
        except _NeedsRegistry as error:
            self._unresolved[error.schema] += 1
            return Unreadable(str(error))
        except ValueError as error:
            return Unreadable(str(error))
        return record

    def _body(self, frame: FramedPayload) -> Any:
        """A JSON Schema body can be read without its schema, but for its decimals."""
        if self._registry:
            try:
                return self._registry.decode(frame)
            except ValueError:
                if _JSON_OBJECT.match(frame.body):
                    with suppress(ValueError):
                        return parse(frame.body)
                raise
        try:
            return parse(frame.body)
        except ValueError:
            if is_likely(frame.schema):
                raise _NeedsRegistry(frame.schema) from None
            raise ValueError("not JSON: it starts with a zero byte") from None

    def _with_key(self, record: Record, key: bytes, headers: Callable[[], Headers]) -> Record:
        """A delete takes the key's own fields too, as it may have no others."""
        try:
            if len(key) > MAX_RECORD_BYTES:
                raise ValueError(f"it is over the limit of {MAX_RECORD_BYTES:,} bytes")
            # A short Avro body can pass for text, and then only the header tells.
            doubtful = self._registry or not key.decode(errors="replace").isprintable()
            frame = frame_of(key, headers() if doubtful else (), KEY_HEADER)
            decoded = connect_payload(self._body(frame) if frame else keys.from_text(key))
            record[KEY] = keys.as_id(decoded)
            if self._is_table and record.get(DELETED) and type(decoded) is dict:
                return record | (self._json.record(decoded) or {}) | {KEY: record[KEY]}
            return record
        except _NeedsRegistry as error:
            error.args = (f"the key is {error}",)
            raise
        except (ValueError, RecursionError) as error:
            if self._is_table and record.keys() != {DELETED}:
                return record  # the row has its own key column
            raise ValueError(f"the key cannot be the id: {error}") from None

    def _note_readable(self) -> None:
        self._longest_run = _RUN_LATER
        self._unresolved.clear()

    def _check_run(self) -> None:
        for schema, count in self._unresolved.most_common(1):
            if count >= self._longest_run:
                raise RunError(
                    f"{self._topic}: the records are Avro or Protobuf (schema {schema}): {_FIX}, "
                    "which needs streamnb's `schemas` extra"
                )
            if len(self._unresolved) > _RUN_LATER:  # so many ids are junk, and must not pile up
                self._unresolved.clear()
