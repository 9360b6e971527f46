"""What an executor does with one partition: it learns it into a model of its own."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamnb.errors import EventError, field_of
from streamnb.model.handle import Handle
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.records.fields import text_field
from streamnb.state.packing import pack

RESULT_SCHEMA = "result binary"


@dataclass(frozen=True)
class Task:
    """It gives one row, so a task that Spark repeats or abandons is never counted twice."""

    blank: NaiveBayes
    names: list[str]  # of the columns, in order
    label: str
    weight: str | None
    time: str | None
    streaming: bool  # as in the engine, labels are text and a bad row does not stop the rest

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        model, counts = self.blank.clone(), Counter[str]()
        fault: tuple[str, Any] | None = None
        for batch in batches:
            table = pa.Table.from_batches([batch]).rename_columns(self.names)
            labelled = table.filter(self._has_label(table[self.label]))
            counts.update(records=len(table), skipped=len(table) - len(labelled))
            for error in self._learn(model, labelled):
                counts["rejected"] += 1
                fault = fault or (str(error), field_of(error))
            if fault and not self.streaming:
                break
        counts["learned"] = Handle(model).events
        result = {"model": Handle(model).export(), "counts": dict(counts), "fault": fault}
        yield pa.record_batch({"result": pa.array([pack(result)], pa.binary())})

    def _has_label(self, labels: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_string(labels.type) or pa.types.is_large_string(labels.type):
            return pc.not_equal(labels, "")  # a null here drops the row too
        return pc.invert(pc.is_null(labels, nan_is_null=True))

    def _spelled(self, label: Any) -> Any:
        return text_field(self.label, label) if self.streaming else label

    def _learn(self, model: NaiveBayes, table: pa.Table) -> Iterator[EventError]:
        """Gives the error of each row that is refused."""
        weights = table[self.weight].cast(pa.float64()).fill_null(1.0) if self.weight else None
        times = table[self.time] if self.time else None
        labels = table[self.label].to_pylist()
        features = table.drop_columns([n for n in (self.label, self.weight, self.time) if n])
        try:
            spellings = {label: self._spelled(label) for label in set(labels)}
            model.learn_many(features, [spellings[label] for label in labels], weights, times)
        except EventError:  # nothing was learned, so find the bad rows one at a time
            for row, x in enumerate(features.to_pylist()):
                w = 1.0 if weights is None else weights[row].as_py()
                t = None if times is None else times[row].as_py()
                try:
                    model.learn_one(x, self._spelled(labels[row]), w, t)
                except EventError as error:
                    yield error
