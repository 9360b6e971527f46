"""Reads the bodies of requests, within a limit for each and one for all together."""

from starlette.requests import ClientDisconnect, Request

from .refusal import Refusal

MAX_BODY_BYTES = 8 << 20
MAX_ARRIVING_BYTES = 64 << 20
_SMALL_BYTES = 64 << 10  # always taken, so that stalled uploads cannot shut out single records


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"the body is over the limit of {MAX_BODY_BYTES:,} bytes", "body")


class Bodies:
    def __init__(self) -> None:
        self._arriving = 0  # bytes held of bodies that are not complete yet

    async def read(self, request: Request) -> bytes:
        # A web page may post other types anywhere, but must ask before it posts this one.
        kind = request.headers.get("content-type", "").partition(";")[0]
        if kind.strip().lower() != "application/json":
            raise Refusal(415, "send the header 'Content-Type: application/json'", "Content-Type")
        _check_size(int(request.headers.get("content-length") or 0))
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                self._arriving += len(chunk)
                _check_size(len(body))
                if self._arriving > MAX_ARRIVING_BYTES and len(body) > _SMALL_BYTES:
                    raise Refusal(503, "too many large bodies are arriving at once: try again")
        except ClientDisconnect:
            raise Refusal(400, "the body was cut short", "body") from None
        finally:
            self._arriving -= len(body)
        return bytes(body)
