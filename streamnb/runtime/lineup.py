"""The champion and its challengers: each one's model, keys and choice of features, as a slot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..config.settings import Settings
from ..model.handle import Handle
from ..model.slots._slots import Models, Slot
from ..records.fields import selection
from ..state.stores import Stores
from . import per_key


@dataclass
class Contender:
    name: str
    serial: int
    model: Handle
    keys: per_key.Keys | None
    select: tuple[str, ...]
    ignore: tuple[str, ...]


def champion_in(stored: Mapping[str, Any]) -> dict[str, Any]:
    """`stored` is the part `run`."""
    return dict(stored.get("models", {}).get("champion") or {"name": "", "serial": 0})


def keys_store(serial: int) -> str:
    return f"keys_{serial}" if serial else "keys"


class Lineup:
    """A challenger is stored whole under `challengers`. The champion's model is the part `model`,
    and its keys and its choice of features are the run's own."""

    def __init__(
        self, model: Handle, settings: Settings, stored: Mapping[str, Any], stores: Stores
    ) -> None:
        self._stored = part = stored.get("models", {})
        own = {"keys": stored.get("keys"), "select": settings.select, "ignore": settings.ignore}
        entries: list[dict[str, Any]] = [champion_in(stored) | own, *part.get("challengers", ())]
        self.members: list[Contender] = []
        for entry in entries:
            handle = Handle.revive(entry["model"]) if self.members else model
            handle.read_as_text(settings.missing)
            name, serial, keys = entry["name"], entry["serial"], None
            if settings.per:
                keys = per_key.keys_for(
                    handle, settings, stores, entry.get("keys"), keys_store(serial)
                )
            chosen = tuple(entry["select"]), tuple(entry["ignore"])
            self.members.append(Contender(name, serial, handle, keys, *chosen))
        self.declared = {
            n: k for m in reversed(self.members) for n, k in m.model.declared().items()
        }
        self.settings = self._for_all(settings)
        slots = [
            Slot(
                m.name,
                m.serial,
                m.keys or m.model.fastest_learner(),
                m.model.can_unlearn,
                self._wants(m),
                e.get("comparison"),
            )
            for m, e in zip(self.members, entries, strict=True)
        ]
        self.stage = Models(slots, part, settings.positive, settings.default_label)

    def _for_all(self, settings: Settings) -> Settings:
        """Those with which records are read: a feature is made if any of them uses it."""
        selects = [member.select for member in self.members]
        return replace(
            settings,
            select=tuple(dict.fromkeys(sum(selects, ()))) if all(selects) else (),
            ignore=tuple(n for n in settings.ignore if all(n in m.ignore for m in self.members)),
        )

    def _wants(self, member: Contender) -> Callable[[str, bool], bool] | None:
        settings = self.settings
        hidden = [
            n
            for n in settings.key_fields
            if n in self.declared and n not in member.model.declared()
        ]
        if (member.select, member.ignore, hidden) == (settings.select, settings.ignore, []):
            return None
        own = selection(member.select, member.ignore, hidden)
        made = selection((), [name for name in member.ignore if name not in settings.entity], ())
        return lambda name, is_own: own(name) if is_own else made(name)

    def suggest(self, kinds: Mapping[str, Any]) -> None:
        for member in self.members:
            member.model.suggest(kinds)

    def export(self) -> dict[str, Any]:
        """The parts `models` and `keys`."""
        keys = [m.keys and m.keys.export() | {"store": keys_store(m.serial)} for m in self.members]
        challengers = [
            entry | {"model": member.model.export(), "keys": own, "comparison": slot.comparison()}
            for entry, member, own, slot in zip(
                self._stored.get("challengers", ()),
                self.members[1:],
                keys[1:],
                self.stage.slots[1:],
                strict=True,
            )
        ]
        models = self._stored | self.stage.export() | {"challengers": challengers}
        return {"models": models} | ({"keys": keys[0]} if keys[0] else {})
