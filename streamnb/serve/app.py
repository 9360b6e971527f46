"""The routes. openapi.json describes them."""

import json
from importlib.metadata import version
from importlib.resources import files

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ..errors import shown
from ..runtime import entities
from .decisions import DecisionRoutes
from .errands import Errands
from .guard import Guard
from .keys import KeyRoutes
from .monitoring import Monitor
from .page import PAGES, page
from .records import RecordRoutes
from .refusal import Refusal, answer
from .service import Service


async def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        body = {"error": f"{error.detail}: /openapi.json lists the routes", "field": None}
        return answer(body | {"index": None}, error.status_code, error.headers)
    assert isinstance(error, Refusal)
    return error.response()


def build_app(service: Service, token: str | None, local_name: str | None) -> ASGIApp:
    records, monitor = RecordRoutes(service), Monitor(service)
    errands = Errands(service, records.bodies)
    keys, decisions = KeyRoutes(service, errands), DecisionRoutes(service, errands)

    async def healthy(request: Request) -> Response:
        return answer({"status": "ok"})

    async def ready(request: Request) -> Response:
        runner = service.loaded()
        if runner.outages:
            raise Refusal(503, "a source is unreachable")
        return answer({"status": "ready"} | (runner.role.report() if runner.role else {}))

    # Starlette runs plain functions on other threads, so these slow ones hold up no prediction.
    def model(request: Request) -> Response:
        key = request.query_params.get("key")
        return answer(service.overview() if key is None else keys.describe(key))

    def history(request: Request) -> Response:
        pipeline = service.running().pipeline
        try:
            return answer(entities.histories(pipeline, dict(request.query_params)))
        except ValueError as error:
            raise Refusal(422, str(error), "query") from None

    def example(request: Request) -> Response:
        pipeline, label = service.running().pipeline, request.query_params.get("class", "")
        with pipeline.lock:
            record = service.examples.typical(label, pipeline.settings.key_fields)
        if record is None:
            raise Refusal(404, f"no record of the class {shown(label)} has come lately", "class")
        return answer(record)

    def metrics(request: Request) -> Response:
        return Response(monitor.text(), media_type=CONTENT_TYPE_LATEST)

    def openapi(request: Request) -> Response:
        document = json.loads(files("streamnb.serve").joinpath("openapi.json").read_bytes())
        document["info"]["version"] = version("streamnb")
        return answer(document)

    routes = [
        Route("/predict", records.predict, methods=["POST"]),
        Route("/explain", records.explain, methods=["POST"]),
        Route("/learn", records.learn, methods=["POST"]),
        Route("/erase", keys.erase, methods=["POST"]),
        Route("/promote", decisions.promote, methods=["POST"]),
        Route("/retire", decisions.retire, methods=["POST"]),
        Route("/mark", decisions.mark, methods=["POST"]),
        Route("/undo", decisions.undo, methods=["POST"]),
        Route("/flagged", decisions.flagged),
        Route("/model", model),
        Route("/history", history),
        Route("/example", example),
        Route("/metrics", metrics),
        Route("/healthz", healthy),
        Route("/readyz", ready),
        Route("/openapi.json", openapi),
        *(Route(route, lambda request: page(request.scope["path"])) for route in PAGES),
    ]
    app = Starlette(routes=routes, exception_handlers={Refusal: _refused, HTTPException: _refused})
    app.router.redirect_slashes = False
    return Guard(app, token, local_name, monitor.observe, service.refusals)
