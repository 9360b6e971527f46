"""The sinks that are open, and what is sent to them."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..config.settings import Settings
from ..engine._predictions import Predictions
from ..engine.protocols import BatchSink, DeadLetter, Opening
from ..errors import RunError, SettingError
from . import adapters, registry
from .paths import is_one_file
from .pipeline import Pipeline
from .writer import WriteBehind, spare_cores

logger = logging.getLogger("streamnb")

# By the setting that names each.
_ROLES = {
    "output": "output",
    "dead_letter": "dead-letter",
    "alerts": "alerts",
    "examples": "examples",
}


class Sinks:
    """A sink stays open until the end, so that a later run can go on writing to it."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, str], BatchSink] = {}
        self.current: dict[str, BatchSink] = {}  # by role
        self._behind: WriteBehind | None = None  # of the output
        self._has_rejected = False

    def point(self, settings: Settings, opening: Opening) -> None:
        """Send results where these settings say."""
        wanted = {role: self._known(role, getattr(settings, name)) for name, role in _ROLES.items()}
        for role, address in wanted.items():
            if address and (role, address) not in self._open:
                taken = [*opening.taken, *(sink.name for sink in self._open.values())]
                told = replace(opening, role=role, taken=taken)
                self._open[role, address] = adapters.sink(registry.open_sink(address, told))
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

    @contextmanager
    def threaded(self, settings: Settings) -> Iterator[None]:
        """For one run. It ends only once the worker has."""
        sink = self.current.get("output")
        with ThreadPoolExecutor(1, "writer") as worker:  # its thread starts with its first batch
            if sink and sink.is_parallel and spare_cores(settings):
                self._behind = WriteBehind(sink, worker)
            try:
                yield
            except Exception:
                with suppress(RunError):  # what was scored before the fault still goes out
                    self._write_the_rest()
                raise
            finally:
                self._behind = None

    def send(self, made: Predictions, pipeline: Pipeline) -> None:
        if self._behind:
            self._behind.write(made, pipeline.clock.behind)
        elif (sink := self.current.get("output")) and len(made):
            sink.write_batch(made)
        if made.letters:
            self.reject(made.letters, pipeline)
        if pipeline.watch.unsent:
            self._raise_alerts(pipeline)
        if (sink := self.current.get("examples")) and pipeline.examples.send(sink):
            pipeline.changed = True

    def _raise_alerts(self, pipeline: Pipeline) -> None:
        sink, unsent = self.current.get("alerts"), pipeline.watch.unsent
        while unsent:
            alert, pipeline.changed = unsent.popleft(), True
            if sink:
                sink.alert(alert)
            firing = alert["state"] == "firing"
            logger.log(
                logging.WARNING if firing else logging.INFO,
                "%s at %s: %s",
                *("alert" if firing else "resolved", alert["source"], alert["message"]),
                extra={"fields": {"alert": alert}},
            )

    def reject(self, letters: Iterable[DeadLetter], pipeline: Pipeline) -> None:
        sink = self.current.get("dead-letter")
        for letter in letters:
            pipeline.rejections.append({"source": letter.source, "reason": letter.reason})
            if sink:
                sink.reject(letter)
            if not sink or not self._has_rejected:
                logger.warning("%s: %s", letter.source, letter.reason)
            self._has_rejected = True

    def _write_the_rest(self) -> None:
        if self._behind:
            self._behind.wait()

    def flush(self) -> dict[str, Any]:
        self._write_the_rest()
        return {sink.name: sink.flush() for sink in self._open.values()}

    def finish(self) -> None:
        """A run has ended. Another may follow."""
        for sink in self._open.values():
            sink.finish()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
