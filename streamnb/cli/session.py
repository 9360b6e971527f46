"""What `run`, `predict` and `demo` share: opening the ends, serving, signals and the summary."""

import gc
import signal
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ..engine import registry
from ..engine.errors import RunError
from ..engine.protocols import Opening
from ..engine.runner import Runner, Wiring
from ..engine.settings import Settings
from .configuration import Options
from .progress import Progress, summarise


class Session(ExitStack):
    """Everything opened through it is closed when it ends."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options, self.wiring = options, Wiring()
        self._service: Any = None

    def begin(self) -> None:
        """Take the signals, and start the server so that /readyz can say what is going on."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self.callback(signal.signal, number, signal.signal(number, self._stop))
        if self.options.listen:
            from ..connectors.payloads import decoder_for
            from ..serve.predictor import Predictor
            from ..serve.service import Service

            self._service = Service(decoder_for)
            listen, no_auth = self.options.listen, self.options.no_auth
            self.callback(Predictor(listen, self._service, no_auth, self.wiring.stopping).close)

    def _stop(self, number: int, frame: object) -> None:
        self.wiring.stopping.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process, which is safe too

    def opening(self, settings: Settings, role: str) -> Opening:
        return Opening(settings, role, outages=self.wiring.outages, stopping=self.wiring.stopping)

    def connect(
        self,
        settings: Settings,
        role: str,
        positions: Mapping[str, Any],
        features: Mapping[str, Any],
    ) -> None:
        """Sources first, so that a bad one leaves the output files as they were."""
        options, wiring = self.options, self.wiring
        reading = [*options.sources, *options.labels]
        for address in reading:
            if reading.count(address) > 1:
                raise RunError(f"{address} is given twice: name each source once")
        taken: list[str] = []
        base = replace(
            self.opening(settings, role),
            positions=positions,
            features=features,
            taken=taken,
            reading=reading,
        )

        def opened(how: Callable[[str, Opening], Any], address: str, role: str) -> Any:
            end = how(address, replace(base, role=role))
            self.callback(end.close)
            taken.append(end.name)
            return end

        wiring.sources += [opened(registry.open_source, a, role) for a in options.sources]
        wiring.labels += [opened(registry.open_source, a, "labels") for a in options.labels]
        if options.output:
            wiring.output = opened(registry.open_sink, options.output, "output")
        if options.dead_letter:
            wiring.dead_letter = opened(registry.open_sink, options.dead_letter, "dead-letter")

    def run(self, runner: Runner) -> int:
        """Gives the exit status."""
        if self._service:
            self._service.runner = runner
        gc.freeze()  # a full collection of the libraries' objects would stall requests
        gc.set_threshold(10_000)  # above what one batch holds, so that records are never walked
        with Progress(runner):
            runner.run(serving=self._service is not None)
        summarise(runner, self.options.dead_letter)
        lost = runner.own_counts["rejected"] and not self.options.dead_letter
        return 1 if lost and runner.ended_at is not None and runner.wiring.sources else 0
