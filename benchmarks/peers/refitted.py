"""History built in Polars, and LightGBM refitted twelve times on the labels that are due."""

import lightgbm
import numpy as np
import polars as pl

DAYS = (1, 7, 30, 365)
REFITS = 12


def running(log, entity, at, values):
    """Each entity's totals so far, after each time `at`."""
    totals = log.drop_nulls(entity).group_by(entity, at=at).agg(values).sort("at")
    return totals.with_columns(pl.exclude(entity, "at").cum_sum().over(entity))


def before(log, totals, entity, days=0):
    """Those totals just before so many days ahead of each record."""
    asked = log.select(entity, at=pl.col("time") - pl.duration(days=days, time_unit="ms"))
    found = asked.join_asof(
        totals, on="at", by=entity, allow_exact_matches=False, check_sortedness=False
    )
    return found.drop(entity, "at").fill_null(0)


def history(log, entity, numbers):
    records = running(log, entity, "time", [pl.len().cast(pl.Float64), pl.col(numbers).sum()])
    labels = running(log, entity, "label_time", [pl.len().cast(pl.Float64), pl.sum("label")])
    seen, known = before(log, records, entity), before(log, labels, entity)
    yield log.select(pl.col("time").diff().over(entity).dt.total_seconds()).to_series()
    for name in numbers:
        yield log[name] / (seen[name] / seen["len"])
    for days in DAYS:
        recent = known - before(log, labels, entity, days)
        yield seen["len"] - before(log, records, entity, days)["len"]
        yield recent["len"]
        yield recent["label"] / recent["len"]


def scores(log, entities, due):
    """A score for each record, by a model that has only the labels that were due by then."""
    log = log.with_columns(pl.col("time", "label_time").dt.cast_time_unit("ms"))
    own = log.drop("id", "time", "label", "label_time", *entities)
    numbers = [name for name, kind in own.schema.items() if kind.is_numeric()]
    texts = [name for name in own.columns if name not in numbers]
    columns = [own[name].rank("dense") for name in texts] + [own[name] for name in numbers]
    columns += [log["time"].dt.hour(), log["time"].dt.weekday()]
    columns += [column for entity in entities for column in history(log, entity, numbers[:4])]
    x = np.column_stack([column.cast(pl.Float32).to_numpy() for column in columns])
    y, found = log["label"].to_numpy(), np.zeros(len(log))
    settings = {"objective": "binary", "learning_rate": 0.05, "min_data_in_leaf": 100}
    settings |= {"lambda_l2": 10, "num_threads": 1, "verbose": -1}
    for rows in np.array_split(np.arange(len(log)), REFITS + 1)[1:]:
        known = (due < log["time"][int(rows[0])]).to_numpy()
        if len(np.unique(y[known])) > 1:
            data = lightgbm.Dataset(x[known], y[known], categorical_feature=[*range(len(texts))])
            found[rows] = lightgbm.train(settings, data, 150).predict(x[rows], num_threads=1)
    return found
