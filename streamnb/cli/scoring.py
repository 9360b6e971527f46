"""`streamnb predict`."""

import logging
from typing import Any

from ..engine import registry, resuming
from ..engine.errors import RunError
from ..engine.follower import Follower
from ..engine.settings import Settings
from ..model.classifier import Classifier
from .configuration import Options
from .session import Session

logger = logging.getLogger("streamnb")


def score(address: str, options: Options) -> int:
    if not (options.sources or options.listen):
        raise RunError("nothing to score: give a SOURCE, or --listen to take /predict requests")
    if options.sources and not options.output:
        logger.warning("predictions go nowhere without --output; use --output - to print them")
    # A settings file may be the learner's too.
    given = {k: v for k, v in options.settings.items() if k not in ("state", "publish", "keep")}
    options.labels = []

    def prepare(parts: dict[str, Any]) -> tuple[Classifier, Settings]:
        settings = resuming.settings_for(given, parts)
        return resuming.model_for(None, {}, settings, {"model": parts["model"]}, address), settings

    with Session(options) as session:
        session.begin()
        opening = session.opening(Settings(**given), "score")
        snapshots = registry.open_snapshots(address, opening)
        session.callback(snapshots.close)
        parts = snapshots.latest()
        if parts is None:
            logger.info("waiting for a model on %s", address)
        while parts is None:
            if session.wiring.stopping.wait(0.2):
                return 0
            parts = snapshots.latest()
        model, settings = prepare(parts)
        session.connect(settings, "score", {}, model._kinds() | model._declared())
        follower = Follower(snapshots, prepare, session.wiring)
        session.callback(follower.close)
        follower.adopt(parts)
        # Files are scored by one model throughout.
        if options.listen or any(registry.scheme(s) != "file" or s == "-" for s in options.sources):
            follower.follow()
        return session.run(follower)
