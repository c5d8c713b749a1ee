import asyncio
import gzip
import zlib
from contextlib import asynccontextmanager

import aiohttp
import pytest
import zstandard
from aiohttp import web
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

from cleanstretch.model import limits
from cleanstretch.model.errors import OverloadedError, StorageError
from cleanstretch.model.events import LOST_SPAN
from cleanstretch.server.listening.access import AccessTokens
from cleanstretch.server.receivers.inflate import Inflater
from cleanstretch.server.receivers.otlp_http import otlp_app
from cleanstretch.server.receivers.room import Room
from tests.support.otlp_requests import SPAN, as_json, as_protobuf, log, logs, span, traces
from tests.support.receiving import TOKENS, RecordingSink, certificate, export_span

BODY = as_json(traces(span()))
JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zlib": zlib.compress,
    "zstd": zstandard.compress,
}


@asynccontextmanager
async def serving(sink, tokens, tls=None):
    runner = web.AppRunner(otlp_app(sink, tokens, sink.refusals.append, Room()))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls and tls.ssl_context()).start()
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def send(url, body=BODY, headers=JSON, method="POST"):
    async with aiohttp.request(method, url, data=body, headers=headers) as response:
        response.body = await response.read()
        return response


@pytest.fixture
def sink():
    return RecordingSink()


@pytest.fixture
async def url(sink):
    async with serving(sink, AccessTokens()) as base:
        yield f"{base}/v1/traces"


@pytest.mark.parametrize("compression", ["none", "gzip", "deflate"])
async def test_the_real_exporter(sink, url, compression):
    assert await export_span(OTLPSpanExporter(url, compression=Compression(compression)))
    assert [record.attributes for record in sink.records] == [{"a": "hello"}]


async def test_the_real_exporter_retries_after_overload(sink, url):
    sink.failures = [OverloadedError("busy")]
    assert await export_span(OTLPSpanExporter(url))
    assert (len(sink.records), sink.refusals) == (1, ["overloaded"])


async def test_the_real_exporter_with_tls_and_a_token(sink, tmp_path, monkeypatch):
    tls, authority = certificate(tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority))  # if set, it outranks the exporter's argument
    async with serving(sink, TOKENS, tls) as base:
        headers = {"Authorization": "Bearer sends"}
        assert await export_span(OTLPSpanExporter(f"{base}/v1/traces", str(authority), headers=headers))
    assert len(sink.records) == 1


async def test_answers_come_in_the_type_of_the_request(url):
    answer = await send(url, headers={"Content-Type": "Application/JSON; charset=utf-8"})
    assert (answer.status, answer.content_type, answer.body) == (200, "application/json", b"{}")
    answer = await send(url, as_protobuf(traces(span())), PROTOBUF)
    assert (answer.status, answer.content_type, answer.body) == (200, "application/x-protobuf", b"")
    answer = await send(url, b"\x0a\xff", PROTOBUF)
    assert (answer.status, Status.FromString(answer.body).code) == (400, 3)
    answer = await send(url, b"{")
    assert answer.status == 400
    assert "not valid JSON" in (await answer.json())["message"]


async def test_partial_success(sink, url):
    answer = await send(url, as_json(traces(span(), span(spanId=""))))
    assert (await answer.json())["partialSuccess"]["rejectedSpans"] == "1"
    answer = await send(url.replace("traces", "logs"), as_json(logs(log(), log(spanId="ab"))))
    assert (await answer.json())["partialSuccess"]["rejectedLogRecords"] == "1"
    assert [record.span_id == LOST_SPAN for record in sink.records] == [False, True, False]


@pytest.mark.parametrize("encoding", COMPRESSORS)
async def test_a_chunked_body_of_several_members(sink, url, encoding):
    body = b"".join(COMPRESSORS[encoding](part) for part in (BODY[:40], b"", BODY[40:]))

    async def chunks():
        for start in range(0, len(body), 50):
            yield body[start : start + 50]

    assert (await send(url, chunks(), {**JSON, "Content-Encoding": encoding.upper()})).status == 200
    assert sink.records[0].span_id == SPAN


@pytest.mark.parametrize("encoding", COMPRESSORS)
async def test_damaged_compression(sink, url, encoding):
    whole = COMPRESSORS[encoding](BODY)
    for body in (whole[:-2], whole + b"junk after it", BODY):
        answer = await send(url, body, {**JSON, "Content-Encoding": encoding})
        assert answer.status == 400
        assert encoding in (await answer.json())["message"]
    assert not sink.records


@pytest.mark.parametrize("encoding", COMPRESSORS)
async def test_the_size_limit_applies_after_inflation(sink, url, encoding, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 4 * limits.MIB)
    headers = {**JSON, "Content-Encoding": encoding}
    for size, status in ((limits.REQUEST_BYTES, 200), (limits.REQUEST_BYTES + 1, 413)):
        assert (await send(url, COMPRESSORS[encoding](BODY.ljust(size)), headers)).status == status
    assert sink.refusals == ["too_large"]


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_no_step_of_inflation_is_large(encoding):
    sizes = [len(piece) for piece in Inflater(encoding).feed(COMPRESSORS[encoding](bytes(24 * limits.MIB)))]
    assert sum(sizes) == 24 * limits.MIB
    assert max(sizes) < 9 * limits.MIB


async def test_bodies_in_progress_share_a_bound_and_give_it_back(sink, url, monkeypatch):
    monkeypatch.setattr(limits, "RECEIVING_BYTES", len(BODY) + 10)
    sink.may_store.clear()
    first = asyncio.create_task(send(url))
    await sink.entered.wait()
    assert (await send(url)).status == 503
    assert not first.done()
    sink.may_store.set()
    assert [(await first).status, (await send(url)).status] == [200, 200]


async def test_a_stalled_sender_does_not_keep_its_room(sink, url, monkeypatch):
    monkeypatch.setattr(limits, "RECEIVING_SECONDS", 0.05)

    async def stalling():
        yield BODY[:10]
        await asyncio.Event().wait()

    assert (await send(url, stalling())).status == 503
    assert sink.refusals == ["not_received"]


async def test_a_storage_failure_is_retryable(sink, url):
    sink.failures = [StorageError("the disk is full")]
    answer = await send(url)
    assert (answer.status, answer.headers["Retry-After"], sink.refusals) == (503, "1", ["storage"])


async def test_what_is_not_an_export_request(sink, url):
    assert (await send(url, headers={"Content-Type": "text/plain"})).status == 415
    assert (await send(url, headers={**JSON, "Content-Encoding": "br"})).status == 415
    answer = await send(url, method="GET")
    assert (answer.status, answer.headers["Allow"]) == (405, "POST")
    assert (await send(url.replace("traces", "spans"))).status == 404
    assert sink.refusals == ["media_type", "media_type", "method", "not_found"]


@pytest.mark.parametrize(("headers", "empty"), [(JSON, b"{}"), (PROTOBUF, b"")])
async def test_metrics_are_passed_over_without_a_refusal(sink, url, headers, empty):
    answer = await send(url.replace("traces", "metrics"), b"x" * 1_000_000, headers)
    assert (answer.status, answer.body, sink.refusals, sink.records) == (200, empty, [], [])


async def test_only_the_ingest_right_may_send(sink):
    async with serving(sink, TOKENS) as base:
        for token, status in (("", 401), ("wrong", 401), ("looks", 403), ("sends", 200)):
            headers = {**JSON, "Authorization": f"Bearer {token}".strip()}
            assert (await send(f"{base}/v1/traces", headers=headers)).status == status
        assert (await send(f"{base}/healthz", None, method="GET")).status == 200
    assert len(sink.records) == 1
