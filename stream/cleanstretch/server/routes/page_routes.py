"""Serves the built-in pages."""

import asyncio
from difflib import get_close_matches
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from cleanstretch.model.errors import InputError
from cleanstretch.server.api.field_errors import in_plain_words
from cleanstretch.server.api.operation import Caller
from cleanstretch.server.listening.access import secret_in
from cleanstretch.server.routes.api_routes import otlp_url, query_fields, route_of
from cleanstretch.server.routes.middleware import CONTEXT, LISTENING, DeniedError, principal_with
from cleanstretch.server.web.page import Page, Visit
from cleanstretch.server.web.rendering import SIGNED_OUT, Asset, assets, render, render_bare
from cleanstretch.server.web.site import PAGES

_MISSPELT = 0.8


def add_pages(app: web.Application) -> None:
    for page in PAGES:
        app.router.add_get(route_of(page.path), partial(_serve, page))
    app.router.add_post("/sign-out", _sign_out)
    app.router.add_get("/signed-out", _signed_out)
    for asset in assets().values():
        app.router.add_get(asset.path, partial(_send, asset))


async def _serve(page: Page[Any], request: web.Request) -> web.Response:
    principal = principal_with(request, "read")
    fields = _fields_of(page, query_fields(request) | dict(request.match_info))
    scheme = "https" if request.app[LISTENING].tls else "http"
    urls = otlp_url(request), f"{scheme}://{request.host}"
    visit = Visit(Caller(request.app[CONTEXT], principal.name), "review" in principal.rights, *urls)
    html = await asyncio.to_thread(lambda: render(visit, page.view(visit, fields)))
    return web.Response(text=html, content_type="text/html")


def _fields_of(page: Page[Any], given: dict[str, str]) -> Any:
    """Mail and chat programs add fields of their own to a link. A misspelt filter would show the wrong runs."""
    known = page.fields.__struct_fields__
    for name in given.keys() - known:
        for meant in get_close_matches(name.lower(), known, n=1, cutoff=_MISSPELT):
            raise InputError(f"This page has no field {name!r}. Did you mean {meant!r}?")
    try:
        return msgspec.convert(
            {name: given[name] for name in known if name in given}, page.fields, strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(in_plain_words(error)) from None


async def _sign_out(request: web.Request) -> web.Response:
    """Accepts only a dummy password, which the browser then remembers in place of the token."""
    if secret_in(request.headers.get("Authorization", "")) != SIGNED_OUT:
        raise DeniedError(401, "Signing out takes the password that the page gives.")
    return web.Response(status=204)


async def _signed_out(request: web.Request) -> web.Response:
    return web.Response(text=render_bare("signed_out.html"), content_type="text/html")


async def _send(asset: Asset, request: web.Request) -> web.Response:
    """Needs no token: it is the same in every installation, and the page that asks for a token uses it."""
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return web.Response(body=asset.body, content_type=asset.content_type, charset="utf-8", headers=headers)
