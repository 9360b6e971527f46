"""The routes about one key: /model?key= and /erase."""

import asyncio
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ..errors import SettingError, shown
from ..records._events import Events
from ..records.decoding import parse
from ..runtime import erasure, per_key
from ..runtime.inbox import InboxFull, LearnRequest
from .bodies import Bodies
from .refusal import Refusal, answer
from .service import Service

_DESCRIBED_FEATURES = 500


class KeyRoutes:
    def __init__(self, service: Service, bodies: Bodies) -> None:
        self._service, self._bodies = service, bodies

    def describe(self, name: str) -> dict[str, Any]:
        pipeline = self._service.running().pipeline
        with pipeline.lock:
            if pipeline.keys is None:
                raise Refusal(404, "there are no keys: the model is learned without --per", "key")
            facts = per_key.describe(pipeline.keys, pipeline.model, name, _DESCRIBED_FEATURES)
        if facts is None:
            raise Refusal(404, f"nothing has been learned for the key {shown(name)}", "key")
        return facts

    async def erase(self, request: Request) -> Response:
        body, runner = await self._bodies.read(request), self._service.running()
        if not runner.pipeline.learning:
            raise Refusal(403, "this is a read-only scorer: send /erase to the learner")
        try:
            asked = parse(body)
        except ValueError as error:
            raise Refusal(400, f"the body cannot be read: {error}", "body") from None
        if not isinstance(asked, dict) or asked.keys() != {"field", "value"}:
            raise Refusal(422, 'expected {"field": FIELD, "value": VALUE}', "body")
        try:
            value = erasure.subject(runner.pipeline.settings, asked["field"], asked["value"])
        except SettingError as error:
            raise Refusal(422, str(error), "body") from None

        parts = runner.checkpoints, runner.pipeline, runner.timeline
        lesson = LearnRequest(
            Events([]), errand=partial(erasure.erase, *parts, asked["field"], value)
        )
        try:
            runner.inbox.put(lesson, len(body))
            return answer(await asyncio.wrap_future(lesson.done))
        except InboxFull:
            raise Refusal(503, "the learner is behind or stopping: try again") from None
