"""The process: its signals, its last words and its exit status."""

import gc
import os
import signal
import sys


def main() -> None:
    # Until a run takes it over, there is nothing to save, and Ctrl-C needs no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    # Nothing here multiplies matrices, and NumPy's idle threads would spin for a while.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # above what the libraries or one batch hold, so neither is walked
    bytes(1 << 23)  # once it has freed so large a block, glibc keeps a batch's memory for the next

    import logging

    from ..errors import RunError, StateError
    from . import logs
    from .commands import app

    logs.configure("text")
    logger = logging.getLogger("streamnb")
    try:
        app()
    except (RunError, StateError) as error:
        if isinstance(error.__context__, BrokenPipeError):  # as after `--output - | head`
            sys.exit(128 + signal.SIGPIPE)
        logger.error("%s", error)
        sys.exit(2)
    except MemoryError:
        logger.error("out of memory: a run with --state resumes from its last checkpoint")
        sys.exit(2)
    except Exception:
        logger.exception("stopped by an unexpected fault")
        sys.exit(1)
    finally:
        gc.freeze()  # or Python would walk every object on its way out
