"""Tokens and TLS on every port of a real server."""

import http.client
import json
import ssl
import urllib.request
from base64 import b64encode
from urllib.parse import urlsplit

import grpc
import pytest

from cleanstretch.server.api import operations
from cleanstretch.server.listening.access import token_digest
from cleanstretch.server.web.site import PAGES
from tests.support.exports import POLICY, refund_request
from tests.support.otlp_requests import as_json, as_protobuf
from tests.support.receiving import certificate
from tests.support.server import Served, eventually

RIGHTS = ("ingest", "read", "review")
SERVICES = ("trace.v1.TraceService", "logs.v1.LogsService")


class Secured(Served):
    def __init__(self, folder):
        tls, self.authority = certificate(folder)
        tokens = [
            {"name": f"{one}-team", "rights": [one], "sha256": token_digest(f"{one}-key")} for one in RIGHTS
        ]
        (folder / "tokens.yaml").write_text(json.dumps({"version": 1, "tokens": tokens}))
        (folder / "policy.yaml").write_text(POLICY)
        files = {"tokens": "tokens.yaml", "policy": "policy.yaml", "tls-cert": tls.cert, "tls-key": tls.key}
        super().__init__(folder, *(f"--{option}={folder / file}" for option, file in files.items()))

    def ask(self, url, right, method="GET", body=None, authorization=None):
        parts = urlsplit(url)
        trusting = ssl.create_default_context(cafile=self.authority)
        connection = http.client.HTTPSConnection(parts.netloc, context=trusting, timeout=30)
        headers = {"Content-Type": "application/json"}
        if right or authorization:
            headers["Authorization"] = authorization or f"Bearer {right}-key"
        try:
            connection.request(method, parts.path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Secured(tmp_path_factory.mktemp("secured")) as server:
        yield server


def refusals_without(right):
    return {None: 401, "guessed": 401} | {other: 403 for other in RIGHTS if other != right}


def filled(path):
    return "/".join("1" * 32 if part.startswith("{") else part for part in path.split("/"))


@pytest.mark.parametrize("path", ["/v1/traces", "/v1/logs"])
def test_otlp_over_http_needs_the_ingest_right(server, path):
    for right, status in (refusals_without("ingest") | {"ingest": 200}).items():
        assert server.ask(server.otlp_http + path, right, "POST", b"{}")[0] == status


@pytest.mark.parametrize("service", SERVICES)
def test_otlp_over_grpc_needs_the_ingest_right(server, service):
    credentials = grpc.ssl_channel_credentials(server.authority.read_bytes())
    with grpc.secure_channel(urlsplit(server.otlp_grpc).netloc, credentials) as channel:
        export = channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")
        for right, status in refusals_without("ingest").items():
            with pytest.raises(grpc.RpcError) as refused:
                export(b"", metadata=[("authorization", f"Bearer {right}-key")] if right else [])
            assert refused.value.code().name == {401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED"}[status]
        assert export(b"", metadata=[("authorization", "Bearer ingest-key")]) == b""


def test_every_operation_page_and_the_metrics_need_their_right(server):
    routes = [(one.method, one.path, one.right) for one in operations()]
    routes += [("GET", path, "read") for path in ("/metrics", *(page.path for page in PAGES))]
    for method, path, needed in routes:
        url, body = server.web + filled(path), b"{}" if method == "POST" else None
        for right, status in refusals_without(needed).items():
            assert server.ask(url, right, method, body)[0] == status, (path, right)
        assert server.ask(url, needed, method, body)[0] in (200, 400, 404), path
    assert not [path for method, path, right in routes if method == "POST" and right == "read"]


def test_a_browser_gives_the_token_as_its_password_and_health_needs_none(server):
    basic = "Basic " + b64encode(b"anyone:read-key").decode()
    assert server.ask(server.web + "/", None, authorization=basic)[0] == 200
    assert [server.ask(server.web + path, None)[0] for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_review_made_with_a_command_is_recorded_under_the_tokens_name(server, command, monkeypatch):
    urllib.request.install_opener(None)  # Newer Pythons keep the authorities of the first request.
    monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
    run = as_json(refund_request(1, blind=True))
    assert server.ask(server.otlp_http + "/v1/traces", "ingest", "POST", run)[0] == 200

    def runs():
        return json.loads(command("runs", "--url", server.web, "--token", "read-key", "--format", "json")[1])[
            "runs"
        ]

    finding = eventually(runs)[0]["findings"][0]["id"]
    review = [
        "review",
        finding,
        "--confirm",
        "--reason",
        "Seen.",
        "--owner",
        "someone-else",
        "--url",
        server.web,
        "--token",
    ]
    assert "lacks the review right" in command(*review, "read-key")[2]
    assert command(*review, "review-key")[0] == 0
    assert runs()[0]["findings"][0]["review"]["by"] == "review-team"
    assert "-key" not in server.log.read_text()


def test_no_port_answers_without_tls(server):
    for url in (server.web, server.otlp_http):
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
        connection.request("GET", "/healthz")
        with pytest.raises((ConnectionError, http.client.HTTPException)):
            connection.getresponse()
        connection.close()
    with grpc.insecure_channel(urlsplit(server.otlp_grpc).netloc) as channel:
        export = channel.unary_unary(f"/opentelemetry.proto.collector.{SERVICES[0]}/Export")
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            export(as_protobuf(refund_request(2)), metadata=[("authorization", "Bearer ingest-key")])


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_it_will_not_listen_beyond_localhost_without_a_token(tmp_path, command, monkeypatch, host):
    monkeypatch.setattr(
        "cleanstretch.cli.commands.serve.open_ledger", lambda *_, **__: pytest.fail("it went on to start")
    )
    code, _, errors = command("serve", "--host", host, "--data", tmp_path)
    assert (code, "Give --tokens FILE" in errors) == (2, True)
