"""The OTLP/gRPC receiver. It hands on a message's bytes, so that only the sink parses them."""

from functools import partial
from typing import NoReturn

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from cleanstretch.ingest.otlp.decode import Signal, check_size
from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.listening.access import AccessTokens, Tls
from cleanstretch.server.receivers.room import Room
from cleanstretch.server.receivers.sink import (
    REFUSING_ERRORS,
    RETRY_SECONDS,
    Accepted,
    OnRefusal,
    RefusalError,
    Sink,
    as_refusal,
    export_response,
    require_ingest_right,
)

_SERVICES: dict[str, Signal] = {
    "opentelemetry.proto.collector.trace.v1.TraceService": "traces",
    "opentelemetry.proto.collector.logs.v1.LogsService": "logs",
}
_METRICS = "opentelemetry.proto.collector.metrics.v1.MetricsService"
_WINDOW_BYTES = 256 << 10
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_MESSAGE_CHARACTERS = 500
"""The message travels in the trailers twice, and clients refuse trailers past 8 KB."""


async def start_otlp_grpc(
    sink: Sink,
    tokens: AccessTokens,
    on_refusal: OnRefusal,
    room: Room,
    host: str,
    port: int,
    tls: Tls | None = None,
) -> tuple[grpc.aio.Server, int]:
    """The running server and its port, which the system picks if `port` is 0."""
    credentials = tls.grpc_credentials() if tls else None
    # A message that gRPC refuses by itself looks here like a sender who gave up, so its own limit lies higher.
    # With SO_REUSEPORT, a second server on the port would silently take half of each trace.
    server = grpc.aio.server(
        options=[
            ("grpc.max_receive_message_length", limits.REQUEST_BYTES * 5 // 4),
            ("grpc.so_reuseport", 0),
            # A call that waits for its turn holds only its first window, which probing would widen to megabytes.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", _WINDOW_BYTES),
        ]
    )
    handlers = {
        name: partial(_export, sink, tokens, on_refusal, room, one) for name, one in _SERVICES.items()
    }
    for service, handler in (handlers | {_METRICS: partial(_discard)}).items():
        # A stream of one message is a unary call on the wire, and lets the token be checked first.
        export: grpc.RpcMethodHandler[bytes, bytes]
        export = grpc.stream_unary_rpc_method_handler(handler)
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {"Export": export})])
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        bound = (
            server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        )
    except RuntimeError:
        await server.stop(None)
        raise CleanstretchError(
            f"cannot listen for OTLP/gRPC on {address}: the port is taken, or the address is not local"
        ) from None
    await server.start()
    return server, bound


async def _export(
    sink: Sink,
    tokens: AccessTokens,
    on_refusal: OnRefusal,
    room: Room,
    signal: Signal,
    _messages: object,
    context: "grpc.aio.ServicerContext[bytes, bytes]",
) -> bytes:
    try:
        headers = (value for key, value in context.invocation_metadata() or () if key == "authorization")
        require_ingest_right(tokens, str(next(headers, "")))
        accepted = await _accept(sink, room, await _receive(context, room), signal)
    except REFUSING_ERRORS as error:
        refusal = as_refusal(error)
    else:
        return export_response(signal, accepted).SerializeToString()
    # Outside the handler, whose traceback would keep the message in memory.
    on_refusal(refusal.reason)
    return await _abort(context, refusal)


async def _accept(sink: Sink, room: Room, body: bytes, signal: Signal) -> Accepted:
    room.take(len(body))
    try:
        return await sink.accept(body, signal, "protobuf")
    finally:
        room.release(len(body))


async def _discard(_messages: object, _context: object) -> bytes:
    """An SDK sends its metrics to the same address unasked. They are not read, and that is no fault."""
    return b""


async def _receive(context: "grpc.aio.ServicerContext[bytes, bytes]", room: Room) -> bytes:
    try:
        async with room.turn_to_read():
            body: object = await context.read()
    except TimeoutError:
        raise RefusalError("not_received", "the message did not arrive in time") from None
    if not isinstance(body, bytes):
        # gRPC has already ended the call: the message was far too large, or the sender gave up.
        raise RefusalError("not_received", "the call held no readable message")
    check_size(len(body))
    return body


async def _abort(context: "grpc.aio.ServicerContext[bytes, bytes]", refusal: RefusalError) -> NoReturn:
    status = Status(code=refusal.answer.grpc_code, message=str(refusal)[:_MESSAGE_CHARACTERS])
    trailers = []
    if refusal.retryable:
        # The specification puts RetryInfo in the details; Python's exporter looks in a trailer of its own.
        retry = RetryInfo(retry_delay={"seconds": RETRY_SECONDS})
        status.details.add().Pack(retry)
        trailers.append(("google.rpc.retryinfo-bin", retry.SerializeToString()))
    trailers.append(("grpc-status-details-bin", status.SerializeToString()))
    await context.abort(_CODES[status.code], status.message, tuple(trailers))
