"""Java's HttpClient and `curl --http2` offer HTTP/2 with their first request."""

import json
import socket
from http.client import HTTPResponse

import pytest

OFFER = (
    b"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
)
BODIES = {
    "sized": b'Content-Length: 9\r\n\r\n{"x": 99}',
    "chunked": b'Transfer-Encoding: chunked\r\n\r\n9\r\n{"x": 99}\r\n0\r\n\r\n',
}


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("piece", [1000, 7])
def test_the_offer_is_ignored_and_the_request_is_answered(server, body, piece):
    expected, request = server.http.post("/predict", json={"x": 99}).json(), OFFER + BODIES[body]
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), 60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in range(2):
            for start in range(0, len(request), piece):
                connection.sendall(request[start : start + piece])
            response = HTTPResponse(connection)
            response.begin()
            assert (response.status, json.loads(response.read())) == (200, expected)
