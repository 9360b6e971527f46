"""JSON answers, and the exception that ends a request with one."""

from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import Response

_encode = msgspec.json.Encoder().encode


def answer(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_encode(body), status, headers, "application/json")


class Refusal(Exception):
    """`field` names what is at fault, and `index` the record within a list."""

    def __init__(
        self, status: int, error: str, field: Any = None, index: int | None = None
    ) -> None:
        super().__init__(error)
        self.status, self.field, self.index = status, field, index

    def response(self) -> Response:
        body = {"error": str(self), "field": self.field, "index": self.index}
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
        return answer(body, self.status, headers.get(self.status))
