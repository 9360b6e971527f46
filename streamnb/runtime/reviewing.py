"""An analyst's marks. Each is an ordinary label, which can be taken back."""

from typing import Any

from ..decision.review import Entry, ReviewList
from ..errors import EventError, SettingError, shown
from ..labels._join import LabelJoin
from ..monitor.watch import stamp
from .pipeline import Pipeline


def listed(pipeline: Pipeline, limit: int) -> dict[str, Any]:
    with pipeline.lock:
        entries = pipeline.review.listed() if pipeline.review else []
    return {
        "waiting": len(entries),
        "records": [e | {"time": stamp(e["time"])} for e in entries[:limit]],
    }


def _found(
    pipeline: Pipeline, id_: str, key: str | None, marked: bool
) -> tuple[LabelJoin, ReviewList, bytes, Entry]:
    found = pipeline.review and pipeline.review.find(id_, key, marked)
    if not (found and pipeline.labels and pipeline.review):
        fault = "has no mark that can be undone" if marked else "is not waiting for review"
        raise SettingError(f"the id {shown(id_)} {fault}")
    pipeline.changed = True
    return pipeline.labels, pipeline.review, *found


def mark(pipeline: Pipeline, id_: str, key: str | None, label: str) -> dict[str, Any]:
    """On the learner's thread, as is `undo`. `key` is the value of --per, or None."""
    with pipeline.lock:
        labels, review, found, _ = _found(pipeline, id_, key, False)
        try:
            review.mark(found, labels.mark(found, label, pipeline.now))
        except EventError as error:
            raise SettingError(str(error)) from None
    return {"id": id_, "label": label}


def undo(pipeline: Pipeline, id_: str, key: str | None) -> dict[str, Any]:
    with pipeline.lock:
        labels, review, found, entry = _found(pipeline, id_, key, True)
        try:
            labels.unmark(found, entry["before"], pipeline.now)
        except EventError as error:
            raise SettingError(str(error)) from None
        review.unmark(found)
    return {"id": id_, "label": None}
