"""The sinks that are open, and what is sent to them."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from . import registry
from ._rule import Predictions
from .core import Core
from .errors import SettingError
from .places import is_one_file
from .protocols import DeadLetter, Opening, Sink
from .settings import Settings

logger = logging.getLogger("streamnb")

_ROLES = {"output": "output", "dead_letter": "dead-letter"}  # by the setting that names each


class Outlets:
    """A sink stays open until the end, so that a later run can go on writing to it."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, str], Sink] = {}
        self.current: dict[str, Sink] = {}  # by role

    def point(self, settings: Settings, opening: Opening) -> None:
        """Send results where these settings say."""
        wanted = {role: self._known(role, getattr(settings, name)) for name, role in _ROLES.items()}
        for role, address in wanted.items():
            if address and (role, address) not in self._open:
                taken = [*opening.taken, *(sink.name for sink in self._open.values())]
                told = replace(opening, role=role, taken=taken)
                self._open[role, address] = registry.open_sink(address, told)
        self.current = {role: self._open[role, at] for role, at in wanted.items() if at}

    def _known(self, role: str, address: str | None) -> str | None:
        """As an earlier run spelled it. Opening its file again would empty it."""
        for earlier_role, earlier in self._open:
            if address and is_one_file(address, earlier):
                if role != earlier_role:
                    raise SettingError(
                        f"{address} is this engine's {earlier_role}: use another file"
                    )
                return earlier
        return address

    def send(self, made: Predictions, core: Core) -> None:
        if (sink := self.current.get("output")) and len(made):
            takes_columns = getattr(sink, "takes_columns", False)
            sink.write(made if takes_columns else made.objects())  # type: ignore[arg-type]
        self.reject(made.letters, core)

    def reject(self, letters: Iterable[DeadLetter], core: Core) -> None:
        sink = self.current.get("dead-letter")
        for letter in letters:
            core.rejections.append({"source": letter.source, "reason": letter.reason})
            if sink:
                sink.reject(letter)
            if not sink or len(core.rejections) == 1:
                logger.warning("%s: %s", letter.source, letter.reason)

    def flush(self) -> dict[str, Any]:
        return {sink.name: sink.flush() for sink in self._open.values()}

    def finish(self) -> None:
        """A run has ended. Another may follow."""
        for sink in self._open.values():
            if finish := getattr(sink, "finish", None):
                finish()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
