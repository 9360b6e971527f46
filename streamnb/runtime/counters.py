"""Counts for a monitoring system, which reads any step back as a restart and then a burst."""

from collections import Counter
from collections.abc import Mapping

from .pipeline import Pipeline

Groups = Mapping[str, Mapping[str, int]]


class Counters:
    """Where there is a state they show what it holds, which no crash takes back.

    They are stored apart from what they count, so that a rollback can carry them over.
    """

    def __init__(self, pipeline: Pipeline, stored: Groups | None) -> None:
        self._pipeline = pipeline
        self._at_start = self._live()
        self._before = self._committed = stored or self._at_start

    def _live(self) -> dict[str, Counter[str]]:
        pipeline = self._pipeline
        overflows = Counter({str(name): n for name, n in pipeline.model.overflows().items()})
        return {
            "events": pipeline.totals,
            "overflows": overflows,
            "alerts": pipeline.watch.fired.copy(),
        }

    def export(self) -> Groups:
        return {
            group: dict(Counter(self._before[group]) + (counts - self._at_start[group]))
            for group, counts in self._live().items()
        }

    def committed(self, exported: Groups) -> None:
        self._committed = exported

    def safe(self) -> dict[str, Counter[str]]:
        settings = self._pipeline.settings
        stored = self._pipeline.learning and (settings.state or settings.publish)
        groups = self._committed if stored else self.export()
        return {group: Counter(counts) for group, counts in groups.items()}
