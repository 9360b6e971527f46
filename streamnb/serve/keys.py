"""The routes about one key: /model?key= and /erase."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ..errors import SettingError, shown
from ..runtime import erasure, per_key
from .errands import Errands, carry_out
from .refusal import Refusal, answer
from .service import Service

_DESCRIBED_FEATURES = 500


class KeyRoutes:
    def __init__(self, service: Service, errands: Errands) -> None:
        self._service, self._errands = service, errands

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
        runner, asked = await self._errands.read(request, ("field", "value"))
        try:
            value = erasure.subject(runner.pipeline.settings, asked["field"], asked["value"])
        except SettingError as error:
            raise Refusal(422, str(error), "body") from None

        def errand() -> dict[str, Any]:
            parts = runner.checkpoints, runner.pipeline, runner.timeline
            receipt = erasure.erase(*parts, asked["field"], value)
            self._service.forget()
            return receipt

        return answer(await carry_out(runner, asked, errand))
