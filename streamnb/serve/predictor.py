"""The predictor thread: an HTTP server that answers from the statistics as they are."""

import logging
import os
import re
import socket
import sys
import threading

import uvicorn

from ..errors import RunError
from .app import build_app
from .guard import TOKEN_VARIABLE, is_loopback
from .service import Service
from .upgrades import PlainHttp

logger = logging.getLogger("streamnb")

_MAX_CONNECTIONS = 1000  # past this, a request gets 503
# A request waits this long for the learner to give up the GIL. Python's default is 5 ms.
_SWITCH_SECONDS = 100e-6


def _bind(listen: str) -> tuple[socket.socket, str]:
    match = re.fullmatch(r"(?:\[?([^\[\]]*?)\]?:)?([0-9]{1,5})", listen)
    if not match or int(match[2]) > 65535:
        raise RunError(f"--listen is {listen!r}: expected HOST:PORT, such as 127.0.0.1:8000")
    host = match[1] or "127.0.0.1"
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, int(match[2])))
    except (OSError, TypeError) as error:
        raise RunError(f"cannot listen on {listen}: {getattr(error, 'strerror', error)}") from None
    return listener, host


class Predictor:
    """If the server fails, `stopping` is set and `close` raises."""

    def __init__(
        self, listen: str, service: Service, no_auth: bool | None, stopping: threading.Event
    ) -> None:
        listener, host = _bind(listen)
        address, port = listener.getsockname()[:2]
        token, local = os.environ.get(TOKEN_VARIABLE, "").strip(), is_loopback(address)
        if not (local or token or no_auth):
            listener.close()
            raise RunError(
                f"{listen} can be reached from other machines: set {TOKEN_VARIABLE} to a bearer "
                "token, or add --no-auth"
            )
        listener.listen(2048)
        config = uvicorn.Config(
            build_app(service, None if no_auth else token, host if local else None),
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            http=PlainHttp,
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MAX_CONNECTIONS,
            timeout_graceful_shutdown=2,
        )
        self._server, self._stopping = uvicorn.Server(config), stopping
        self._failed = False
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._thread = threading.Thread(target=self._serve, args=[listener], name="predictor")
        self._thread.start()
        logger.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)

    def _serve(self, listener: socket.socket) -> None:
        try:
            self._server.run([listener])
        finally:
            self._failed = not self._server.should_exit
            self._stopping.set()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        if self._failed:
            raise RunError("the HTTP server stopped unexpectedly")
