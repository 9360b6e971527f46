"""An engine as a process: signals, the progress line, the summary and the exit status."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..api import Engine, Hooks
from ..runtime.follower import Stopped
from ..runtime.runner import Runner
from .progress import Progress, summarise


@contextmanager
def _stopped_by_signals(stopping: threading.Event) -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        stopping.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process, which is safe too

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield


def run_engine(
    given: dict[str, Any],
    read_only: bool = False,
    started: Callable[[Runner], None] = lambda runner: None,
    **rigging: Any,
) -> int:
    """Gives the exit status."""
    runners: list[Runner] = []

    def around(runner: Runner) -> Progress:
        if runners:  # a standby has changed its role, and the last one's objects must go
            runners.clear()
            gc.unfreeze()
            gc.collect()
        runners.append(runner)
        started(runner)
        gc.freeze()  # a full collection of the libraries' objects would stall requests
        return Progress(runner)

    hooks = Hooks(given, around=around, **rigging)
    try:
        with (
            _stopped_by_signals(hooks.stopping),
            Engine(read_only=read_only, _hooks=hooks) as engine,
        ):
            engine.run()
    except Stopped:
        return 0
    (runner,) = runners
    summarise(runner)
    lost = runner.counts["rejected"] and not runner.settings.dead_letter
    return 1 if lost and runner.ended_at is not None and runner.has_sources else 0
