"""Messages on standard error: one line each, as text or JSON."""

import json
import logging
import sys
from datetime import UTC, datetime


class _Handler(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        level, message = record.levelname.lower(), record.getMessage()
        trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
        if self.as_json:
            moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            fields = {"time": moment, "level": level, "message": message}
            line = json.dumps(
                fields | getattr(record, "fields", {}) | ({"trace": trace} if trace else {})
            )
        else:
            line = printable(message if level == "info" else f"{level}: {message}")
            line += f"\n{trace}" if trace else ""
        try:
            sys.stderr.write(f"{line}\n")  # looked up each time, as the progress line redirects it
        except OSError:
            self.handleError(record)


def printable(text: str) -> str:
    """Users' text must not break a line or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def configure(log_format: str) -> None:
    logging.getLogger().handlers = [_Handler(log_format == "json")]
    logging.getLogger("streamnb").setLevel(logging.INFO)


def are_json() -> bool:
    return any(getattr(handler, "as_json", False) for handler in logging.getLogger().handlers)
