"""`streamnb run`."""

import logging

from ..engine import registry, resuming
from ..engine.errors import RunError
from ..engine.learner import Learner
from ..engine.publishing import Publisher
from ..engine.state import State
from .configuration import Options
from .session import Session

logger = logging.getLogger("streamnb")


def prepare(session: Session) -> Learner:
    """A first start is a resume from nothing. No file is changed until every check has passed."""
    options = session.options
    state = State(options.settings.get("state"), options.settings.get("keep", 0))
    session.callback(state.close)
    parts, place, publisher = state.parts, state.name, None
    if address := options.settings.get("publish"):
        opening = session.opening(resuming.settings_for(options.settings, parts), "publish")
        snapshots = registry.open_snapshots(address, opening)
        session.callback(snapshots.close)
        publisher = Publisher(snapshots, address)
        parts, place = publisher.starting_point(parts), place if parts else address
    settings = resuming.settings_for(options.settings, parts)
    model = resuming.model_for(options.model, options.parameters, settings, parts, place)
    resuming.check_learning(model, settings, bool(options.labels))
    if model._needs_time and not settings.time:
        for path in options.sources:
            if registry.scheme(path) == "file" and path != "-":
                raise RunError(
                    f"{path} has no timestamps for --half-life: name a field with --time"
                )
    stored = parts.get("run", {})
    features = model._kinds() | model._declared()
    session.connect(settings, "records", stored.get("positions", {}), features)
    if model._events:
        logger.info("resuming from %s, with %s events learned", place, f"{model._events:,}")
    return Learner(model, settings, session.wiring, state, stored, publisher)


def learn(options: Options) -> int:
    if not (options.sources or options.labels or options.listen):
        raise RunError("nothing to learn from: give a SOURCE, or --listen to take /learn requests")
    with Session(options) as session:
        session.begin()
        return session.run(prepare(session))
