"""JSON answers, and the exception that ends a request with one."""

from collections import Counter, deque
from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import Response

_LATEST_REQUESTS = 20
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


class NotLeading(Refusal):
    """The connection is closed, so that a load balancer may send the retry to the leader."""

    def __init__(self, leader: str | None) -> None:
        super().__init__(503, f"this learner is a standby, and {leader or 'none'} leads: try again")

    def response(self) -> Response:
        response = super().response()
        response.headers["Connection"] = "close"
        return response


class RefusalLog:
    """How the requests to /learn have ended, so that a feed that is turned away is noticed."""

    def __init__(self) -> None:
        self.by_status: Counter[str] = Counter()
        self.reasons: deque[str | None] = deque(maxlen=_LATEST_REQUESTS)  # None if it was taken

    def note(self, refusal: Refusal | None) -> None:
        if isinstance(refusal, NotLeading):  # it is routine behind a load balancer
            return
        self.reasons.append(None if refusal is None else str(refusal))
        if refusal is not None:
            self.by_status[str(refusal.status)] += 1

    def latest(self) -> dict[str, Any]:
        requests = list(self.reasons)
        reasons = Counter(reason for reason in reversed(requests) if reason is not None)
        commonest = max(reasons, key=reasons.__getitem__, default=None)
        return {"requests": len(requests), "refused": reasons.total(), "reason": commonest}
