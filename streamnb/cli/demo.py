"""`streamnb demo`: the whole engine on a data set that River bundles, slowed down to be watched."""

import logging
from typing import Any

from river.datasets import ImageSegments

from ..errors import SettingError, shown
from ..runtime.runner import Runner
from . import demo_fraud
from .demo_source import Paced
from .running import run_engine

logger = logging.getLogger("streamnb")

_MILESTONES = (10, 30, 100, 300, 1000)


def command(name: str | None, given: dict[str, Any], write: str | None, report: str | None) -> int:
    """Gives the exit status."""
    if name not in (None, "fraud"):
        raise SettingError(f"there is no demo {shown(name)}: expected fraud, or no name")
    if not name:
        if write or report:
            raise SettingError("--write and --report are for `streamnb demo fraud`")
        return _surfaces(given)
    if sum(map(bool, (write, report, given.get("listen")))) > 1:
        raise SettingError("give only one of --write, --report and --listen")
    if write:
        return demo_fraud.write(write)
    return demo_fraud.play(given, report)


def _surfaces(given: dict[str, Any]) -> int:
    logger.info(
        "Telling sky, grass, brick and four other surfaces apart, in 2,310 patches of outdoor "
        "photographs (UCI Image Segmentation). Each is scored first, and then learned."
    )
    if not given.get("listen"):
        logger.info("To watch it in a browser, add --listen 8000.")
    runners: list[Runner] = []
    earlier = [0.0, 0.0]

    def milestone(records: int) -> None:
        report = runners[0].pipeline.metrics.overall()
        assert report
        right, scored = report["accuracy"] * report["weight"], report["weight"]
        share = (right - earlier[0]) / (scored - earlier[1])
        earlier[:] = right, scored
        logger.info(
            "after %5d records: %3.0f%% right  %s", records, 100 * share, "#" * round(40 * share)
        )

    records = (x | {"label": y} for x, y in ImageSegments())
    sources = [Paced(records, 20 if given.get("listen") else 800, _MILESTONES, milestone)]
    return run_engine(given | {"numeric": "histogram"}, started=runners.append, sources=sources)
