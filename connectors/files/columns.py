"""Predictions and flat records as the columns of a table."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

from streamnb.engine.protocols import Prediction

Columns = dict[str, list[Any]]

_OWN = set(Prediction.__struct_fields__) - {"passed", "has_score"}


def of_records(records: Sequence[Mapping[str, Any]], names: Iterable[str]) -> Columns:
    """Those named come first, and then any other that a record has."""
    names = dict.fromkeys(chain(names, *dict.fromkeys(map(tuple, records))))
    return {name: [record.get(name) for record in records] for name in names}


def of_predictions(predictions: Sequence[Prediction], names: Iterable[str]) -> Columns:
    own = {name: list(map(attrgetter(name), predictions)) for name in names if name in _OWN}
    return own | of_records([prediction.passed or {} for prediction in predictions], ())
