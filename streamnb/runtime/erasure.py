"""`streamnb erase`: removes a key, an entity or an id from a learner."""

import glob
import os
from collections import Counter
from functools import partial
from typing import Any

from ..config.settings import Settings
from ..engine import _rule
from ..errors import EventError, SettingError, shown
from ..model import keyed
from ..model.handle import Handle
from ..records.fields import text_field
from ..state.packing import pack, unpack
from . import per_key, traces
from .checkpoint import Checkpoints
from .per_key import IsolatedKeys, SharedKeys
from .pipeline import Pipeline
from .registry import scheme
from .timeline import Timeline

REMOVED = ("keys", "events", "entities", "waiting", "ids")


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


class Erasure:
    """Hold the pipeline's lock. The file is left to be scrubbed."""

    def __init__(self, pipeline: Pipeline, field: str, value: str) -> None:
        self._pipeline, self._field, self._value = pipeline, field, value
        self._is_key = field == pipeline.settings.per
        self.removed: Counter[str] = Counter(dict.fromkeys(REMOVED, 0))
        self.remains: list[str] = []  # sentences

    def carry_out(self) -> None:
        pipeline = self._pipeline
        known, classes = keyed.vocabulary(pipeline.model), self._own_classes()
        sieve = self._drop_records()
        if self._is_key:
            known |= self._drop_key()
        self._drop_history()
        self._drop_from_models()
        held, settings = keyed.vocabulary(pipeline.model), pipeline.settings
        held |= {*settings.key_fields, *settings.special_fields, settings.positive or ""}
        gone = self._rewrite_keys(traces.among(pipeline.export(), known | {self._value}) - held)
        if (
            self._is_key
            and pipeline.history
            and len(labels := pipeline.history.export()["classes"]) > 2
        ):
            self.remains += [
                f"History's features that are named after the class {shown(label)} keep that name."
                for label, *_ in labels[1:]
                if label in classes and label not in pipeline.model.classes
            ]
        needed = held | sieve.kept_names | (sieve.kept_classes - gone)
        unused = (gone | sieve.dropped_names) - needed
        pipeline.counts.others["erased"] += self.removed["events"]
        pipeline.reassemble(traces.without(pipeline.export(), gone, unused, held))
        pipeline.rejections.clear()  # their reasons quote values

    def _own_classes(self) -> list[str]:
        keys = self._pipeline.keys
        facts = (
            self._is_key and keys and per_key.describe(keys, self._pipeline.model, self._value, 0)
        )
        return facts["labels"] if facts else []

    def _drop_records(self) -> _rule.Sieve:
        pipeline, field = self._pipeline, self._field
        fields = pipeline.settings.key_fields
        assert pipeline.join
        sieve = _rule.Sieve(
            pipeline.join,
            self._value.encode(),
            fields.index(field) if field in fields else -1,
            field == pipeline.settings.id,
            pipeline.model.can_unlearn and not self._is_key,  # a key's counts go all at once
        )
        sieve.run()
        found = sieve.found
        self.removed.update(events=found["unlearned"], ids=found["learned"])
        self.removed["waiting"] = found["features"] + found["labels"] + found["held"]
        if not self._is_key and (field != pipeline.settings.id or not found.total()):
            self.remains.append(
                "The model keeps what it learned from any records that are no longer stored."
            )
        elif not self._is_key and found["learned"] > found["unlearned"]:
            self.remains.append(
                "The model keeps what it learned from the record: only --relabel stores that."
            )
        if (
            not self._is_key
            and pipeline.settings.id not in (None, field)
            and not pipeline.settings.relabel
        ):
            self.remains.append("The ids of its learned records stay until their wait ends.")
        return sieve

    def _drop_key(self) -> set[str]:
        """Gives the texts that an isolated key held."""
        keys, model, name = self._pipeline.keys, self._pipeline.model, self._value
        report = keys and keys.report(name)
        if not (keys and report):
            return set()
        texts = (
            keyed.vocabulary(keys.model_of(name).handle) if isinstance(keys, IsolatedKeys) else None
        )
        if isinstance(keys, SharedKeys):
            keyed.subtract(model, keys.part(name))
            if "histogram" in model.learned().values():
                self.remains.append(
                    "The shared model's learned bins keep their edges and their samples of "
                    "numbers, and its counts there are taken out only roughly."
                )
        keys.forget(name)
        self.removed.update(keys=1, events=report["events_learned"])
        return texts or set()

    def _drop_history(self) -> None:
        history, settings, value = (
            self._pipeline.history,
            self._pipeline.settings,
            self._value.encode(),
        )
        if history is None:
            return
        entities = [settings.fields_of(entity) for entity in settings.entity]

        def change(key: bytes, time: float, row: bytes) -> tuple[float, bytes] | None:
            fields = entities[key[0]]
            values = zip(fields, key[1:].split(b"\0", len(fields) - 1), strict=True)
            return None if (self._field, value) in values else (time, row)

        size = history.store.size
        history.store.rewrite(change)
        self.removed["entities"] = size - history.store.size
        for entity, fields in zip(settings.entity, entities, strict=True):
            if self._field not in fields:
                self.remains.append(f"Each {entity} that its records named keeps its history.")

    def _drop_from_models(self) -> None:
        """The field may have been declared a feature, and trees keep whole rows."""
        pipeline = self._pipeline
        row = self._drop_from(pipeline.model)
        if row is not None and isinstance(pipeline.keys, SharedKeys):
            pipeline.keys.rewrite(
                partial(pipeline.keys.without_value, keyed.code(self._field), row)
            )
        if keyed.keeps_rows(pipeline.model) and not (self._is_key and pipeline.settings.isolate):
            self.remains.append("The trees keep their splits until they are next grown.")

    def _drop_from(self, model: Handle) -> int | None:
        if keyed.keeps_rows(model):
            model.forget_rows()
        return keyed.drop_value(model, self._field, self._value)

    def _rewrite_keys(self, texts: set[str]) -> set[str]:
        """Gives those of the texts that no isolated key holds."""
        keys, model, left = (
            self._pipeline.keys,
            self._pipeline.model,
            {text.encode() for text in texts},
        )
        revised = not self._is_key and (self._field in model.kinds() or keyed.keeps_rows(model))

        def change(packed: bytes) -> bytes:
            if revised:
                self._drop_from(own := Handle.revive(unpack(packed)))
                packed = pack(own.export())
            left.difference_update([text for text in left if text in packed])
            return packed

        if isinstance(keys, IsolatedKeys):
            keys.rewrite(change)
        elif keys:
            keys.store.rewrite(lambda _, time, value: (time, value))
        return {text.decode() for text in left}


def erase(
    checkpoints: Checkpoints, pipeline: Pipeline, timeline: Timeline | None, field: str, value: str
) -> dict[str, Any]:
    """On the learner's thread. Gives what was removed, and a sentence for all that remains."""
    settings = pipeline.settings
    with pipeline.lock:
        erasure = Erasure(pipeline, field, value)
        erasure.carry_out()
    scrubbed, remains = checkpoints.scrub(timeline), erasure.remains
    if settings.state:
        remains += [f"The copy {copy} is unchanged." for copy in _copies(settings.state)]
    if not scrubbed:
        remains.append(
            f"Another process is reading {settings.state}, so the old bytes are still in that "
            "file or its log: erase again once it has finished."
        )
    if checkpoints.timeline.get("buffers"):
        remains.append("Records that were read from a connector and not used yet are still stored.")
    if settings.publish and scheme(settings.publish) != "file":
        remains.append("The model topic keeps earlier snapshots until the broker compacts it.")
    elif checkpoints.has_published and not settings.publish:
        remains.append("What was published is unchanged until a run with --publish replaces it.")
    remains.append("Sources, predictions, dead letters, alerts and logs are unchanged.")
    return {"removed": dict(erasure.removed), "remains": remains}


def _copies(state: str) -> list[str]:
    """Those of --keep and of a rollback are named after the state."""
    path = os.path.realpath(state)
    return sorted(set(glob.glob(f"{glob.escape(path)}.*")) - {f"{path}.lock"})
