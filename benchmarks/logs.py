"""Log loss on logs whose labels come at their own pace, beside refitted LightGBM."""

import time

import polars as pl
from support import logs
from support.entities import raw, scored

from .peers import refitted

MODELS = {"auto": {"model": "auto"}, "trees": {"model": "blend", "trees": True}}


def timed(work, *arguments, **settings):
    began = time.process_time()
    return work(*arguments, **settings), time.process_time() - began


def rows(name):
    log, entities = raw(name), logs.ENTITIES[name]
    due, labels = logs.due(name, log), log["label"]
    found = {"LightGBM": timed(refitted.scores, pl.from_pandas(log), entities, pl.Series(due))}
    runs = {way: (log, settings) for way, settings in MODELS.items()}
    if name == "hotel":
        runs["auto, --label-due"] = log.assign(due=due), MODELS["auto"] | {"label_due": "due"}
    for way, (events, settings) in runs.items():
        out, seconds = timed(scored, events, label_time="label_time", entity=entities, **settings)
        found[way] = out["score"], seconds
    for way, (scores, seconds) in found.items():
        yield {
            "log": name,
            "model": way,
            "log loss": f"{logs.log_loss(labels, scores):.4f}",
            "gain": f"{logs.gain(name, scores):.0%}",
            "mean score over rate": logs.over_rate(labels, scores),
            "µs a record": seconds * 1e6 / len(log),
        }


def tables():
    yield [row for name in logs.ENTITIES for row in rows(name)]
