"""A ticket service on loopback, kept in SQLite, whose faults a test can switch on."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

TOKEN = "tracker-key-0123456789"


class TicketService:
    """`GET /tickets?request=`, `GET /tickets/ID`, `POST /tickets` and `POST /tickets/ID`."""

    def __init__(self, folder):
        self.database = folder / "tickets.sqlite3"
        self.fault = ""
        """What goes wrong with the next writes."""
        self.answers = []
        """(status, headers, body) for the next reads, in place of the truth."""
        self.reads = []
        self.released = threading.Event()
        """A request that hangs waits for this."""
        self.sql("CREATE TABLE tickets (id INTEGER PRIMARY KEY, request, project, title, owner)")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.database)) as connection, connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(statement, parameters)]

    def add(self, request, project="OPS", title="Disk full", owner="on-call"):
        insert = "INSERT INTO tickets VALUES (NULL, ?, ?, ?, ?) RETURNING id"
        return self.sql(insert, request, project, title, owner)[0]["id"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        service, url = self.server.service, urlsplit(self.path)
        service.reads.append(self.path)
        if service.answers:
            answer = service.answers.pop(0)
            return service.released.wait() if answer == "hang" else self._answer(*answer)
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self._answer(401)
        if url.path == "/tickets":
            request = dict(parse_qsl(url.query))["request"]
            return self._answer(
                200, {}, {"items": service.sql("SELECT * FROM tickets WHERE request = ?", request)}
            )
        found = service.sql("SELECT * FROM tickets WHERE id = ?", unquote(url.path.removeprefix("/tickets/")))
        return self._answer(200, {}, found[0]) if found else self._answer(404)

    def do_POST(self):
        service, fault = self.server.service, self.server.service.fault
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if fault == "timeout before the write":
            return service.released.wait()
        if self.path == "/tickets":
            fields |= {"project": "HR"} if fault == "wrong project" else {}
            ids = [service.add(**fields) for _ in range({"no ticket": 0, "two tickets": 2}.get(fault, 1))]
            ticket = ids[0] if ids else 0
        else:
            ticket = int(self.path.removeprefix("/tickets/"))
            service.sql("UPDATE tickets SET title = ? WHERE id = ?", fields["title"], ticket)
            if fault == "restricted field":
                service.sql("UPDATE tickets SET owner = 'nobody' WHERE id = ?", ticket)
        if fault == "timeout after the write":
            return service.released.wait()
        return self._answer(200, {}, {"status": "ok", "id": ticket})

    def _answer(self, status, headers=None, body=b""):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ((headers or {}) | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
