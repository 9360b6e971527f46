"""Requests that the learner's thread carries out, as it alone may write."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ..records._events import Events
from ..records.decoding import parse
from ..runtime.inbox import InboxFull, LearnRequest
from .bodies import Bodies
from .refusal import Refusal, answer
from .service import Service


class Errands:
    def __init__(self, service: Service, bodies: Bodies) -> None:
        self._service, self._bodies = service, bodies

    async def read(
        self, request: Request, required: Collection[str], optional: Collection[str] = ()
    ) -> dict[str, Any]:
        """The body, which is an object with these members."""
        body = await self._bodies.read(request)
        self._service.check_writable(request.url.path)
        try:
            asked = parse(body)
        except ValueError as error:
            raise Refusal(400, f"the body cannot be read: {error}", "body") from None
        if not isinstance(asked, dict) or asked.keys() - set(optional) != set(required):
            members = ", ".join(f'"{name}": {name.upper()}' for name in required)
            raise Refusal(422, f"expected {{{members}}}", "body")
        return asked

    async def run(self, request: Request, errand: Callable[[], dict[str, Any]]) -> Response:
        """Answers with what the errand gives, once that is committed."""
        lesson = LearnRequest(Events([]), errand=errand)
        size = int(request.headers.get("content-length") or 0)
        try:
            self._service.running().inbox.put(lesson, size)
            return answer(await asyncio.wrap_future(lesson.done))
        except InboxFull:
            raise Refusal(503, "the learner is behind or stopping: try again") from None
