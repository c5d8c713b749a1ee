"""The OTLP/HTTP receiver."""

import asyncio
from functools import partial

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from cleanstretch.ingest.otlp.decode import Encoding, Signal, check_size
from cleanstretch.model import limits
from cleanstretch.server.listening.access import AccessTokens
from cleanstretch.server.receivers.inflate import ENCODINGS, Inflater
from cleanstretch.server.receivers.room import Room
from cleanstretch.server.receivers.sink import (
    REFUSING_ERRORS,
    RETRY_SECONDS,
    OnRefusal,
    RefusalError,
    Sink,
    as_refusal,
    export_response,
    require_ingest_right,
)

_PROTOBUF = "application/x-protobuf"
_JSON = "application/json"
_CONTENT_TYPES: dict[str, Encoding] = {_PROTOBUF: "protobuf", _JSON: "json"}
_SIGNALS: dict[str, Signal] = {"/v1/traces": "traces", "/v1/logs": "logs"}
_READ_BYTES = 1 << 16
_TURN_SECONDS = 0.005
"""How long one request may inflate before the others get a turn."""
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    503: {"Retry-After": str(RETRY_SECONDS)},
}


def otlp_app(sink: Sink, tokens: AccessTokens, on_refusal: OnRefusal, room: Room) -> web.Application:
    """Serve it on a port of its own: as a sub-application it would lose control of inflation."""
    app = web.Application(handler_args={"auto_decompress": False})
    app.router.add_get("/healthz", _healthy)
    app.router.add_post("/v1/metrics", _discard)
    app.router.add_route("*", "/{path:.*}", partial(_export, sink, tokens, on_refusal, room))
    return app


class _Body:
    """A request's inflated body, which counts against the room until it is released."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._pieces: list[bytes] = []
        self._size = 0

    def add(self, piece: bytes) -> None:
        check_size(self._size + len(piece))
        self._room.take(len(piece))
        self._size += len(piece)
        if piece:
            self._pieces.append(piece)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)

    def release(self) -> None:
        self._room.release(self._size)


async def _healthy(request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _discard(request: web.Request) -> web.Response:
    """An SDK sends its metrics to the same address unasked. They are not read, and that is no fault."""
    return _respond(request, Empty())


async def _export(
    sink: Sink, tokens: AccessTokens, on_refusal: OnRefusal, room: Room, request: web.Request
) -> web.Response:
    body = _Body(room)
    try:
        require_ingest_right(tokens, request.headers.get(hdrs.AUTHORIZATION))
        signal, encoding = _route(request)
        await _receive(request, body)
        return _respond(request, export_response(signal, await sink.accept(body.take(), signal, encoding)))
    except REFUSING_ERRORS as error:
        refusal = as_refusal(error)
        on_refusal(refusal.reason)
        status = Status(code=refusal.answer.grpc_code, message=str(refusal))
        return _respond(request, status, refusal.answer.http_status)
    finally:
        body.release()


def _route(request: web.Request) -> tuple[Signal, Encoding]:
    if request.path not in _SIGNALS:
        raise RefusalError("not_found", f"this port takes only {' and '.join(_SIGNALS)}")
    if request.method != hdrs.METH_POST:
        raise RefusalError("method", "send an export request with POST")
    if request.content_type not in _CONTENT_TYPES:
        raise RefusalError("media_type", f"Content-Type must be {_PROTOBUF} or {_JSON}")
    return _SIGNALS[request.path], _CONTENT_TYPES[request.content_type]


async def _receive(request: web.Request, body: _Body) -> None:
    compression = request.headers.get(hdrs.CONTENT_ENCODING, "").strip().lower()
    if compression not in ("", "identity", *ENCODINGS):
        raise RefusalError("media_type", "Content-Encoding must be gzip, deflate, zstd or absent")
    check_size(request.content_length or 0)
    inflater = Inflater(compression) if compression in ENCODINGS else None
    clock = asyncio.get_running_loop().time
    turn_began = clock()
    sent = 0
    try:
        async with asyncio.timeout(limits.RECEIVING_SECONDS):
            async for chunk in request.content.iter_chunked(_READ_BYTES):
                sent += len(chunk)
                check_size(sent)
                for piece in inflater.feed(chunk) if inflater else (chunk,):
                    body.add(piece)
                    if clock() - turn_began > _TURN_SECONDS:
                        await asyncio.sleep(0)
                        turn_began = clock()
    except TimeoutError:
        raise RefusalError(
            "not_received", f"a body must arrive within {limits.RECEIVING_SECONDS} s"
        ) from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise RefusalError("not_received", "the body did not arrive whole") from None
    if inflater:
        inflater.finish()


def _respond(request: web.Request, message: Message, status: int = 200) -> web.Response:
    if request.content_type == _PROTOBUF:
        body, content_type = message.SerializeToString(), _PROTOBUF
    else:
        body, content_type = MessageToJson(message, indent=None).encode(), _JSON
    return web.Response(body=body, status=status, content_type=content_type, headers=_HEADERS.get(status))
