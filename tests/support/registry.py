"""A stand-in for a Schema Registry: the calls that Confluent's serializers make, on loopback."""

import base64
import json
import re
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class StandInRegistry:
    """`login` is user:password. While `failure` is set, every answer has that HTTP status."""

    def __init__(self, login=None, certificates=None):
        self.schemas, self.requests = [], []
        self.login, self.failure = login, None
        self._certificates, self._port = certificates, 0
        self.start()
        self.url = f"{'https' if certificates else 'http'}://127.0.0.1:{self._port}"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._server.registry, self._port = self, self._server.server_port
        if folder := self._certificates:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
            context.load_cert_chain(folder / "server.pem", folder / "server.key")
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the CA states no key usage
            context.verify_mode = ssl.CERT_REQUIRED
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def register(self, subject, body):
        own = [entry for entry in self.schemas if entry["subject"] == subject]
        for entry in own:
            if entry["schema"] == body["schema"]:
                return entry
        names = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4())}
        self.schemas.append(body | names | {"subject": subject, "version": len(own) + 1})
        return self.schemas[-1]

    def answer(self, target, authorization, body):
        path, query = unquote(urlsplit(target).path), parse_qs(urlsplit(target).query)
        self.requests.append(path)
        if self.failure:
            return self.failure, {"error_code": self.failure, "message": "failing on purpose"}
        if (
            self.login
            and authorization != f"Basic {base64.b64encode(self.login.encode()).decode()}"
        ):
            sent = base64.b64decode((authorization or "").removeprefix("Basic ")).decode()
            return 401, {"error_code": 401, "message": f"{sent} is not authorized"}
        if body and (match := re.fullmatch(r"/subjects/(.+?)(/versions)?", path)):
            return 200, self.register(match[1], body)
        for entry in self.schemas:
            paths = "/schemas/ids/{id} /schemas/guids/{guid} /subjects/{subject}/versions/{version}"
            if path in paths.format(**entry).split():
                if entry.get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
                    return 200, entry | {"schema": 'syntax = "proto3";'}  # a real one gives text
                return 200, entry
        known = re.match(r"/(schemas|subjects)/", path)
        return 404, {"error_code": 40403 if known else 404, "message": "not found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.registry.answer(
            self.path, self.headers.get("Authorization"), sent and json.loads(sent)
        )
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
