"""Adds a model's predictions to a DataFrame."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, functions, types

from streamnb.errors import shown
from streamnb.model.classifier import Classifier
from streamnb.model.handle import Handle
from streamnb.records.spelling import as_text

from .columns import Leaf, leaves, numbered

_ADDED = ("prediction", "probabilities")
_LABEL_TYPES = {pa.bool_(): "boolean", pa.int64(): "bigint", pa.float64(): "double"}


def _label_array(labels: Sequence[Any]) -> pa.Array:
    """Labels keep their type if they share one that Spark has. Otherwise they are text."""
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    kinds = set(map(type, plain))
    if kinds in ({bool}, {float}) or (kinds == {int} and all(abs(n) < 2**63 for n in plain)):
        return pa.array(plain)
    texts = list(map(as_text, labels))
    if len(set(texts)) < len(texts):
        raise ValueError(f"the labels {shown(labels)} are not distinct as text")
    return pa.array(texts, pa.string())


def _features(dataframe: DataFrame, model: Classifier) -> dict[str, Leaf]:
    kinds = Handle(model).learned()
    has_bag = None in kinds  # any number may then be the count of a word
    chosen = {
        name: leaf
        for name, leaf in leaves(dataframe).items()
        if name in kinds or (has_bag and isinstance(leaf.type, types.NumericType))
    }
    if not chosen:
        raise ValueError(
            f"the columns {shown(dataframe.columns)} include none of the model's features, "
            f"{shown(list(kinds))}"
        )
    return chosen


def _scored(model: Classifier, table: pa.Table) -> pa.StructArray:
    labels, posteriors = Handle(model).posteriors(table)
    keys, (rows, classes) = _label_array(labels), posteriors.shape
    probabilities = pa.MapArray.from_arrays(
        pa.array(np.arange(rows + 1) * classes, pa.int32()),
        keys.take(np.tile(np.arange(classes), rows)),
        pa.array(posteriors.ravel()),
    )
    return pa.StructArray.from_arrays([keys.take(posteriors.argmax(axis=1)), probabilities], _ADDED)


def predict(dataframe: DataFrame, model: Classifier) -> DataFrame:
    """The DataFrame, which may be a stream, with the columns `prediction` and `probabilities`.

    The second maps each label to its posterior. The model is copied as it is now.
    """
    model = copy.deepcopy(model)
    if not model.classes:
        raise ValueError("the model has learned nothing: use the one that `learn` returns")
    for name in dataframe.columns:
        if name.lower() in _ADDED:
            raise ValueError(f"there is a column {shown(name)} already: rename it or drop it")
    chosen = _features(dataframe, model)
    names = list(chosen)

    def score(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        for batch in batches:
            yield _scored(model, pa.Table.from_struct_array(batch).rename_columns(names))

    label = _LABEL_TYPES.get(_label_array(model.classes).type, "string")
    schema = f"prediction {label}, probabilities map<{label}, double>"
    scorer = functions.arrow_udf(score, schema)  # type: ignore[attr-defined]  # not in its stubs
    scored = scorer(functions.struct(*numbered(chosen, Handle(model).declared())))
    # Spark calls the function once for both columns.
    return dataframe.withColumns({name: scored[name] for name in _ADDED})
