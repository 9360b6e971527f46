"""`streamnb erase`: removes a key, an entity or an id from a learner."""

import glob
import os
from typing import Any

from ..config.settings import KEY, Settings
from ..engine.timeline import Timeline
from ..errors import EventError, SettingError, shown
from ..model import keyed
from ..model.keyed import erasure as models
from ..records.fields import text_field
from ..state.erasure import Erasure
from .checkpoint import Checkpoints
from .pipeline import Pipeline
from .registry import scheme


def subject(settings: Settings, field: str, value: Any) -> str:
    """The value, spelled as the state has it. Raises SettingError if it could not be there."""
    fields = list(dict.fromkeys(filter(None, [*settings.key_fields, settings.id])))
    if field not in fields:
        choice = f"expected one of {shown(fields)}" if fields else "this state has none"
        raise SettingError(f"{shown(field)} is not a field of --per, --entity or --id: {choice}")
    try:
        text = text_field(field, value)
    except EventError as error:
        raise SettingError(str(error)) from None
    if text is None or text != text.encode(errors="replace").decode():
        raise SettingError(f"expected a value of {shown(field)} to erase, not {shown(value)}")
    return text


def _carry_out(pipeline: Pipeline, erasure: Erasure) -> None:
    """Hold the lock. It drops the stores' old pages, and leaves the file to be scrubbed."""
    members, settings, labels = pipeline.lineup.members, pipeline.settings, pipeline.labels
    assert labels
    is_key = erasure.name == settings.per
    erasure.suspects = {erasure.value}.union(*(keyed.vocabulary(m.model) for m in members))
    labels.erase(
        erasure, pipeline.model.can_unlearn and not is_key
    )  # a key's counts go all at once
    pipeline.features.erase(erasure)
    if pipeline.review:
        pipeline.review.erase()
    for member in reversed(members):  # the champion's counts are the ones to report
        models.erase(member.model, member.keys, is_key, erasure)
        erasure.held |= keyed.vocabulary(member.model)
    erasure.held |= {*settings.key_fields, *settings.special_fields, settings.positive or ""}
    stages, monitors = (
        (labels, pipeline.features, pipeline.models),
        (pipeline.metrics, pipeline.watch),
    )
    texts = {text for part in (*stages, *monitors) for text in part.texts()}
    erasure.gone = texts & erasure.suspects - erasure.held
    for member in members:
        if member.keys:
            models.rewrite_keys(member.model, member.keys, is_key, erasure)
    for stage in stages:
        stage.forget(erasure)
    for monitor in monitors:
        monitor.erase(erasure.gone, erasure.held)
    pipeline.counts.others["erased"] += erasure.removed["events"]
    pipeline.rejections.clear()  # their reasons quote values
    pipeline.reassemble()


def erase(
    checkpoints: Checkpoints, pipeline: Pipeline, timeline: Timeline | None, field: str, value: str
) -> dict[str, Any]:
    """On the learner's thread. Gives what was removed, and a sentence for all that remains."""
    settings = pipeline.settings
    with pipeline.lock:
        _carry_out(
            pipeline, erasure := Erasure(field, value if field == KEY else pipeline.spelled(value))
        )
    scrubbed, remains = checkpoints.scrub(timeline), erasure.remains
    if settings.state:
        remains += [f"The copy {copy} is unchanged." for copy in _copies(settings.state)]
    if not scrubbed:
        remains.append(
            f"Another process is reading {settings.state}, so the old bytes are still in that "
            "file or its log: erase again once it has finished."
        )
    if any(name.startswith("unused:") and at for name, at in checkpoints.positions.items()):
        remains.append("Records that were read from a connector and not used yet are still stored.")
    if settings.publish and scheme(settings.publish) != "file":
        remains.append("The model topic keeps earlier snapshots until the broker compacts it.")
    elif checkpoints.has_published and not settings.publish:
        remains.append("What was published is unchanged until a run with --publish replaces it.")
    remains.append("Sources, predictions, dead letters, alerts and logs are unchanged.")
    return {"removed": dict(erasure.removed), "remains": list(dict.fromkeys(remains))}


def _copies(state: str) -> list[str]:
    """Those of --keep and of a rollback are named after the state."""
    path = os.path.realpath(state)
    return sorted(set(glob.glob(f"{glob.escape(path)}.*")) - {f"{path}.lock"})
