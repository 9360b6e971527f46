"""Accuracy and µs an event of the strongest other models: refitted boosting, and MOA's ensemble."""

import json
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from support.data import TABULAR, stream

from .moa import jar
from .models import figures


def table(events):
    frame = pd.DataFrame(x for x, _ in events)
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def boosting(events):
    """It is refitted on all the past whenever that has grown by a quarter."""
    frame, labels = table(events), np.array([y for _, y in events])
    made, known, began = [], 50, time.process_time()
    while known < len(events):
        model = HistGradientBoostingClassifier(random_state=1).fit(frame[:known], labels[:known])
        coming = slice(known, known := known + known // 4)
        for y, p in zip(labels[coming], model.predict_proba(frame[coming]), strict=True):
            made.append((y, dict(zip(model.classes_, p, strict=False))))
    return made, time.process_time() - began


def patches(events):
    """MOA's StreamingRandomPatches, with its default of 100 trees."""
    frame = table(events).assign(label=pd.Categorical([y for _, y in events]))
    labels, header = frame["label"].cat.categories, ["@relation stream"]
    for place, (name, column) in enumerate(frame.items()):
        kind = "numeric"
        if column.dtype == "category":
            values = [f"v{code}" for code in range(len(column.cat.categories))]
            frame[name], kind = column.cat.rename_categories(values), f"{{{','.join(values)}}}"
        header.append(f"@attribute a{place} {kind}")
    arff = "\n".join([*header, "@data", frame.to_csv(header=False, index=False, na_rep="?")])
    source = Path(__file__).with_name("peers") / "MoaEnsemble.java"
    command = ["java", "-XX:+UseSerialGC", "-cp", jar(), source]
    *votes, seconds = map(
        json.loads, subprocess.check_output(command, input=arff, text=True).splitlines()
    )
    # Where a tree's votes underflow, MOA scales them to Infinity, and its zeros to NaN.
    votes = [np.nan_to_num(row, posinf=1e300) for row in votes]
    made = [
        (y, {label: vote / sum(row) for label, vote in zip(labels, row, strict=False)})
        for (_, y), row in zip(events, votes, strict=True)
        if sum(row) > 0
    ]
    return made, seconds


RIVALS = {"Refitted boosting": boosting, "MOA StreamingRandomPatches": patches}


def tables():
    scores, costs = [], []
    for name, rival in RIVALS.items():
        runs = {s: rival(stream(s)) for s in TABULAR}
        scores.append({"model": name} | figures({s: made for s, (made, _) in runs.items()}))
        row = {s: seconds * 1e6 / len(stream(s)) for s, (_, seconds) in runs.items()}
        costs.append({"model": name} | row | {"geometric mean": geometric_mean(row.values())})
    yield scores
    yield costs
