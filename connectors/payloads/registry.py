"""Fetches schemas with Confluent's client, and tells a bad record from a registry in trouble.

ValueError means a bad record. RunError means that no record could be read until something is fixed.
"""

import logging
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import OAuthTokenError, SchemaRegistryError

from streamnb.engine.errors import RunError
from streamnb.records.limits import MAX_DEPTH

from . import avro, json_schema, protobuf
from .framing import FramedPayload
from .registry_settings import PREFIX

logger = logging.getLogger("streamnb")

Reader = Callable[[FramedPayload], Any]

_RETRY_SECONDS = 0.5
_UNKNOWN_FOR_SECONDS = 5  # before an id that was not found is asked for again
_NOT_FOUND = (40401, 40402, 40403)  # subject, version, schema


def _ancestry(error: BaseException | None) -> set[str]:
    """By name, because the client uses httpx or httpx2, whichever is installed."""
    return {kind.__name__ for kind in type(error).__mro__}


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200]


class Registry:
    def __init__(self, settings: Mapping[str, Any], stopping: threading.Event) -> None:
        self._place, self._stopping = f"the Schema Registry at {settings['url']}", stopping
        try:
            self._client = SchemaRegistryClient(dict(settings))
            # A client caches a schema in the first format asked for, so Protobuf's has its own.
            self._descriptors = SchemaRegistryClient(dict(settings))
        except OSError as error:
            raise RunError(
                f"the {PREFIX}ssl.* files or key password are wrong ({error.strerror})"
            ) from None
        except (ValueError, TypeError, ImportError) as error:
            # Only the message about a proxy quotes a value.
            cause = "check the proxy and the others" if "proxy" in settings else error
            raise RunError(f"the {PREFIX}* properties are wrong: {cause}") from None
        # Python 3.13 would refuse a private CA that states no key usage, as many do not.
        for client in (self._client, self._descriptors):
            client._rest_client.verify.verify_flags &= ~ssl.VERIFY_X509_STRICT  # noqa: SLF001
        self._readers: dict[int | UUID, Reader] = {}
        self._look_up = lru_cache(maxsize=1000)(self._reader_or_reason)

    def decode(self, frame: FramedPayload) -> Any:
        """The body as plain JSON values."""
        reader = self._readers.get(frame.schema)
        if reader is None:
            found = self._look_up(frame.schema, time.monotonic() // _UNKNOWN_FOR_SECONDS)
            if isinstance(found, str):
                raise ValueError(found)
            reader = self._readers[frame.schema] = found
        try:
            return reader(frame)
        except RecursionError:
            raise ValueError(f"the record is nested over the limit of {MAX_DEPTH} levels") from None
        except Exception as error:  # on corrupt bytes, the decoders raise almost anything
            cause = _brief(error) or "it ends too soon"
            raise ValueError(f"the body does not match schema {frame.schema}: {cause}") from None

    def _reader_or_reason(self, schema: int | UUID, _period: float) -> Reader | str:
        said = False
        while True:
            try:
                reader = self._reader(schema)
            except RunError:
                raise
            except Exception as error:
                if isinstance(error, SchemaRegistryError) and error.error_code in _NOT_FOUND:
                    return f"the Schema Registry does not have schema {schema}, or one it refers to"
                cause = self._passing_cause(error, schema)
            else:
                if said:
                    logger.info("%s is reachable again", self._place)
                return reader
            if not said:
                said = True
                logger.warning("%s is unreachable (%s): waiting for it", self._place, cause)
            if self._stopping.wait(_RETRY_SECONDS):
                raise RunError(f"stopped while waiting for {self._place}: no record is lost")

    def _passing_cause(self, error: Exception, schema: int | UUID) -> str:
        """Raises RunError if waiting will not help. A server's words may echo a secret."""
        if isinstance(error, SchemaRegistryError | OAuthTokenError):
            status = getattr(error, "http_status_code", None) or getattr(error, "status_code", None)
            if status and (status >= 500 or status in (408, 429)):
                return f"HTTP {status}"
            if status in (401, 403) or isinstance(error, OAuthTokenError):
                fix = f"check {PREFIX}basic.auth.user.info or {PREFIX}bearer.auth.*"
                raise RunError(f"{self._place} refused the credentials: {fix}") from None
            raise RunError(f"{self._place} answered HTTP {status}: check the URL") from None
        kinds = _ancestry(error)
        if "LocalProtocolError" in kinds:  # which quotes the header at fault
            raise RunError(f"a {PREFIX}* property has a character that HTTP forbids") from None
        if "TransportError" in kinds:
            if "[SSL" in str(error) and "EOF" not in str(error):
                raise RunError(
                    f"{self._place}: TLS failed ({error}): check {PREFIX}ssl.*"
                ) from None
            return str(error)[:200] if "NetworkError" in kinds else type(error).__name__
        raise RunError(
            f"{self._place} gave no usable schema {schema} ({type(error).__name__}): check the "
            "URL, and that it is Confluent-compatible"
        ) from None

    def _reader(self, schema_id: int | UUID) -> Reader:
        """Every request is made here, so that a reader fails only on a bad body."""
        schema = _fetch(self._client, schema_id, None)
        if schema.schema_type == "JSON":
            references = _references(self._client, schema, None)
            build = partial(json_schema.reader, schema.schema_str or "", dict(references))
        elif schema.schema_type == "PROTOBUF":
            schema = _fetch(self._descriptors, schema_id, "serialized")
            references = _references(self._descriptors, schema, "serialized")
            build = partial(protobuf.reader, schema, dict(references))
        else:
            references = _references(self._client, schema, None)
            build = partial(avro.reader, schema.schema_str or "", [text for _, text in references])
        try:
            return build()
        except Exception as error:
            raise RunError(
                f"{self._place}: schema {schema_id} cannot be loaded ({_brief(error)})"
            ) from None


def _fetch(client: SchemaRegistryClient, schema_id: int | UUID, form: str | None) -> Schema:
    if isinstance(schema_id, UUID):
        return client.get_schema_by_guid(str(schema_id), form)
    return client.get_schema(schema_id, fmt=form)


def _references(
    client: SchemaRegistryClient, schema: Schema, form: str | None
) -> list[tuple[str, str]]:
    """The name and text of every schema that this one needs, each after those that it needs."""
    found, seen = [], set()

    def visit(schema: Schema) -> None:
        listed: list[Any] = schema.references or []
        for reference in listed:
            key = (reference.name, reference.subject, reference.version)
            if key not in seen and not (form and protobuf.is_built_in(reference.name)):
                seen.add(key)
                other = client.get_version(reference.subject, reference.version, True, form).schema
                visit(other)
                found.append((reference.name, other.schema_str or ""))

    visit(schema)
    return found
