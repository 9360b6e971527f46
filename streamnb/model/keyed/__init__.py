"""What the engine needs of a model to keep one for each key."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...state.packing import pack, unpack
from .._protocol import Learner
from ..blend import Blend
from ..frames import Array
from ..handle import SCORING, Handle
from ..naive_bayes import NaiveBayes
from ..summary import summary_of
from . import _shared

_MEMBER_BYTES = 8192  # before it has any feature
_HEAD_BYTES = 1 << 19  # of the tables that a head has from the start, and does not export


def _members(model: Any) -> list[NaiveBayes]:
    return model._own if isinstance(model, Blend) else [model]


def _is_naive(model: Any) -> bool:
    return isinstance(model, NaiveBayes) and model._is_naive


def shared(handle: Handle) -> _shared.KeyPrior:
    """A key's counts are compared with those of a blend's first member."""
    model = handle.model
    return _shared.SharedModel(_members(model)[0], handle.learner(), _is_naive(model))


def subtract(handle: Handle, part: dict[str, Any]) -> list[str]:
    """Take one key's counts out of the shared model. Gives a sentence for all that stays."""
    first, *others = _members(handle.model)
    _shared.subtract(first, part)
    for member in others:
        _shared.keep_vocabulary(member, first)
    remains = []
    if "histogram" in handle.learned().values():
        remains.append(
            "The shared model's learned bins keep their edges and their samples of "
            "numbers, and its counts there are taken out only roughly."
        )
    if not _is_naive(handle.model):
        remains.append("The shared model keeps what it learned about features in combination.")
    if others:
        remains.append("The blend's later members keep their classes, and their sums of numbers.")
    return remains


def drop_value(handle: Handle, name: str, value: str) -> int | None:
    """Forget one value of a category. Gives the row that this frees in the first member."""
    rows = [_shared.drop_value(member, name, value) for member in _members(handle.model)]
    return rows[0] if rows else None


def keeps_rows(handle: Handle) -> bool:
    return handle.has_trees


def has_head(handle: Handle) -> bool:
    return any(member.head for member in _members(handle.model))


def code(name: str) -> int:
    """What stands for a feature in a key's counts."""
    return _shared.feature_code(name)


def vocabulary(handle: Handle) -> set[str]:
    """The labels, names, values and words that it holds."""
    texts = {*handle.classes}
    for member in _members(handle.model):
        for name, feature in member._describe()["features"].items():
            texts.update([name, *feature.get("keys", ())])
    return {text for text in texts if isinstance(text, str)}


class IsolatedModel:
    """One isolated key's model. It scores by the template's parameters, as they are now."""

    def __init__(self, template: Handle, blank: dict[str, Any], packed: bytes | None) -> None:
        self.handle = Handle.revive(blank if packed is None else unpack(packed))
        self._template, self._members = template, _members(self.handle.model)
        self._packed_size = len(packed or b"")
        self.numerical = _shared.numerical(self._members[0])
        for ours, theirs in zip(self._members, _members(template.model), strict=True):
            _shared.share_warnings(ours, theirs)
            for name in SCORING:
                if packed and getattr(ours, name) != getattr(theirs, name):
                    setattr(ours, name, getattr(theirs, name))
        if packed:
            self.handle.read_as_text(_shared.missing_texts(_members(template.model)[0]))
        self.follow()

    def follow(self) -> None:
        """Take up the kinds that the template has been given."""
        if declared := self._template.declared():
            self.handle.suggest(declared)

    def learner(self) -> Learner:
        return self.handle.learner()

    def packed(self) -> bytes:
        packed = pack(self.handle.export())
        self._packed_size = len(packed)
        return packed

    def measure(self) -> None:
        """The model's own estimate leaves out its dependence and its head."""
        if not _is_naive(self.handle.model):
            self._packed_size = _array_bytes(self.handle.export())

    def size(self) -> int:
        """In memory, roughly."""
        counts = sum(_MEMBER_BYTES + _shared.footprint(member) for member in self._members)
        heads = sum(_HEAD_BYTES for member in self._members if member.head)
        return heads + max(counts, 2 * self._packed_size)


def _array_bytes(state: Any) -> int:
    if isinstance(state, dict):  # its features are in a list, and the model has counted those
        return sum(map(_array_bytes, [*state.values(), *state.get("members", ())]))
    return state.nbytes if isinstance(state, np.ndarray) else 0


def part_summary(handle: Handle, part: Mapping[str, Any], most: int | None) -> dict[str, Any]:
    """As `Handle.summary`, of what one key has added to the shared model."""
    entries: dict[int, list[Any]] = {}
    for code, *entry in part["entries"]:
        entries.setdefault(code, []).append(entry)
    names = [name for name in handle.learned() if _shared.feature_code(name) in entries]
    features = {
        name: _own(feature, entries[_shared.feature_code(name)], part)
        for name, feature in handle.describe(set(names[:most]))["features"].items()
    }
    weights = [weight * part["worth"] for weight in part["weights"]]
    described = {
        "events_learned": part["events"],
        "classes": dict(zip(part["labels"], weights, strict=True)),
        "arcs": {},
        "features": features,
    }
    return summary_of(handle.model, described) | {"feature_count": len(names)}


def _own(shared: dict[str, Any], entries: list[Any], part: Mapping[str, Any]) -> dict[str, Any]:
    """A feature as the kernel describes it, with the key's counts in place of everyone's."""
    worth, classes = part["worth"], len(part["labels"])
    heads = {kind: lines for kind, row, lines, _ in entries if kind in ("number", "text")}
    if shared["kind"] == "gaussian":
        n, means, m2 = heads.get("number", np.zeros((3, classes)))
        pooled = m2.sum() / max(n.sum(), 1e-300)
        return {
            "kind": "gaussian",
            "weights": n * worth,
            "means": means,
            "variances": m2 / np.where(n > 0, n, 1),
            "smoothed_variances": (m2 * worth + pooled) / (n * worth + 1) if pooled else None,
        }
    rows = {row: lines[0] for kind, row, lines, _ in entries if kind in ("value", "word")}
    own: dict[str, Any] = {"kind": shared["kind"], "overflows": 0}
    if "cuts" in shared:
        counts: Array = np.zeros((len(shared["cuts"]) + 1, classes))
        for kind, row, lines, ranges in entries:
            if kind == "bin":
                np.add.at(counts, np.searchsorted(shared["cuts"], ranges.mean(1), "right"), lines)
            elif row >= 0:
                counts[row] = lines[0]
        own["cuts"] = shared["cuts"]
    else:
        rows = {row: line for row, line in rows.items() if row >= 0 and line.any()}
        counts = np.array(list(rows.values())).reshape(-1, classes)
        own["keys"] = [shared["keys"][row] for row in rows]
    weights = heads["text"][0] if "text" in heads else counts.sum(0)
    return own | {"weights": weights * worth, "counts": counts * worth}
