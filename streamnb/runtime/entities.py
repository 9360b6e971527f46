"""One entity's history, for people to read."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from ..config.parsing import spelled
from ..engine.wall import Wall
from ..errors import shown
from ..monitor.watch import stamp
from ..records.spelling import untyped
from ..state import storage
from ..state.stores import Stores
from . import resume, run_settings
from .pipeline import Pipeline


def recall(pipeline: Pipeline, entity: str, values: list[str]) -> Any:
    """Its statistics as of the clock, or None if it has none."""
    with pipeline.lock:
        number = pipeline.settings.entity_names.index(entity)
        return pipeline.features.operators["history"].recall(number, values, pipeline.clock.now)


def _described(pipeline: Pipeline, entity: str, values: list[str]) -> dict[str, Any]:
    found = recall(pipeline, entity, values) or recall(
        pipeline, entity, [untyped(pipeline.spelled(v)) for v in values]
    )
    named: dict[str, Any] = {"entity": entity, "values": values}
    if not found:
        return named | {"last_seen": None, "run": None, "memories": []}
    memories = [
        {
            "half_life": spelled(span),
            "records": found["records"][i],
            "labels": found["labels"][i],
            "classes": {label: counts[i] for label, counts in found["classes"].items()},
            "means": {name: means[i] for name, means in found["means"].items()},
        }
        for i, span in enumerate(pipeline.settings.memory)
    ]
    last, run = found["last"], found["run"]
    return named | {
        "last_seen": None if last is None else stamp(last),
        "run": run and run | {"began": stamp(run["began"])},
        "memories": memories,
    }


def histories(pipeline: Pipeline, fields: Mapping[str, str]) -> list[dict[str, Any]]:
    """That of each entity whose fields are all given, as of the clock."""
    known = pipeline.settings.entity_names
    if not known:
        raise ValueError("this model keeps no history: it was learned without --entity")
    for name in fields.keys() - pipeline.settings.key_fields:
        raise ValueError(f"{shown(name)} is not an entity's field: it has {', '.join(known)}")
    needed = {entity: pipeline.settings.fields_of(entity) for entity in known}
    wanted = {entity: names for entity, names in needed.items() if fields.keys() >= set(names)}
    if not wanted:
        choices = ", or for ".join(" and ".join(names) for names in needed.values())
        raise ValueError(f"expected FIELD=VALUE for {choices}")
    return [
        _described(pipeline, e, [fields[name] for name in names]) for e, names in wanted.items()
    ]


def stored_histories(path: str, fields: Mapping[str, str]) -> list[dict[str, Any]]:
    """The same from a state file, which a learner may be writing."""
    with storage.explained(path), closing(storage.reader(path)) as database:
        parts = storage.parts_in(database, path, False)
        run = parts.get("run", {})
        settings = run_settings.settings_for({"transform": None}, parts, path)
        pipeline = Pipeline(False, Wall(), {})
        model = resume.model_for({}, settings, parts, path)
        pipeline.assemble(model, settings, run, Stores(database, run.get("stores")))
        return histories(pipeline, fields)
