"""The far end of a webhook or an OTLP/HTTP exporter, which keeps what it is sent."""

import gzip
import json
import threading
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.stack.parts.server import HOST


class Post(NamedTuple):
    path: str
    headers: Message
    body: bytes


class Receiver:
    """Listens at `url` within a `with` block. It answers with `status`, and keeps the posts it accepts."""

    def __init__(self):
        self.posts = []
        self.status = HTTPStatus.OK
        self._server = ThreadingHTTPServer((HOST, 0), _Handler)
        self._server.receiver = self
        self.url = f"http://{HOST}:{self._server.server_port}"

    def bodies(self, path):
        return [post.body for post in self.posts if post.path == path]

    def alerts(self, name):
        """The alerts that Alertmanager has delivered to its receiver of that name."""
        return [alert for body in self.bodies(f"/{name}") for alert in json.loads(body)["alerts"]]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        status = receiver.status
        if status == HTTPStatus.OK:
            receiver.posts.append(Post(self.path, self.headers, body))
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
