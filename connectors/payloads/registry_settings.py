"""The settings of the Schema Registry's client. Messages never quote a value."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from streamnb.engine.errors import RunError

PREFIX = "schema.registry."
NAMES = (
    "basic.auth.user.info",
    *("bearer.auth.credentials.source", "bearer.auth.token", "bearer.auth.logical.cluster"),
    *("bearer.auth.identity.pool.id", "bearer.auth.client.id", "bearer.auth.client.secret"),
    *("bearer.auth.scope", "bearer.auth.issuer.endpoint.url"),
    *("ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.key.password"),
    "proxy",
    "timeout",
)
_URL = re.compile(r"https?://(?:[\w.-]+|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?(?:/[^\s?#]*)?")
_TIMEOUT_SECONDS = 5.0


def _name(full: str) -> str:
    name = full.removeprefix(PREFIX)
    if name in NAMES:
        return name
    close = difflib.get_close_matches(name, NAMES, 1)
    fix = f"did you mean {PREFIX}{close[0]}?" if close else "docs/guides/payloads.md lists them"
    if name == "url":
        fix = "use --schema-registry"
    elif name == "basic.auth.credentials.source":
        fix = f"leave it out, as {PREFIX}basic.auth.user.info is enough"
    raise RunError(f"unknown Schema Registry property {full[:80]!r}: {fix}")


def client_settings(url: str | None, properties: Mapping[str, Any]) -> dict[str, Any] | None:
    """From a cluster's properties, of which only those with the prefix are read."""
    given: dict[str, Any] = {
        _name(name): str(value) for name, value in properties.items() if name.startswith(PREFIX)
    }
    if not url:
        if given:
            raise RunError(f"{PREFIX}{min(given)} is set, but --schema-registry URL is not")
        return None
    if "@" in url:
        raise RunError(
            f"--schema-registry takes no credentials: set {PREFIX}basic.auth.user.info with -X"
        )
    urls = [part.strip() for part in url.split(",")]
    if not all(map(_URL.fullmatch, urls)):
        raise RunError("--schema-registry: expected http://host:port or https://host:port")
    for name in given:
        if name.startswith("ssl.") and not all(part.startswith("https") for part in urls):
            raise RunError(f"{PREFIX}{name} is set, but --schema-registry is not an https:// URL")
    if not re.fullmatch(r"0*[1-9]\d{0,3}(\.\d+)?", given.get("timeout", "1")):
        raise RunError(f"{PREFIX}timeout has a bad value: expected seconds, from 1")
    if "ssl.certificate.location" in given:
        given.setdefault("ssl.key.password", "")  # or OpenSSL would ask at the terminal
    timeout = float(given.get("timeout", _TIMEOUT_SECONDS))
    # The client's own retries could not be interrupted, so Registry does them.
    return given | {"url": ",".join(urls), "timeout": timeout, "max.retries": 0}
