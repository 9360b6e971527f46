"""A small HTTP client for /predict, light enough to leave the cores to the server."""

import json
import re
import selectors
import socket
import time
from collections import deque


class Client:
    def __init__(self, port, record):
        body = json.dumps(record)
        self._port = port
        self._request = (
            "POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()

    def _connect(self):
        connection = socket.create_connection(("127.0.0.1", self._port), timeout=60)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    @staticmethod
    def _read(connection):
        data = b""
        while chunk := connection.recv(1 << 16):
            data += chunk
            head, _, body = data.partition(b"\r\n\r\n")
            if body and len(body) >= int(re.search(rb"content-length: (\d+)", head)[1]):
                if head.startswith(b"HTTP/1.1 200"):
                    return body
                break
        raise ConnectionError(data)

    def version(self):
        with self._connect() as connection:
            connection.sendall(self._request)
            return json.loads(self._read(connection))["model_version"]

    def paced(self, rate, seconds):
        """Latencies. Requests go out on time however many are unanswered, as real ones do."""
        idle, latencies = deque([self._connect()]), []
        due = deque(time.perf_counter() + n / rate for n in range(rate * seconds))
        with selectors.SelectSelector() as selector:
            while due or selector.get_map():
                wait = max(0, due[0] - time.perf_counter()) if due else None
                for key, _ in selector.select(wait):
                    self._read(key.fileobj)
                    latencies.append(time.perf_counter() - key.data)
                    idle.append(selector.unregister(key.fileobj).fileobj)
                if due and due[0] <= time.perf_counter():
                    due.popleft()
                    if len(selector.get_map()) < 500:  # past that, the server has plainly lost
                        began = time.perf_counter()
                        connection = idle.popleft() if idle else self._connect()
                        connection.sendall(self._request)
                        selector.register(connection, selectors.EVENT_READ, began)
        for connection in idle:
            connection.close()
        return latencies

    def flat_out(self, seconds):
        """Requests a second over eight connections."""
        connections, answered = [self._connect() for _ in range(8)], 0
        began = time.perf_counter()
        while time.perf_counter() < began + seconds:
            for connection in connections:
                connection.sendall(self._request)
            answered += len(list(map(self._read, connections)))
        for connection in connections:
            connection.close()
        return answered / (time.perf_counter() - began)
