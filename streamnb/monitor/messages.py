"""What an alert says, in the field's own units."""

import math
import shlex
from collections import Counter
from datetime import UTC, datetime, timedelta

from ..errors import shown
from ._checks import Check, PresenceCheck, StuckCheck
from ._detector import DriftDetector
from ._distribution import LAYOUT, DistributionCheck, OutlierCheck
from .bins import Value, numbers_in, quantile

_TEXTS, _OTHERS, _BINS = LAYOUT
_SHAPES = ("other text", "other text in capitals", "other text without letters", "lists or objects")
_KINDS = {"needed": "missing", "carried": "labels", "silence": "labels"}
_KINDS |= {"stuck": "shift", "outliers": "shift"}
_SUBJECTS = {"rejections": "rejections", "quality": "log loss", "predictions": "predictions"}
_EPOCH = datetime.fromtimestamp(0, UTC)
_NAMED = 8


def stamp(seconds: float) -> str | None:
    """As --to and --skip-labels take a time."""
    try:
        return (_EPOCH + timedelta(seconds=math.floor(seconds))).isoformat().replace("+00:00", "Z")
    except (OverflowError, ValueError):
        return None


def figure(number: float, digits: int = 3) -> str:
    if abs(number) < 1e-300:
        return "0"
    if not 1e-4 <= abs(number) < 1e15:
        return f"{number:.{digits}g}"
    text = f"{number:,.{max(0, digits - 1 - math.floor(math.log10(abs(number))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%") if share < 0.1 else f"{share:.0%}"


def _spelled(value: Value) -> str:
    if isinstance(value, float):
        return figure(value, 6)
    return "a list or object" if value is None else shown(value.decode(errors="ignore"))


def bin_names(values: DistributionCheck) -> dict[int, str]:
    """By each bin's place among the shares."""
    edges = values.edges
    distinct = len({figure(edge, 12) for edge in edges})
    digits = next((n for n in range(3, 12) if len({figure(e, n) for e in edges}) == distinct), 12)
    ends = [figure(edge, digits) for edge in edges]
    names = {0: f"below {ends[0]}" if ends else "numbers"}
    for place, (low, high) in enumerate(zip(ends, [*ends[1:], None], strict=False), 1):
        names[place] = (
            f"above {low}" if high is None else low if low == high else f"{low} to {high}"
        )
    names |= {place: _spelled(text) for place, text in enumerate(values.texts, _TEXTS)}
    return names | dict(enumerate(_SHAPES, _OTHERS))


def _moved(values: DistributionCheck, of_scores: bool = False) -> str:
    now, usual = numbers_in(values.latest), numbers_in(values.sample)
    if values.is_stuck and values.latest and not of_scores:
        moved = usual and quantile(usual, 0.5) != values.latest[-1]
        was = f"; the median was {figure(quantile(usual, 0.5))}" if moved else ""
        return f"stuck at {_spelled(values.latest[-1])} for {values.run:,} records{was}"
    if 2 * len(now) > len(values.latest) and usual:
        median, before = figure(quantile(now, 0.5)), figure(quantile(usual, 0.5))
        inside = quantile(usual, 0.3) <= quantile(now, 0.5) <= quantile(usual, 0.7)
        if median != before and not inside:
            return f"median {median}, was {before}"
    shares = values.shares()
    gains = [share - mean for share, _, mean in shares]
    place = max(range(_BINS), key=lambda i: max(gains[i], -0.9 * gains[i]))  # a rise wins a tie
    name, (share, _, mean) = bin_names(values)[place], shares[place]
    strangers = Counter(v for v in values.latest if isinstance(v, bytes) and v not in values.texts)
    if place >= _OTHERS and strangers:
        name += f", such as {_spelled(strangers.most_common(1)[0][0])},"
    name = f"a score roughly {name}" if of_scores else name
    return f"{name} in {_percent(share)} of records, was {_percent(mean)}"


def _loss(detector: DriftDetector) -> str:
    now, _, usual = detector.loss.losses()
    return f"{figure(now)}, was {figure(usual)}"


def _stuck(check: StuckCheck, is_time: bool) -> str:
    value: Value | str = check.value
    if isinstance(value, float):  # in quotes, as erasing finds it by them
        value = (stamp(value) if is_time else None) or f"{value:.15g}"
    text = shown(value.decode(errors="ignore") if isinstance(value, bytes) else value)
    share, _, usual = check.shares()[0]
    if share == 1:
        return f"stuck at {text} for {check.run:,} records"
    such = f", such as {text}," if value else ""
    return f"the value{such} repeats in {_percent(share)} of records, was {_percent(usual)}"


def _affected(check: OutlierCheck) -> str:
    since, until = stamp(check.since), stamp(check.until)
    span = f", in records from about {since} to {until}" if since and until else ""
    return (
        f"the model is still affected. Its Gaussian never forgets, and has learned at least "
        f"{check.count:,} outliers{span}. Repair it with `streamnb rollback` and --skip-labels, "
        f"or start a new state with --feature {shlex.quote(f'{check.field}=histogram')}"
    )


def along_with(fields: list[str | None]) -> str:
    more = f" and {len(fields) - _NAMED:,} more" if len(fields) > _NAMED else ""
    return f". Also changed: {', '.join(map(shown, fields[:_NAMED]))}{more}" if fields else ""


def kind_of(check: Check) -> str:
    """That of the alert which it would raise."""
    if isinstance(check, PresenceCheck) and not check.is_usual():
        return "new_field"
    return _KINDS.get(check.kind, check.kind)


def fired(check: Check, detector: DriftDetector) -> tuple[str, str | None, str]:
    """The kind, the field and the message of the alert that this check has just raised."""
    kind, field = kind_of(check), check.field
    share, _, usual = check.shares()[0]
    match check.kind:
        case _ if isinstance(check, StuckCheck):
            text = _stuck(check, check is detector.repeats[-1])
        case _ if isinstance(check, OutlierCheck):
            text = _affected(check)
        case _ if kind == "new_field":
            text = f"new, in {_percent(share)} of records, was {_percent(usual)}"
        case "missing" | "needed" | "carried":
            text = f"missing from {_percent(1 - share)} of records, was {_percent(1 - usual)}"
        case "silence":
            silence = detector.silence
            text = f"none for {silence.records:,} records, was at most {silence.longest:,.0f}"
        case "rejections":
            field, (_, example) = max(detector.reasons.items(), key=lambda item: item[1][0])
            text = f"{_percent(share)} of records, was {_percent(usual)}. For example: {example}"
        case "quality":
            text = _loss(detector)
        case _:
            assert isinstance(check, DistributionCheck)
            text = _moved(check, kind == "predictions" and bool(check.edges))
            if kind == "labels" and detector.loss.ready and detector.loss.losses()[0]:
                text += f"; log loss {_loss(detector)}"
    return kind, field or (None if kind in _SUBJECTS else field), f"{_subject(kind, field)}: {text}"


def _subject(kind: str, field: str | None) -> str:
    name = _SUBJECTS.get(kind) or field or ""
    return name if name.isprintable() and name else shown(name)


def ended(kind: str, field: str | None, accepted: bool) -> str:
    if accepted:
        return f"{_subject(kind, field)}: the change has lasted, and is now taken as usual"
    return f"{_subject(kind, field)}: {'gone' if kind == 'new_field' else 'as usual'} again"
