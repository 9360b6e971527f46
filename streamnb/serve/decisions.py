"""The routes for challengers, and those behind the review page."""

from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ..decision.review import MOST_LISTED
from ..errors import EventError, SettingError, shown
from ..records.fields import text_field
from ..runtime import challengers, reviewing
from ..runtime.pipeline import Pipeline
from ..runtime.runner import Runner
from .errands import Errands, carry_out
from .refusal import Refusal, answer
from .service import Service, check_leading

_USUAL_LIMIT = 50


def _text(asked: dict[str, Any], name: str) -> str:
    try:
        text = text_field(name, asked[name])
    except EventError as error:
        raise Refusal(422, str(error), name) from None
    if text is None or text != text.encode(errors="replace").decode():
        raise Refusal(422, f"{shown(name)} is {shown(asked[name])}: expected text", name)
    return text


def _record(pipeline: Pipeline, asked: dict[str, Any]) -> tuple[str, str | None]:
    """Its id and its key, as the state has them."""
    key = None if asked.get("key") is None else pipeline.spelled(_text(asked, "key"))
    return pipeline.spelled(_text(asked, "id")), key


def _other_class(pipeline: Pipeline) -> str | None:
    """The label for a record that was flagged wrongly."""
    settings = pipeline.settings
    confusion = (pipeline.metrics.overall() or {}).get("confusion", {})
    weights = dict.fromkeys(pipeline.model.classes, 0) | {
        label: sum(row.values()) for label, row in confusion.items()
    }
    weights.pop(settings.positive or "", None)
    return settings.default_label or max(weights, key=weights.__getitem__, default=None)


class DecisionRoutes:
    def __init__(self, service: Service, errands: Errands) -> None:
        self._service, self._errands = service, errands

    def flagged(self, request: Request) -> Response:
        runner = self._service.running()
        check_leading(runner)
        pipeline, settings = runner.pipeline, runner.pipeline.settings
        if not pipeline.learning:
            raise Refusal(403, "this is a read-only scorer: records wait at the learner")
        if not (settings.decide and settings.id):
            raise Refusal(404, "there is no review list: it needs --decide and --id")
        limit = request.query_params.get("limit", str(_USUAL_LIMIT))
        if limit not in map(str, range(1, MOST_LISTED + 1)):
            raise Refusal(422, f"?limit is {shown(limit)}: expected 1 to {MOST_LISTED}", "limit")
        labels = {"positive": settings.positive, "other": _other_class(pipeline)}
        about = {"stake": settings.stake, "keeps_history": bool(settings.entity)}
        return answer(reviewing.listed(pipeline, int(limit)) | labels | about)

    async def mark(self, request: Request) -> Response:
        runner, asked = await self._errands.read(request, ("id", "label"), ("key",))
        record, label = _record(runner.pipeline, asked), _text(asked, "label")
        return await self._run(
            runner, asked, partial(reviewing.mark, runner.pipeline, *record, label)
        )

    async def undo(self, request: Request) -> Response:
        runner, asked = await self._errands.read(request, ("id",), ("key",))
        record = _record(runner.pipeline, asked)
        return await self._run(runner, asked, partial(reviewing.undo, runner.pipeline, *record))

    async def promote(self, request: Request) -> Response:
        runner, asked = await self._errands.read(request, ("name",))
        errand = partial(challengers.promote, runner.pipeline, _text(asked, "name"))
        return await self._run(runner, asked, errand)

    async def retire(self, request: Request) -> Response:
        runner, asked = await self._errands.read(request, ("name",))
        errand = partial(challengers.retire, runner.pipeline, _text(asked, "name"))
        return await self._run(runner, asked, errand)

    async def _run(
        self, runner: Runner, asked: object, errand: Callable[[], dict[str, Any]]
    ) -> Response:
        def attempt() -> dict[str, Any]:
            try:
                return errand()
            except SettingError as error:  # nothing has changed, so the learner goes on
                return {"error": str(error)}

        receipt = await carry_out(runner, asked, attempt)
        if "error" in receipt:
            raise Refusal(422, receipt["error"], "body")
        return answer(receipt)
