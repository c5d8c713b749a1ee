"""Serves each declared operation as a JSON route."""

import asyncio
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from cleanstretch.ledger.tables.run_filter import FILTER_FIELDS, RunFilter
from cleanstretch.model.errors import InputError
from cleanstretch.server.api import operations
from cleanstretch.server.api.field_errors import in_plain_words
from cleanstretch.server.api.openapi import description
from cleanstretch.server.api.operation import Operation
from cleanstretch.server.routes.middleware import LISTENING, authorize, host_of


def add_api(app: web.Application) -> None:
    for operation in operations():
        app.router.add_route(operation.method, route_of(operation.path), partial(_serve, operation))
    app.router.add_get("/api/openapi.json", _describe)
    app.router.add_get("/api/otlp", _give_otlp_url)


def route_of(path: str) -> str:
    """aiohttp's own pattern for a field would refuse braces, which a transcript's id may hold."""
    return path.replace("}", ":[^/]+}")


def query_fields(request: web.Request) -> dict[str, Any]:
    """The query's fields without the empty ones, which a form sends too."""
    return {name: value for name, value in request.query.items() if value}


def otlp_url(request: web.Request) -> str:
    """The OTLP/HTTP address, as this client would reach it."""
    listening = request.app[LISTENING]
    return f"{'https' if listening.tls else 'http'}://{host_of(request)}:{listening.otlp_http_port}"


async def _give_otlp_url(request: web.Request) -> web.Response:
    authorize(request, "ingest")
    return web.json_response({"url": otlp_url(request)})


async def _describe(request: web.Request) -> web.Response:
    authorize(request, "read")
    return web.json_response(await asyncio.to_thread(description))


async def _serve(operation: Operation[Any, Any], request: web.Request) -> web.Response:
    caller = authorize(request, operation.right)
    try:
        if operation.method == "GET":
            fields = query_fields(request)
            if issubclass(operation.request, RunFilter):
                times = (one for one in FILTER_FIELDS if one.is_time and one.name in fields)
                fields |= {one.name: one.parse(fields[one.name]) for one in times}
        else:
            fields = msgspec.json.decode(await request.read(), type=dict[str, Any])
        question = msgspec.convert(
            fields | dict(request.match_info), operation.request, strict=operation.method == "POST"
        )
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(in_plain_words(error)) from None
    body = await asyncio.to_thread(lambda: msgspec.json.encode(operation.handle(caller, question)))
    return web.Response(body=body, content_type="application/json")
