"""Takes a record out of a Connect, Debezium or CloudEvents envelope."""

import base64
from collections.abc import Callable
from typing import Any

from streamnb.engine.errors import shown
from streamnb.records.decoding import parse
from streamnb.records.limits import MAX_DEPTH
from streamnb.records.values import scaled

from . import connect_times

DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
MARKS = ("op", "payload", "specversion")  # every envelope has one of these fields
_OPS = (
    "c",
    "r",
    "u",
    "d",
    "t",
    "m",
)  # create, read in a snapshot, update, delete, truncate, message


def _is_cloud_event(value: Any) -> bool:
    return type(value) is dict and "specversion" in value and "type" in value and "source" in value


def _is_connect(value: Any) -> bool:
    if type(value) is not dict or len(value) != 2 or not ("schema" in value and "payload" in value):
        return False
    return value["schema"] is None or dict in map(type, value.values())


def _is_change(value: Any) -> bool:
    """Strict, because a plain record may have fields called op, before and after too."""
    if type(value) is not dict or value.get("op") not in _OPS:
        return False
    rows = [value[side] for side in ("before", "after") if side in value]
    if not all(row is None or type(row) is dict or _is_object_text(row) for row in rows):
        return False
    source = value.get("source")
    if not rows:
        return type(source) is dict and "connector" in source and value["op"] in ("t", "m")
    return len(rows) == 2 or "source" in value or "ts_ms" in value


def _is_object_text(value: Any) -> bool:
    return type(value) is str and value.lstrip().startswith("{")


def parsed(value: Any) -> Any:
    """MongoDB's rows, and some producers' data, are JSON inside a string."""
    return parse(value.encode()) if _is_object_text(value) else value


def is_wrapped(value: Any) -> bool:
    return _is_cloud_event(value) or _is_connect(value) or _is_change(value)


def unwrap(value: Any, row_of: Callable[[dict[str, Any]], Any]) -> Any:
    """The record inside. `row_of` gives that of a Debezium change. Raises ValueError."""
    value = parsed(connect_payload(value))
    if _is_cloud_event(value):
        event, value = value, parsed(connect_payload(_data(value)))
        if event.get("iodebeziumop") in _OPS and type(value) is dict:  # moved out of the data
            return row_of(
                {"ts_ms": event.get("iodebeziumtsms")} | value | {"op": event["iodebeziumop"]}
            )
    return row_of(value) if _is_change(value) else value


def connect_payload(value: Any) -> Any:
    """What a Connect envelope holds. Anything else is given back as it is."""
    return _typed(value["payload"], value["schema"], 0) if _is_connect(value) else value


def _data(event: dict[str, Any]) -> Any:
    encoded = event.get("data_base64")
    data = parse(_bytes(encoded)) if encoded else parsed(event.get("data"))
    if data is None:
        raise ValueError("the CloudEvent has no data")
    return data


def _typed(value: Any, schema: Any, depth: int) -> Any:
    """A Connect payload with its decimals and times decoded."""
    if value is None or type(schema) is not dict or depth > MAX_DEPTH:
        return value
    try:
        if schema.get("name") == DECIMAL and isinstance(value, str):
            return _decimal(value, schema["parameters"]["scale"])
        if schema.get("name") in connect_times.NAMES:
            return connect_times.timed(value, schema["name"])
        if schema.get("name") == VARIABLE_DECIMAL:
            return _decimal(value["value"], value["scale"])
        if schema.get("type") == "struct":
            schemas = {field["field"]: field for field in schema["fields"]}
            return {k: _typed(v, schemas.get(k), depth + 1) for k, v in value.items()}
        if schema.get("type") == "map" and type(value) is dict:
            return {k: _typed(v, schema["values"], depth + 1) for k, v in value.items()}
        if schema.get("type") == "array" and type(value) is list:
            return [_typed(item, schema["items"], depth + 1) for item in value]
    except (KeyError, TypeError, AttributeError, ArithmeticError):
        raise ValueError(
            f"the Connect field {shown(schema.get('field', 'payload'))} does not match its schema"
        ) from None
    return value


def _bytes(text: Any) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except (ValueError, TypeError):
        raise ValueError(f"{shown(text)} is not base64") from None


def _decimal(text: str, scale: Any) -> Any:
    return scaled(_bytes(text), int(scale))
