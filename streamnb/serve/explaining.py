"""The answer of /explain."""

from typing import Any

from ..records.fields import selection
from ..runtime.pipeline import Pipeline


def _unknown(record: dict[str, Any], used: dict[str, Any], pipeline: Pipeline) -> list[str]:
    """The fields that neither the model nor the settings know, such as a misspelt one."""
    settings = pipeline.settings
    named = [*settings.special_fields, *settings.key_fields, *settings.pass_]
    is_feature = selection(settings.select, settings.ignore, named)
    strays = [name for name in record if name not in used and is_feature(name)]
    kinds = pipeline.model.kinds() if strays else {}
    return [name for name in strays if name not in kinds]


def explained(prediction: dict[str, Any], record: Any, pipeline: Pipeline) -> dict[str, Any]:
    """The evidence is for the most probable class. `predicted` is the one that /predict gives,
    and so is `decision` in a run without --decide."""
    why, predicted = prediction.pop("explanation"), prediction["prediction"]
    decision = prediction["decision"] if pipeline.settings.decide else predicted
    unknown = _unknown(record, why["features"], pipeline)
    return {**prediction, **why, "predicted": predicted, "decision": decision, "unknown": unknown}
