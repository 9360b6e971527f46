"""JSON Schema bodies. They are not validated: the schema only says where Connect's types are."""

import base64
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from streamnb.records.decoding import parse
from streamnb.records.values import Respelled, scaled

from . import connect_times
from .envelopes import DECIMAL, VARIABLE_DECIMAL
from .framing import FramedPayload

Placed = tuple[Any, Any]  # a schema, and the document that its references start from


def reader(text: str, references: Mapping[str, str]) -> Callable[[FramedPayload], Any]:
    marks = ("Decimal", *connect_times.NAMES)
    if not any(mark in document for document in (text, *references.values()) for mark in marks):
        return lambda frame: parse(frame.body)
    root, documents = json.loads(text), {k: json.loads(v) for k, v in references.items()}

    def choices(schema: Any, document: Any, seen: set[int]) -> Iterator[Placed]:
        """The schema, and all those that it stands for."""
        if type(schema) is not dict or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema, document
        for word in ("oneOf", "anyOf", "allOf"):
            for choice in schema.get(word, ()):
                yield from choices(choice, document, seen)
        if "$ref" in schema:
            name, _, pointer = schema["$ref"].partition("#")
            target = document = documents.get(name) if name else document
            for step in unquote(pointer).split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                target = target.get(step) if type(target) is dict else None
            yield from choices(target, document, seen)

    def typed(value: Any, given: list[Placed]) -> Any:
        if type(value) not in (str, int, dict, list) or not given:
            return value
        seen: set[int] = set()
        schemas = [found for placed in given for found in choices(*placed, seen)]
        for schema, _ in schemas:
            if type(name := schema.get("title")) is str and name in connect_times.NAMES:
                return connect_times.timed(value, name)
            if schema.get("title") in (DECIMAL, VARIABLE_DECIMAL):
                with suppress(ValueError, TypeError, KeyError):  # as for another of the choices
                    return Respelled(value, _decimal(value, schema))
        if type(value) is list:
            items = [(schema.get("items"), document) for schema, document in schemas]
            return [typed(item, items) for item in value]
        if type(value) is dict:
            return {
                key: typed(
                    item, [(_of_field(schema, key), document) for schema, document in schemas]
                )
                for key, item in value.items()
            }
        return value

    return lambda frame: typed(parse(frame.body), [(root, root)])


def _of_field(schema: dict[str, Any], key: str) -> Any:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


def _decimal(value: Any, schema: dict[str, Any]) -> Any:
    if schema["title"] == DECIMAL:
        value = {"value": value, "scale": schema["connect.parameters"]["scale"]}
    return scaled(base64.b64decode(value["value"], validate=True), int(value["scale"]))
