"""The routes that take records: /predict, /explain and /learn."""

import asyncio
import sys
import time
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from ..engine.fields import Event
from ..engine.inbox import InboxFull, Lesson, RefusedLesson, Scored
from ..engine.join import scored
from ..engine.rule import Rule
from ..errors import EventError
from ..records.decoding import TOO_LARGE, Decoder, parse
from ..records.limits import MAX_RECORD_BYTES
from .bodies import Bodies
from .refusal import Refusal, answer
from .service import Service

MAX_RECORDS = 10_000


class Posted:
    """The events in a request. `places` gives each one's index in the list that was sent."""

    def __init__(self, body: bytes, rule: Rule, decoder: Decoder) -> None:
        try:
            value = parse(body)
        except ValueError as error:
            raise Refusal(400, f"the body cannot be read: {error}", "body") from None
        self.size, self.many = len(body), isinstance(value, list)
        self.items = value if self.many else [value]
        if len(self.items) > MAX_RECORDS:
            raise Refusal(413, f"the list is over the limit of {MAX_RECORDS:,} records", "body")
        self.events: list[Event] = []
        self.places: list[int] = []
        arrival = time.time() if rule.scorer.model._needs_time else None
        for index, item in enumerate(self.items):
            if self.size > MAX_RECORD_BYTES and len(msgspec.json.encode(item)) > MAX_RECORD_BYTES:
                raise Refusal(413, TOO_LARGE.reason, "body", index if self.many else None)
            try:
                record = decoder.record(item)
                if record is not None:  # else it is a change without a row
                    self.events.append(rule.fields.split(record, arrival))
                    self.places.append(index)
            except ValueError as error:
                raise self.refusal(index, error) from None

    def refusal(self, index: int, error: Exception) -> Refusal:
        field = getattr(error, "_field", None)
        field = "body" if field is None else field
        return Refusal(422, str(error), field, index if self.many else None)


class RecordRoutes:
    def __init__(self, service: Service) -> None:
        self._service, self._bodies = service, Bodies()

    async def _read(self, request: Request) -> tuple[Posted, Rule]:
        body = await self._bodies.read(request)
        rule = self._service.rule()
        return Posted(body, rule, self._service.decoder(rule)), rule

    def _hand_over(self, item: Lesson | Scored, size: int) -> None:
        inbox = self._service.running().inbox
        assert inbox
        try:
            inbox.put(item, size)
        except InboxFull:
            raise Refusal(503, "the learner is behind or stopping: try again") from None

    async def predict(self, request: Request) -> Response:
        return await self._score(request, explaining=False)

    async def explain(self, request: Request) -> Response:
        return await self._score(request, explaining=True)

    async def _score(self, request: Request, explaining: bool) -> Response:
        posted, rule = await self._read(request)
        results: list[Any] = [None] * len(posted.items)
        waiting: Scored = []
        route, reasons = ("/explain", sys.maxsize) if explaining else ("/predict", None)
        for index, event in zip(posted.places, posted.events, strict=True):
            try:
                prediction, memo = rule.scorer.score(event, route, learning=False, reasons=reasons)
                if event.id is not None and rule.join:
                    if fault := rule.scorer.model._check([(event.x, None, 1.0, event.t)]):
                        raise fault[1]
                    waiting.append((event.id, scored(event, prediction, memo)))
            except EventError as error:
                raise posted.refusal(index, error) from None
            results[index] = prediction
            if explaining:
                fields = msgspec.structs.asdict(prediction)
                why = fields.pop("explanation")
                results[index] = fields | why
        if waiting:
            self._hand_over(waiting, posted.size)
        self._service.answered += len(posted.events)
        return answer(results if posted.many else results[0])

    async def learn(self, request: Request) -> Response:
        posted, rule = await self._read(request)
        if not rule.join:
            raise Refusal(403, "this is a read-only scorer: send /learn to the learner")
        lesson = Lesson(posted.events)
        self._hand_over(lesson, posted.size)
        try:
            return answer(await asyncio.wrap_future(lesson.done))
        except RefusedLesson as refused:
            raise posted.refusal(posted.places[refused.index], refused.error) from None
        except InboxFull:
            raise Refusal(503, "the learner stopped before it stored these: try again") from None
