"""The commands and their flags. Heavy imports wait until a command runs."""

import logging
import sys
from typing import Annotated, Any, Literal

import typer

from ..engine.errors import RunError
from ..errors import StateError
from . import logs
from .configuration import gather

app = typer.Typer(
    help="Naive Bayes that learns from files and Kafka topics, and predicts while it does.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _flag(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def _switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text, show_default=False)


Text = str | None
Texts = list[str] | None
Number = float | None
Switch = bool | None
Sources = Annotated[
    Texts, typer.Argument(metavar="SOURCE...", help="A path, -, or kafka://host:port/topic.")
]
Output = Annotated[Text, _flag("SINK", "Where predictions go: a path, -, or a topic.")]
DeadLetters = Annotated[Text, _flag("SINK", "Where bad records go, with the reason.")]
Listen = Annotated[Text, _flag("HOST:PORT", "Serve predictions and the dashboard until stopped.")]
NoAuth = Annotated[Switch, _switch("--no-auth", "Serve beyond loopback without STREAMNB_TOKEN.")]
UntilEnd = Annotated[Switch, _switch("--until-end", "Stop at each topic's end as of start-up.")]
Label = Annotated[Text, _flag("FIELD", "The label's field. [default: label]")]
Id = Annotated[Text, _flag("FIELD", "The field that names a record, or @key for its Kafka key.")]
Missing = Annotated[Texts, _flag("TEXT", "Text that means no value, in place of NA, ? and so on.")]
Positive = Annotated[
    Text, _flag("LABEL", "The class that --threshold and the curve areas are for.")
]
Threshold = Annotated[Number, _flag("P", "Predict --positive once its probability reaches P.")]
Explain = Annotated[int | None, _flag("N", "Add the top N reasons to each prediction.")]
Format = Annotated[
    Literal["jsonl", "csv", "parquet"] | None,
    typer.Option(help="Of standard input, and of files with no known extension."),
]
Encoding = Annotated[Text, _flag("NAME", "Of text files that are not UTF-8.")]
Decimal = Annotated[Literal["point", "comma"] | None, typer.Option(help="The mark in CSV numbers.")]
Group = Annotated[
    Text, _flag("NAME", "The Kafka group that scorers share, or a learner reports to.")
]
KafkaClient = Annotated[
    Literal["kafka-python", "confluent"] | None,
    typer.Option(help="[default: confluent, if it is installed]"),
]
Properties = Annotated[Texts, _flag("PROPERTY=VALUE", "A Kafka property.", "-X")]
Registry = Annotated[Text, _flag("URL", "The Schema Registry, for Avro and Protobuf.")]
Config = Annotated[Text, _flag("FILE.toml", "Settings, under the names of these flags.")]
LogFormat = Annotated[Literal["text", "json"] | None, typer.Option(help="Of standard error.")]


@app.command()
def run(
    context: typer.Context,
    sources: Sources = None,
    labels: Annotated[Texts, _flag("SOURCE", "A source of late labels, joined by --id.")] = None,
    output: Output = None,
    dead_letter: DeadLetters = None,
    state: Annotated[Text, _flag("FILE", "Keep the model and positions here, and resume.")] = None,
    keep: Annotated[int | None, _flag("N", "Keep N hourly copies of the state.")] = None,
    publish: Annotated[Text, _flag("SINK", "Publish snapshots for `streamnb predict`.")] = None,
    listen: Listen = None,
    no_auth: NoAuth = None,
    until_end: UntilEnd = None,
    accept_reset: Annotated[
        Switch, _switch("--accept-reset", "Go on though a source was replaced or lost records.")
    ] = None,
    label: Label = None,
    id: Id = None,
    weight: Annotated[Text, _flag("FIELD", "The field with each record's weight.")] = None,
    time: Annotated[Text, _flag("FIELD", "The field with each record's event time.")] = None,
    select: Annotated[
        Texts, _flag("FIELD", "Use only these fields as features; * matches.")
    ] = None,
    ignore: Annotated[Texts, _flag("FIELD", "Leave these fields out; * matches.")] = None,
    missing: Missing = None,
    label_wait: Annotated[Text, _flag("DURATION", "How long an id is held. [default: 7d]")] = None,
    default_label: Annotated[Text, _flag("LABEL", "Learn this when a record's wait ends.")] = None,
    relabel: Annotated[
        Switch, _switch("--relabel/--no-relabel", "Let a different label replace the first.")
    ] = None,
    positive: Positive = None,
    threshold: Threshold = None,
    explain: Explain = None,
    model: Annotated[Literal["nb", "blend"] | None, typer.Option(help="[default: nb]")] = None,
    feature: Annotated[Texts, _flag("NAME=KIND", "A feature's kind, or its cut points.")] = None,
    numeric: Annotated[Text, _flag("KIND", "The kind of undeclared numbers.")] = None,
    alpha: Annotated[Number, _flag("A", "Additive smoothing. [default: 1]")] = None,
    m: Annotated[Number, _flag("M", "An m-estimate in place of --alpha.", "--m")] = None,
    var_prior: Annotated[Number, _flag("N", "Smoothing of variances. [default: 1]")] = None,
    priors: Annotated[Text, _flag("PRIORS", "learned, uniform, or a=0.9,b=0.1.")] = None,
    half_life: Annotated[Text, _flag("SPAN", "Forget: a number of events, or 90s, 1h, 7d.")] = None,
    dependence: Annotated[Text, _flag("KIND", "tan, aode, covariance, or CHILD=PARENT,...")] = None,
    calibrate: Annotated[Switch, _switch("--calibrate", "Learn a weight for each feature.")] = None,
    format: Format = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    group: Group = None,
    kafka_client: KafkaClient = None,
    properties: Properties = None,
    schema_registry: Registry = None,
    config: Config = None,
    log_format: LogFormat = None,
) -> None:
    """Score each record, then learn from it."""
    options = gather(context.params)
    from .learning import learn

    raise typer.Exit(learn(options))


@app.command()
def predict(
    context: typer.Context,
    snapshots: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model or state file, or a model topic.")
    ],
    sources: Sources = None,
    output: Output = None,
    dead_letter: DeadLetters = None,
    listen: Listen = None,
    no_auth: NoAuth = None,
    until_end: UntilEnd = None,
    label: Label = None,
    id: Id = None,
    missing: Missing = None,
    positive: Positive = None,
    threshold: Threshold = None,
    explain: Explain = None,
    format: Format = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    group: Group = None,
    kafka_client: KafkaClient = None,
    properties: Properties = None,
    schema_registry: Registry = None,
    config: Config = None,
    log_format: LogFormat = None,
) -> None:
    """Score records with a model that something else trains."""
    options = gather(context.params)
    from .scoring import score

    raise typer.Exit(score(snapshots, options))


@app.command()
def inspect(
    state: Annotated[str, typer.Argument(metavar="STATE", help="A model or state file.")],
    json: Annotated[bool, _switch("--json", "Print JSON in place of tables.")] = False,
) -> None:
    """Show what a model has learned and how well it has predicted."""
    from .inspection import show

    show(state, json)


@app.command()
def demo(listen: Listen = None, no_auth: NoAuth = None) -> None:
    """Watch it learn a data set that River bundles."""
    from .demo import play

    raise typer.Exit(play(listen, bool(no_auth)))


def main() -> None:
    logs.configure("text")
    try:
        app()
    except (RunError, StateError) as error:
        logging.getLogger("streamnb").error("%s", error)
        sys.exit(2)
    except Exception:
        logging.getLogger("streamnb").exception("stopped by an unexpected fault")
        sys.exit(1)
