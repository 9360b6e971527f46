"""The dates and times that Connect and Debezium write as integers, which their schemas name."""

from typing import Any

from streamnb.records.values import Respelled, since_1970

_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
_DAYS = {f"{_CONNECT}Date", f"{_DEBEZIUM}Date"}
_PER_SECOND = {
    f"{_CONNECT}Timestamp": 10**3,
    f"{_DEBEZIUM}Timestamp": 10**3,
    f"{_DEBEZIUM}MicroTimestamp": 10**6,
    f"{_DEBEZIUM}NanoTimestamp": 10**9,
}
_YEAR = f"{_DEBEZIUM}Year"
_CLOCKS = {
    f"{_CONNECT}Time": 10**3,
    f"{_DEBEZIUM}Time": 10**3,
    f"{_DEBEZIUM}MicroTime": 10**6,
    f"{_DEBEZIUM}NanoTime": 10**9,
}
NAMES = frozenset({*_DAYS, *_PER_SECOND, _YEAR, *_CLOCKS})


def timed(count: Any, name: str) -> Any:
    """As a feature it stays a number. A time of day has no date, so it is refused as a time."""
    if type(count) is not int:
        return count
    if name in _DAYS:
        text = since_1970(count * 86400, 1)
    elif name in _CLOCKS:
        text = since_1970(count, _CLOCKS[name]).partition("T")[2]
    else:
        text = f"{count:04}-01-01" if name == _YEAR else since_1970(count, _PER_SECOND[name])
    return Respelled(count, text, is_time=True)
