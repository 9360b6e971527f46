"""Takes a record out of a Connect, Debezium or CloudEvents envelope."""

import base64
from decimal import Decimal
from typing import Any

from streamnb.engine.decoding import MAX_DEPTH, parse
from streamnb.model.errors import shown

from .values import plain

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"


def unwrap(value: Any, updates_allowed: bool = True) -> Any:
    """The record inside, or None for a change that has no row. Raises ValueError."""
    if type(value) is dict and "specversion" in value and "type" in value and "source" in value:
        encoded = value.get("data_base64")
        value = parse(_bytes(encoded)) if encoded else value.get("data")
        if value is None:
            raise ValueError("the CloudEvent has no data")
    if type(value) is dict and len(value) == 2 and "schema" in value and "payload" in value:
        value = _typed(value["payload"], value["schema"], 0)
    if type(value) is dict and "op" in value and ("after" in value or "before" in value):
        if "source" in value or ("after" in value and "before" in value):
            return _row(value, updates_allowed)
    return value


def _row(change: dict[str, Any], updates_allowed: bool) -> Any:
    if change["op"] not in ("c", "r", "u"):  # deletes, truncations and messages
        return None
    if change["op"] == "u" and not updates_allowed:
        raise ValueError(
            "a Debezium update would count its row again: name the row's key with --id"
        )
    row = change.get("after")
    if row is None:
        raise ValueError(f"the Debezium change {shown(change['op'])} has no row in 'after'")
    return parse(row.encode()) if isinstance(row, str) else row  # MongoDB's is JSON text


def _typed(value: Any, schema: Any, depth: int) -> Any:
    """A Connect payload with its decimals decoded. They would otherwise pass for categories."""
    if value is None or type(schema) is not dict or depth > MAX_DEPTH:
        return value
    try:
        if schema.get("name") == _DECIMAL and isinstance(value, str):
            return _decimal(value, schema["parameters"]["scale"])
        if schema.get("name") == _VARIABLE_DECIMAL:
            return _decimal(value["value"], value["scale"])
        if schema.get("type") == "struct":
            schemas = {field["field"]: field for field in schema["fields"]}
            return {k: _typed(v, schemas.get(k), depth + 1) for k, v in value.items()}
        if schema.get("type") == "map" and type(value) is dict:
            return {k: _typed(v, schema["values"], depth + 1) for k, v in value.items()}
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
    digits = _bytes(text)
    if len(digits) > 128 or abs(int(scale)) > 300:
        raise ValueError(f"the decimal {shown(text)} is too large")
    return plain(Decimal(f"{int.from_bytes(digits, signed=True)}e{-int(scale)}"))
