"""The routes that take records: /predict, /explain and /learn."""

import asyncio
import sys
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from ..errors import field_of, shown
from ..records.decoding import TOO_LARGE, Decoder, parse
from ..records.limits import MAX_RECORD_BYTES
from ..runtime.inbox import InboxFull, LearnRequest, RefusedRequest
from ..runtime.pipeline import Pipeline
from ..runtime.runner import Runner
from .bodies import Bodies
from .explaining import explained
from .refusal import Refusal, answer
from .service import Service, check_leading, check_writable

MAX_RECORDS = 10_000


def switch(request: Request, name: str) -> bool:
    """A query's `true` or `false`."""
    text = request.query_params.get(name, "false") if request.scope["query_string"] else "false"
    if text not in ("true", "false"):
        raise Refusal(422, f"?{name} is {shown(text)}: expected true or false", name)
    return text == "true"


class Posted:
    """The records in a request."""

    def __init__(self, body: bytes, pipeline: Pipeline, decoder: Decoder) -> None:
        try:
            value = parse(body)
        except ValueError as error:
            raise Refusal(400, f"the body cannot be read: {error}", "body") from None
        self.size, self.many = len(body), isinstance(value, list)
        self.items = value if self.many else [value]
        if len(self.items) > MAX_RECORDS:
            raise Refusal(413, f"the list is over the limit of {MAX_RECORDS:,} records", "body")
        records = []
        for index, item in enumerate(self.items):
            if self.size > MAX_RECORD_BYTES and len(msgspec.json.encode(item)) > MAX_RECORD_BYTES:
                raise Refusal(413, TOO_LARGE.reason, "body", index if self.many else None)
            try:
                records.append(decoder.record(item))
            except ValueError as error:
                raise self.refusal(index, error) from None
        self.events = pipeline.intake.events(records)

    def has(self, field: str) -> bool:
        records = (self.events[row] for row in range(len(self.events)))
        return any(isinstance(each, dict) and each.get(field) is not None for each in records)

    def refusal(self, index: int, error: Exception) -> Refusal:
        field = field_of(error)
        field = "body" if field is None else field
        return Refusal(422, str(error), field, index if self.many else None)


class RecordRoutes:
    def __init__(self, service: Service) -> None:
        self._service, self.bodies = service, Bodies()

    async def _read(self, request: Request) -> tuple[Posted, Runner]:
        body, runner = await self.bodies.read(request), self._service.loaded()
        return Posted(body, runner.pipeline, self._service.decoder(runner.pipeline)), runner

    async def predict(self, request: Request) -> Response:
        return await self._score(request, explaining=False)

    async def explain(self, request: Request) -> Response:
        return await self._score(request, explaining=True)

    async def _score(self, request: Request, explaining: bool) -> Response:
        posted, runner = await self._read(request)
        pipeline, id_field = runner.pipeline, runner.pipeline.settings.id
        route, reasons = ("/explain", sys.maxsize) if explaining else ("/predict", None)
        purpose = "ask" if switch(request, "dry_run") else "await"
        if runner.role and purpose == "await" and id_field and posted.has(id_field):
            check_leading(runner)  # only there can it wait for its label
        features = not explaining and switch(request, "features")
        made, rows, fault = pipeline.take(
            posted.events, route, purpose, reasons=reasons, features=features
        )
        if fault:
            raise posted.refusal(*fault)
        results: list[Any] = [None] * len(posted.items)
        for row, fields in zip(rows, made.dicts(), strict=True):
            results[row] = explained(fields, posted.events[row], pipeline) if explaining else fields
        if purpose == "await":
            self._service.answered += len(rows)
        return answer(results if posted.many else results[0])

    async def learn(self, request: Request) -> Response:
        try:
            response = await self._learn(request)
        except Refusal as refusal:
            self._service.refusals.note(refusal)
            if refusal.status not in (403, 503) and self._service.runner:  # the body was at fault
                source = "/learn" if refusal.index is None else f"/learn[{refusal.index}]"
                self._service.runner.pipeline.rejections.append(
                    {"source": source, "reason": str(refusal)}
                )
            raise
        self._service.refusals.note(None)
        return response

    async def _learn(self, request: Request) -> Response:
        posted, runner = await self._read(request)
        check_writable(runner, "/learn")
        lesson = LearnRequest(posted.events)
        try:
            runner.inbox.put(lesson, posted.size)
        except InboxFull:
            raise Refusal(503, "the learner is behind or stopping: try again") from None
        try:
            return answer(await asyncio.wrap_future(lesson.done))
        except RefusedRequest as refused:
            raise posted.refusal(refused.index, refused.error) from None
        except InboxFull:
            raise Refusal(503, "the learner stopped before it stored these: try again") from None
