"""Brings records into the form that the rule takes, through the user's transform."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..records._events import Events, is_flat
from ..records.decoding import Decoder
from ..records.limits import MAX_DEPTH
from ..records.values import plain
from .protocols import Opening, Record, Unreadable

_Item = Record | Unreadable | None


class Intake:
    def __init__(self, opening: Opening) -> None:
        self.decoder = Decoder(opening.whole_fields)
        self._transform = opening.settings.transform

    def flat(self, value: Any) -> _Item:
        """A record from Python."""
        if is_flat(value):
            return dict(value)
        if not isinstance(value, Mapping):
            return Unreadable(f"the record is a {type(value).__name__}: expected a dict")
        try:
            return self.decoder.record(plain(value))
        except RecursionError:
            return Unreadable(f"the record is nested over the limit of {MAX_DEPTH} levels")
        except ValueError as error:
            return Unreadable(str(error))

    def events(self, records: Sequence[_Item] | Iterable[_Item]) -> Events:
        if not self._transform:
            return records if isinstance(records, Events) else Events(records)
        events = Events(self._transformed(r) if isinstance(r, dict) else r for r in records)
        events.kinds = records.kinds if isinstance(records, Events) else {}
        return events

    def _transformed(self, record: Record) -> _Item:
        assert self._transform
        try:
            result = self._transform(record)
        except Exception as error:
            return Unreadable(f"the transform raised {type(error).__name__}: {error}")
        if result is not None and not isinstance(result, Mapping):
            return Unreadable(
                f"the transform gave a {type(result).__name__}: expected a dict or None"
            )
        return None if result is None else self.flat(result)
