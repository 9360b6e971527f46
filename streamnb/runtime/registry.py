"""Finds the connector for an address, by its URL scheme, among the installed entry points."""

import re
from importlib import import_module
from typing import Any

from ..engine.protocols import BatchSink, Opening, Sink, Snapshots, Source
from ..errors import RunError

# Reading the entry points would take a tenth of a short run.
_FILES = {
    "sources": ("streamnb.connectors.files.source", "open_source"),
    "sinks": ("streamnb.connectors.files.sink", "open_sink"),
    "snapshots": ("streamnb.runtime.file_snapshots", "open_snapshots"),
}


def scheme(address: str) -> str:
    match = re.match(r"([A-Za-z][A-Za-z0-9+.-]*)://", address)
    return match[1].lower() if match else "file"


def _open(group: str, address: str, opening: Opening) -> Any:
    if scheme(address) == "file":
        module, function = _FILES[group]
        return getattr(import_module(module), function)(address, opening)
    from importlib.metadata import entry_points

    connectors = entry_points(group=f"streamnb.{group}")
    if scheme(address) not in connectors.names:
        known = ["a path" if name == "file" else f"{name}://" for name in sorted(connectors.names)]
        raise RunError(f"{scheme(address)}:// has no connector here: expected {' or '.join(known)}")
    return connectors[scheme(address)].load()(address, opening)


def open_source(address: str, opening: Opening) -> Source:
    return _open("sources", address, opening)  # type: ignore[no-any-return]


def open_sink(address: str, opening: Opening) -> Sink | BatchSink:
    return _open("sinks", address, opening)  # type: ignore[no-any-return]


def open_snapshots(address: str, opening: Opening) -> Snapshots:
    return _open("snapshots", address, opening)  # type: ignore[no-any-return]
