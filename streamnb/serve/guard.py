"""Who may ask. It stands before every route, and times each request."""

import hmac
import ipaddress
import os
import time
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from .page import PAGES, page
from .refusal import Refusal, RefusalLog

TOKEN_VARIABLE = "STREAMNB_TOKEN"
_OPEN_ROUTES = ("/healthz", "/readyz")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """`local_name` is the host that a loopback server was told to bind, and otherwise None."""

    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        local_name: str | None,
        observe: Callable[[str, float], None],
        refusals: RefusalLog,
    ) -> None:
        self._app, self._local_name, self._observe = app, local_name, observe
        self._refusals = refusals
        self._token = os.fsencode(token) if token else None
        self._local_hosts: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        try:
            self._check(scope["path"], scope["method"], Headers(scope=scope))
        except Refusal as refusal:
            response = refusal.response()
            if refusal.status == 401 and scope["path"] in PAGES:
                response = page(scope["path"], 401)  # it holds no data, and asks for the token
            if (scope["method"], scope["path"]) == ("POST", "/learn"):
                self._refusals.note(refusal)
            await response(scope, receive, send)
            return
        await self._app(scope, receive, send)
        self._observe(scope["path"], time.perf_counter() - began)

    def _check(self, path: str, method: str, headers: Headers) -> None:
        host = headers.get("host", "")
        if self._local_name and host not in self._local_hosts:
            # A web page can point its own name at 127.0.0.1, but it cannot change this header.
            name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            if not is_loopback(name) and name != self._local_name:
                raise Refusal(403, "this server answers only to localhost or 127.0.0.1", "Host")
            self._local_hosts = {host}
        if self._token and path not in _OPEN_ROUTES:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                token.encode("latin-1"), self._token
            ):
                raise Refusal(401, "send the header 'Authorization: Bearer TOKEN'", "Authorization")
