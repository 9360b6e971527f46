"""Runs streamnb with frequent checkpoints, and can make it die at one step of a checkpoint.

Arguments: a step's name, "-", or "slowly" for a few thousand records a second;
then the command line.
"""

import os
import signal
import sys
import time

from streamnb.cli.main import main
from streamnb.connectors.files.sink import FileSink
from streamnb.connectors.kafka.sink import KafkaSink, Writer
from streamnb.runtime import checkpoint, publisher, runner, writer
from streamnb.runtime.checkpoint import Checkpoints
from streamnb.state import storage

STEPS = {
    "before delivery": [(FileSink, "write_batch"), (KafkaSink, "write_batch")],
    "after delivery": [(FileSink, "flush"), (KafkaSink, "flush")],
    "within the commit": [(storage, "put")],
    "after the commit": [(Checkpoints, "_commit")],
    "after reporting": [(Checkpoints, "_announce")],
    "within a snapshot": [(Writer, "send")],
    "within the first commit": [(storage, "put", 1)],
}


def fatal(function, calls=3):
    def wrapped(*arguments, **keywords):
        nonlocal calls
        result = function(*arguments, **keywords)
        calls -= 1
        if not calls:
            if isinstance(arguments[0], Writer):
                arguments[0].deliver()  # so that the broker holds part of a snapshot
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    return wrapped


def slowed(turn):
    return lambda *arguments: time.sleep(0.01) or turn(*arguments)


if __name__ == "__main__":
    checkpoint.CHECKPOINT_SECONDS, checkpoint._SHARE, checkpoint._SHARE_WHILE_BEHIND = 0.01, 1, 1
    writer._BATCH_RECORDS = 100  # so that the worker is in use between two checkpoints
    if sys.argv[1] == "slowly":
        publisher._PUBLISH_SECONDS, publisher._PUBLISH_SHARE = 0.05, 0.5
        runner._TURN_RECORDS, runner.Runner._turn = 50, slowed(runner.Runner._turn)
    for owner, name, *calls in STEPS.get(sys.argv.pop(1), ()):
        setattr(owner, name, fatal(getattr(owner, name), *calls))
    main()
