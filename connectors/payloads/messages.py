"""Decodes Kafka records: plain JSON, or whatever a Schema Registry serializer wrote."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import UUID

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening, Record, Unreadable
from streamnb.engine.settings import KEY
from streamnb.records.decoding import TOO_LARGE, parse
from streamnb.records.limits import MAX_RECORD_BYTES

from . import decoder_for, keys
from .dialects import as_written
from .framing import KEY_HEADER, VALUE_HEADER, Frame, Headers, frame_of, is_likely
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
        self._json, self._topic = decoder_for(opening), topic
        self._registry = _open_registry(opening, properties)
        self._keyed = opening.settings.id == KEY
        self._unresolved: Counter[int | UUID] = Counter()  # since the last readable record
        self._longest_run = _RUN_AT_START

    def decode_all(
        self,
        values: list[bytes | None],
        key: Callable[[int], bytes | None],
        headers: Callable[[int], Headers],
    ) -> Sequence[Decoded]:
        """Raises RunError if the fault is with the registry or its settings, and not a record."""
        records: list[Decoded]
        if None not in values:
            records = self._json.decode_all(values)  # type: ignore[arg-type]
        else:
            records = [None if value is None else self._json.decode(value) for value in values]
        if self._keyed or self._registry or set(map(type, records)) != {dict}:
            records = [
                self._completed(record, value, i, key, headers) if value is not None else None
                for i, (record, value) in enumerate(zip(records, values, strict=True))
            ]
            self._check_run()
        else:
            self._note_readable()
        return records

    def _completed(
        self,
        record: Decoded,
        value: bytes,
        index: int,
        key: Callable[[int], bytes | None],
        headers: Callable[[int], Headers],
    ) -> Decoded:
        """`record` is what the value gave as plain JSON."""
        try:
            # A body that is plain JSON may have its schema's id in a header.
            if (self._registry or isinstance(record, Unreadable)) and record is not TOO_LARGE:
                if frame := frame_of(value, headers(index), VALUE_HEADER):
                    record = self._json.record(self._body(frame))
            if isinstance(record, dict):
                if self._keyed and (data := key(index)) is not None:
                    record[KEY] = self._id(data, lambda: headers(index))
                self._note_readable()
        except _NeedsRegistry as error:
            self._unresolved[error.schema] += 1
            return Unreadable(str(error))
        except ValueError as error:
            return Unreadable(str(error))
        return record

    def _body(self, frame: Frame) -> Any:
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

    def _id(self, key: bytes, headers: Callable[[], Headers]) -> Any:
        try:
            if len(key) > MAX_RECORD_BYTES:
                raise ValueError(f"it is over the limit of {MAX_RECORD_BYTES:,} bytes")
            # A short Avro body can pass for text, and then only the header tells.
            doubtful = self._registry or not key.decode(errors="replace").isprintable()
            frame = frame_of(key, headers() if doubtful else (), KEY_HEADER)
            return keys.as_id(as_written(self._body(frame)) if frame else keys.from_text(key))
        except _NeedsRegistry as error:
            error.args = (f"the key is {error}",)
            raise
        except (ValueError, RecursionError) as error:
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
