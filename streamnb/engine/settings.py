"""Everything that a run can be told. docs/cli.md describes each setting."""

from dataclasses import dataclass, field
from typing import Any

MISSING = ("NA", "N/A", "n/a", "#N/A", "?", "null", "NULL", "NaN", "nan", "\\N")
KEY = "@key"  # as the id field: the Kafka record's key

# A state file keeps these, so that a resumed run or a scorer reads records the same way.
REMEMBERED = (
    "label",
    "id",
    "weight",
    "time",
    "select",
    "ignore",
    "missing",
    "label_wait",
    "default_label",
    "relabel",
    "positive",
    "threshold",
)


@dataclass(frozen=True)
class Settings:
    # The fields of a record.
    label: str = "label"
    id: str | None = None
    weight: str | None = None
    time: str | None = None
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = MISSING
    # Late labels.
    label_wait: float = 7 * 86400.0  # seconds
    default_label: str | None = None
    relabel: bool = False
    # Predictions.
    positive: str | None = None
    threshold: float | None = None
    explain: int = 0
    # Sources and sinks.
    until_end: bool = False
    accept_reset: bool = False
    format: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    group: str | None = None
    kafka_client: str | None = None
    schema_registry: str | None = None
    # Kafka properties by bootstrap servers, and under "" those for every cluster.
    kafka: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    # State.
    state: str | None = None
    keep: int = 0
    publish: str | None = None

    def remembered(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in REMEMBERED}

    @property
    def special_fields(self) -> list[str]:
        """The fields that are never features."""
        return [name for name in (self.label, self.id, self.weight, self.time) if name]
