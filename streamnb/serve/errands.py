"""Requests that the learner's thread carries out, as it alone may write."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from starlette.requests import Request

from ..records._events import Events
from ..records.decoding import parse
from ..runtime.inbox import InboxFull, LearnRequest
from ..runtime.runner import Runner
from .bodies import Bodies
from .refusal import Refusal
from .service import Service, check_writable


class Errands:
    def __init__(self, service: Service, bodies: Bodies) -> None:
        self._service, self._bodies = service, bodies

    async def read(
        self, request: Request, required: Collection[str], optional: Collection[str] = ()
    ) -> tuple[Runner, dict[str, Any]]:
        """The learner, and the body, which is an object with these members."""
        body, runner = await self._bodies.read(request), self._service.running()
        check_writable(runner, request.scope["path"])
        try:
            asked = parse(body)
        except ValueError as error:
            raise Refusal(400, f"the body cannot be read: {error}", "body") from None
        if not isinstance(asked, dict) or asked.keys() - set(optional) != set(required):
            members = ", ".join(f'"{name}": {name.upper()}' for name in required)
            raise Refusal(422, f"expected {{{members}}}", "body")
        return runner, asked


async def carry_out(
    runner: Runner, asked: object, errand: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """What the errand gives, once that is committed."""
    lesson = LearnRequest(Events([]), errand=errand)
    try:
        runner.inbox.put(lesson, len(repr(asked)))
        receipt: dict[str, Any] = await asyncio.wrap_future(lesson.done)
    except InboxFull:
        raise Refusal(503, "the learner is behind or stopping: try again") from None
    return receipt
