import asyncio
from contextlib import asynccontextmanager

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from cleanstretch.model import limits
from cleanstretch.model.errors import (
    CleanstretchError,
    InputError,
    OverloadedError,
    StorageError,
    TooLargeError,
)
from cleanstretch.server.listening.access import AccessTokens
from cleanstretch.server.receivers.otlp_grpc import start_otlp_grpc
from cleanstretch.server.receivers.room import Room
from tests.support.otlp_requests import as_protobuf, attribute, log, logs, span, traces
from tests.support.receiving import TOKENS, RecordingSink, certificate, export_span

BODY = as_protobuf(traces(span()))


@asynccontextmanager
async def serving(sink, tokens, tls=None):
    server, port = await start_otlp_grpc(sink, tokens, sink.refusals.append, Room(), "127.0.0.1", 0, tls)
    try:
        yield f"127.0.0.1:{port}"
    finally:
        await server.stop(None)


async def call(address, body=BODY, service="trace.v1.TraceService", **options):
    async with grpc.aio.insecure_channel(address) as channel:
        return await channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")(body, **options)


async def refusal(*arguments, **options):
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await call(*arguments, **options)
    return raised.value


@pytest.fixture
def sink():
    return RecordingSink()


@pytest.fixture
async def address(sink):
    async with serving(sink, AccessTokens()) as address:
        yield address


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
async def test_the_real_exporter_past_the_default_size_limit(sink, address, compression):
    text = "x" * 5_000_000
    assert await export_span(OTLPSpanExporter(address, insecure=True, compression=compression), text)
    assert [len(record.attributes["a"]) for record in sink.records] == [len(text)]


async def test_the_real_exporter_retries_after_overload(sink, address):
    sink.failures = [OverloadedError("busy")]
    assert await export_span(OTLPSpanExporter(address, insecure=True))
    assert (len(sink.records), sink.refusals) == (1, ["overloaded"])


async def test_the_real_exporter_with_tls_and_a_token(sink, tmp_path):
    tls, authority = certificate(tmp_path)
    credentials = grpc.ssl_channel_credentials(authority.read_bytes())
    async with serving(sink, TOKENS, tls) as address:
        headers = {"authorization": "Bearer sends"}
        assert await export_span(OTLPSpanExporter(address, False, credentials, headers))
    assert len(sink.records) == 1


async def test_an_empty_request_succeeds(address):
    assert await call(address, b"") == b""


async def test_logs_with_partial_success(sink, address):
    answer = await call(address, as_protobuf(logs(log(), log(spanId="ab"))), "logs.v1.LogsService")
    assert ExportLogsServiceResponse.FromString(answer).partial_success.rejected_log_records == 1
    assert [record.body for record in sink.records] == ["hi"]


async def test_a_storage_failure_says_when_to_retry_in_both_places(sink, address):
    sink.failures = [StorageError("the disk is full")]
    error = await refusal(address)
    trailers = error.trailing_metadata()
    (detail,) = Status.FromString(trailers["grpc-status-details-bin"]).details
    assert error.code() == grpc.StatusCode.UNAVAILABLE
    assert detail.value == trailers["google.rpc.retryinfo-bin"]
    assert RetryInfo.FromString(detail.value).retry_delay.seconds == 1


@pytest.mark.parametrize(
    ("failure", "code"),
    [(InputError("é" * 50_000), "INVALID_ARGUMENT"), (TooLargeError(), "RESOURCE_EXHAUSTED")],
)
async def test_a_final_refusal_does_not_invite_a_retry(sink, address, failure, code):
    sink.failures = [failure]
    error = await refusal(address)
    assert error.code().name == code
    assert "google.rpc.retryinfo-bin" not in error.trailing_metadata()


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
@pytest.mark.parametrize(("size", "reason"), [(10_000, "too_large"), (20_000, "not_received")])
async def test_the_size_limit_applies_after_inflation(sink, monkeypatch, compression, size, reason):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 10_000)
    body = as_protobuf(traces(span(attributes=attribute({"stringValue": "x" * size}))))
    async with serving(sink, AccessTokens()) as address:
        error = await refusal(address, body, compression=compression)
    assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert (sink.records, sink.refusals) == ([], [reason])


async def test_metrics_are_passed_over_without_a_refusal(sink, address):
    assert await call(address, b"x" * 2_000_000, "metrics.v1.MetricsService") == b""
    assert (sink.records, sink.refusals) == ([], [])


async def test_messages_in_progress_share_a_bound(sink, monkeypatch):
    monkeypatch.setattr(limits, "RECEIVING_BYTES", len(BODY) + 1)
    sink.may_store.clear()
    async with serving(sink, AccessTokens()) as address:
        held = asyncio.create_task(call(address))
        await sink.entered.wait()
        assert (await refusal(address)).code() == grpc.StatusCode.UNAVAILABLE
        sink.may_store.set()
        assert (await held, await call(address)) == (b"", b"")
    assert (len(sink.records), sink.refusals) == (2, ["overloaded"])


async def test_a_stalled_reader_gives_up_its_turn_when_another_waits(monkeypatch):
    monkeypatch.setattr(limits, "RECEIVING_BYTES", limits.REQUEST_BYTES)
    room, reading = Room(), asyncio.Event()

    async def stall():
        async with room.turn_to_read():
            reading.set()
            await asyncio.Event().wait()

    stalled = asyncio.create_task(stall())
    await reading.wait()
    async with room.turn_to_read():
        assert isinstance(stalled.exception(), TimeoutError)


async def test_only_the_ingest_right_may_send(sink):
    async with serving(sink, TOKENS) as address:
        assert (await refusal(address)).code() == grpc.StatusCode.UNAUTHENTICATED
        error = await refusal(address, metadata=[("authorization", "Bearer looks")])
        assert error.code() == grpc.StatusCode.PERMISSION_DENIED
    assert (sink.records, sink.refusals) == ([], ["unauthenticated", "forbidden"])


async def test_a_second_server_cannot_share_the_port(sink, address):
    with pytest.raises(CleanstretchError, match=f"{address}: the port is taken"):
        await start_otlp_grpc(
            sink, AccessTokens(), sink.refusals.append, Room(), "127.0.0.1", int(address.split(":")[1])
        )
