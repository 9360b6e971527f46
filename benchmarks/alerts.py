"""Alerts: how soon a broken field is named, and how many are false, beside River's detectors."""

import copy
import os
import statistics
import tempfile
import warnings
from contextlib import chdir
from functools import partial

from river import drift
from support.breaks import alerts_of, breaks, shuffled, trials

STREAMS = ["adult", "bank", "letter"]
DETECTORS = {"River ADWIN": drift.ADWIN, "River KSWIN": partial(drift.KSWIN, seed=1)}
# KSWIN takes half a millisecond for each value, so by default it sees the start of each stream.
KSWIN_RECORDS = int(os.environ.get("KSWIN_RECORDS", "1000"))
WITHIN = 1000


class Coded:
    """A detector takes numbers: a category is its order of appearance, and no value is -1."""

    def __init__(self, detector):
        self.detector, self.codes = detector, {None: -1}

    def fires(self, value):
        if not isinstance(value, float):
            value = self.codes.setdefault(value, len(self.codes) - 1)
        self.detector.update(value)
        return self.detector.drift_detected


def of_river(make, records):
    """The delay for each break midway, and the alerts on the sound stream."""
    middle, fields = len(records) // 2, {name for record in records for name in record} - {"label"}
    detectors = {field: Coded(make()) for field in fields}

    def alarms(part):
        return sum(d.fires(record.get(f)) for f, d in detectors.items() for record in part)

    false, delays = alarms(records[:middle]), []
    for field, _, broken in breaks(records[middle : middle + WITHIN]):
        detector = copy.deepcopy(detectors[field])
        fired = (i for i, record in enumerate(broken, 1) if detector.fires(record.get(field)))
        delays.append(next(fired, None))
    return delays, false + alarms(records[middle:])


def of_streamnb(records):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        delays = [delay for _, _, delay, _ in trials(records, len(records) // 2, WITHIN)]
        return delays, sum(alert["state"] == "firing" for alert in alerts_of(records))


def row(stream, name, records, delays, false):
    found = [delay for delay in delays if delay is not None]
    return {
        "stream": stream,
        "detector": name,
        "records": len(records),
        "breaks found": f"{len(found)} of {len(delays)}",
        "median delay": round(statistics.median(found)),
        "longest delay": max(found),
        "false alerts": false,
        "per 100,000 records": 1e5 * false / len(records),
    }


def tables():
    warnings.simplefilter("ignore", RuntimeWarning)  # SciPy's, about each tie
    rows = []
    for stream in STREAMS:
        records = shuffled(stream)
        rows.append(row(stream, "streamnb", records, *of_streamnb(records)))
        for name, make in DETECTORS.items():
            seen = records[:KSWIN_RECORDS] if "KSWIN" in name else records
            rows.append(row(stream, name, seen, *of_river(make, seen)))
    yield rows
