"""Everything that a run can be told.

This one declaration gives the flags, the keys of a settings file, Engine's keywords, what a state
remembers, and docs/reference/settings.md.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from itertools import permutations
from typing import Any, NamedTuple

from ..records.limits import MISSING
from . import parsing as p

KEY = "@key"  # as the id field: the Kafka record's key
_DAY = 86400.0

_LEARNING = frozenset({"run", "backtest"})
_RUNNING = frozenset({"run", "predict"})
_ALL = _LEARNING | _RUNNING
_RUN = frozenset({"run"})


class Flag(NamedTuple):
    value: str  # what stands for its value in help. "" for a switch; with "..." it may repeat
    help: str
    parse: Callable[[Any], Any] = p.one_text
    commands: frozenset[str] = _ALL
    # "stored": a state remembers it. "model": a parameter of the model. "wiring": it is about
    # sources, sinks or serving, and may differ between the runs of one Engine.
    scope: str = ""
    name: str = ""  # on the command line, if that is not its own


def _flag(default: Any, value: str, help: str, *more: Any, **named: Any) -> Any:
    metadata = {"flag": Flag(value, help, *more, **named)}
    if default == {}:
        return field(default_factory=dict, metadata=metadata, repr=False)
    return field(default=default, metadata=metadata)


def _stored(default: Any, value: str, help: str, *more: Any, **named: Any) -> Any:
    return _flag(default, value, help, *more, scope="stored", **named)


def _wiring(default: Any, value: str, help: str, *more: Any, **named: Any) -> Any:
    return _flag(default, value, help, *more, scope="wiring", **named)


def _parameter(value: str, help: str, parse: Callable[[Any], Any], **named: Any) -> Any:
    return _flag(None, value, help, parse, _LEARNING, "model", **named)


def _once(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


_switch = p.typed(bool)


# One setting to a line, as in a table.
# ruff: noqa: E501, RUF009
# fmt: off
@dataclass(frozen=True)
class Settings:
    # Sources and sinks.
    sources: tuple[str, ...] = _wiring((), "SOURCE...", "A path, -, or kafka://host:port/topic.", p.texts)
    labels: tuple[str, ...] = _wiring((), "SOURCE...", "A source of late labels, joined by --id.", p.texts, _LEARNING)
    output: str | None = _wiring(None, "SINK", "Where predictions go: a path, -, or a topic.")
    dead_letter: str | None = _wiring(None, "SINK", "Where bad records go, with the reason.")
    alerts: str | None = _wiring(None, "SINK", "Where alerts about the input go, beside the log.", commands=_RUNNING)
    examples: str | None = _wiring(None, "SINK", "Where each record goes with its features, once its label is settled.", commands=_LEARNING)
    until_end: bool = _wiring(False, "", "Stop at each topic's end as of start-up.", _switch)
    accept_reset: bool = _wiring(False, "", "Go on though a source was replaced or lost records.", _switch, _RUN)
    listen: str | None = _wiring(None, "HOST:PORT", "Serve predictions and the dashboard until stopped.", commands=_RUNNING | {"demo"})
    no_auth: bool = _wiring(False, "", "Serve beyond loopback without STREAMNB_TOKEN.", _switch, _RUNNING | {"demo"})
    threads: int | None = _wiring(None, "N", "How many cores a run may keep busy. [default: those that it is allowed]", p.within(int, 1))
    # State.
    state: str | None = _flag(None, "FILE", "Keep the model and positions here, and resume.", commands=_RUN)
    keep: int = _flag(0, "N", "Keep N hourly copies of the state.", p.within(int, 0), _RUN)
    publish: str | None = _flag(None, "SINK", "Publish snapshots for `streamnb predict`.", commands=_RUN)
    standby: bool = _flag(False, "", "With --publish, follow the learner that leads, and take over when it goes.", _switch, _RUN)
    exactly_once: bool = _flag(False, "", "Commit output to topics together with the published state.", _switch, _RUN)
    # The fields of a record.
    label: str = _stored("label", "FIELD", "The label's field. [default: label]")
    id: str | None = _stored(None, "FIELD", "The field that names a record, or @key for its Kafka key.")
    weight: str | None = _stored(None, "FIELD", "The field with each record's weight.", commands=_LEARNING)
    time: str | None = _stored(None, "FIELD", "The field with each record's event time.", commands=_LEARNING)
    time_format: str | None = _stored(None, "FORMAT", "How times are written, such as '%d/%m/%Y %H:%M', or the unit that they count, such as days.", p.time_format)
    select: tuple[str, ...] = _stored((), "FIELD...", "Use only these fields as features; * matches.", p.texts, _LEARNING)
    ignore: tuple[str, ...] = _stored((), "FIELD...", "Leave these fields out; * matches.", p.texts, _LEARNING)
    missing: tuple[str, ...] = _stored(MISSING, "TEXT...", "Text that means no value, in place of NA, ? and so on.", p.texts)
    transform: Callable[[Any], Any] | None = _flag(None, "MODULE:FUNCTION", "Maps each record first, or gives None to drop it.", p.function)
    # Late labels.
    label_delay: float | None = _stored(None, "DURATION", "Use a record's own label only so much later.", p.duration, _LEARNING)
    label_time: str | None = _stored(None, "FIELD", "The field with the time when the label became known.", commands=_LEARNING)
    label_due: str | None = _stored(None, "FIELD", "The field with the time by which the label is known, whatever it is.", commands=_LEARNING)
    label_wait: float = _stored(7 * _DAY, "DURATION", "How long an id is held. [default: 7d]", p.duration, _LEARNING)
    default_label: str | None = _stored(None, "LABEL", "Learn this when a record's wait ends.", commands=_LEARNING)
    withdraw_label: str | None = _stored(None, "LABEL", "This label ends a wait and teaches nothing.", commands=_LEARNING)
    relabel: bool = _stored(False, "", "Let a different label replace the first.", _switch, _LEARNING, name="--relabel/--no-relabel")
    skip_labels: tuple[tuple[float, float], ...] = _stored((), "FROM..UNTIL...", "Do not use the labels that became usable in this range.", p.periods, _LEARNING)
    # History.
    entity: tuple[str, ...] = _stored((), "FIELD...", "Remember each value of this field, of a pair a+b, or of two roles a,b.", p.texts, _LEARNING)
    memory: tuple[float, ...] = _stored((3600.0, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY), "DURATIONS", "The half-lives of history. [default: 1h,1d,7d,30d,365d]", p.memory, _LEARNING)
    # Context.
    table: tuple[tuple[str, str], ...] = _stored((), "FIELD=SOURCE...", "Give each record the columns of its key's latest row.", p.named_sources, _LEARNING)
    activity: tuple[tuple[str, str], ...] = _stored((), "NAME=SOURCE...", "Events that are counted for their entities, and never scored.", p.named_sources, _LEARNING)
    distinct: tuple[str, ...] = _stored((), "ENTITY:FIELD...", "Count the different values of a field that each entity has had.", p.texts, _LEARNING)
    # A model for each key.
    per: str | None = _stored(None, "FIELD", "Keep a model for each value of this field, beside the shared one.")
    isolate: bool = _stored(False, "", "With --per, keep no shared model.", _switch)
    # Predictions.
    positive: str | None = _stored(None, "LABEL", "The class that the score, the threshold and the curve areas are for.")
    threshold: float | None = _stored(None, "P", "Predict --positive once its probability reaches P.", p.within(float, 0, 1))
    flag_rate: float | None = _stored(None, "SHARE", "Move the threshold so that this share of records is --positive.", p.share)
    decide: tuple[tuple[str, float, bool], ...] = _stored((), "NAME=LEVEL...", "A decision, from a score such as 0.9, or for a share such as 0.5%.", p.levels)
    stake: str | None = _stored(None, "FIELD", "Decide by the score times this field.")
    no_outcome: tuple[str, ...] = _stored((), "NAME...", "A record with this decision never takes the default label.", p.texts, _LEARNING)
    explain: int = _flag(0, "N", "Add the top N reasons to each prediction.", p.within(int, 0))
    pass_: tuple[str, ...] = _flag((), "FIELD...", "Copy this field or feature to the prediction; * matches.", p.texts, name="--pass")
    # The model.
    model: Any = _flag(None, "nb|blend|auto", "The kind of model, or a River classifier as MODULE:NAME. [default: nb]", p.model, _LEARNING)
    features: Any = _parameter("NAME=KIND...", "A feature's kind, or its cut points.", p.features, name="--feature")
    numeric: Any = _parameter("KIND", "The kind of undeclared numbers.", p.one_text)
    alpha: Any = _parameter("A", "Additive smoothing. [default: 1]", p.typed(float))
    m: Any = _parameter("M", "An m-estimate in place of --alpha.", p.typed(float))
    var_prior: Any = _parameter("N", "Smoothing of variances. [default: 1]", p.typed(float))
    priors: Any = _parameter("PRIORS", "learned, uniform, or a=0.9,b=0.1.", p.priors)
    half_life: Any = _parameter("SPAN", "Forget: a number of events, or 90s, 1h, 7d.", p.half_life)
    dependence: Any = _parameter("KIND", "tan, aode, covariance, mixture, or CHILD=PARENT,...", p.dependence)
    calibrate: Any = _parameter("", "Learn a weight for each feature.", _switch)
    trees: Any = _parameter("", "Add boosted trees to a blend. They keep whole rows.", _switch)
    challenger: tuple[str, ...] = _flag((), "NAME.toml...", "A second model with these settings, which scores and learns but decides nothing.", p.texts, _LEARNING)
    # Files.
    format: str | None = _wiring(None, "jsonl|csv|parquet|arff", "Of standard input, and of files with no known extension.", p.choice("jsonl", "csv", "parquet", "arff"))
    encoding: str | None = _wiring(None, "NAME", "Of text files that are not UTF-8.", p.encoding)
    columns: tuple[str, ...] = _wiring((), "A,B,...", "The names of the columns of a CSV file that has no header.", p.listed)
    decimal: str | None = _wiring(None, "point|comma", "The mark in CSV numbers.", p.choice("point", "comma"))
    # Kafka.
    group: str | None = _wiring(None, "NAME", "The Kafka group that scorers share, or a learner reports to.")
    kafka_client: str | None = _wiring(None, "kafka-python|confluent", "[default: confluent, if it is installed]", p.choice("kafka-python", "confluent"))
    properties: Any = _wiring(None, "PROPERTY=VALUE...", "A Kafka property.", name="-X")
    # The properties by bootstrap servers, and under "" those for every cluster.
    kafka: dict[str, dict[str, Any]] = _wiring({}, "", "", p.kafka, frozenset())
    schema_registry: str | None = _wiring(None, "URL", "The Schema Registry, for Avro and Protobuf.")
    # The process.
    config: str | None = _flag(None, "FILE.toml", "Settings, under the names of these flags.")
    log_format: str | None = _flag(None, "text|json", "Of standard error.", p.choice("text", "json"))

    def remembered(self) -> dict[str, Any]:
        """A state keeps these, so that a resumed run or a scorer reads records the same way."""
        stored = {name: getattr(self, name) for name in named("stored")}
        for flag in ("table", "activity"):  # a source may hold a secret
            stored[flag] = tuple((name, "") for name, _ in stored[flag])
        return stored | {"transformed": self.transform is not None}

    @property
    def special_fields(self) -> list[str]:
        """The fields that are never features."""
        names = (self.label, self.id, self.weight, self.time, self.label_time, self.label_due)
        return [name for name in names if name]

    @property
    def entity_names(self) -> list[str]:
        """Those of --entity A,B are two."""
        return _once(name for given in self.entity for name in given.split(","))

    @property
    def roles(self) -> list[tuple[str, str]]:
        """Each pair of entities that hold the same kind of thing, both ways round."""
        pairs = (pair for given in self.entity for pair in permutations(given.split(","), 2))
        return list(dict.fromkeys(pairs))

    @property
    def counted(self) -> list[tuple[str, str]]:
        """The entity and the field of each --distinct."""
        return [(entity, name) for entity, _, name in (d.partition(":") for d in self.distinct)]

    @property
    def side_inputs(self) -> list[tuple[str, str, str]]:
        """The flag, the name and any source of each table and activity."""
        return [(flag, name, at) for flag in ("table", "activity") for name, at in getattr(self, flag)]

    @property
    def entity_fields(self) -> list[str]:
        """Those by whose values rows are stored."""
        entities = [*self.entity_names, *(entity for entity, _ in self.counted)]
        fields = [name for entity in entities for name in entity.split("+")]
        return _once([*fields, *(key for key, _ in self.table)])

    def fields_of(self, entity: str) -> list[str]:
        """Isolated keys share no entity, so there the key is the first."""
        names = entity.split("+")
        return [self.per, *names] if self.isolate and self.per and self.per not in names else names

    @property
    def key_fields(self) -> list[str]:
        """Those that name an entity or a key. They are stored with a waiting record."""
        return _once([*self.entity_fields, *filter(None, [self.per])])

    @property
    def spelled_fields(self) -> list[str]:
        """Those whose values are told apart as ids are."""
        return _once([*self.key_fields, *(name for _, name in self.counted)])

    @property
    def passed_fields(self) -> list[str]:
        return [n for n in self.pass_ if "*" not in n and not n == self.id == "id"]

    @property
    def named_fields(self) -> list[str]:
        """Those that the stages find by their place in this list."""
        return _once([*self.spelled_fields, *filter(None, [self.stake]), *self.passed_fields])


# fmt: on
FLAGS: dict[str, Flag] = {each.name: each.metadata["flag"] for each in fields(Settings)}


def named(scope: str) -> list[str]:
    return [name for name, flag in FLAGS.items() if flag.scope == scope]


def flag_of(name: str) -> str:
    return (FLAGS[name].name or "--" + name.replace("_", "-")).partition("/")[0]
