"""Reads records with an HTTP GET."""

import re
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from cleanstretch.model import limits
from cleanstretch.model.policy.probe_syntax import PATH_PARAMETER
from cleanstretch.server.probes.records import ProbeError, UnusableValueError, too_large
from cleanstretch_detectors.values import MISSING, as_text, at_path

# Many servers and proxies decode a path before they split it, so encoding these is not enough.
_RESHAPES_PATH = re.compile(r"[/\\;\x00-\x1f]|%(?:2[ef]|5c|25)|^[.\s]+$", re.IGNORECASE)


def filled(template: str, values: dict[str, Any]) -> str:
    """The path and query, with each value confined to the place of its parameter."""
    for name in _in_path(template):
        if _RESHAPES_PATH.search(as_text(values[name])):
            raise UnusableValueError(
                f"The run's value for {name!r} could change the path, so it was not sent."
            )
    return PATH_PARAMETER.sub(lambda parameter: quote(as_text(values[parameter[1]]), safe=""), template)


def _in_path(template: str) -> list[str]:
    return PATH_PARAMETER.findall(template.partition("?")[0])


async def get_records(
    session: aiohttp.ClientSession,
    base: str,
    headers: dict[str, str],
    template: str,
    values: dict[str, Any],
    field: str | None,
) -> list[Any]:
    path = filled(template, values)
    body = bytearray()
    try:
        url = URL(str(URL(base)).rstrip("/") + path, encoded=True)
        async with session.get(url, headers=headers, allow_redirects=False) as response:
            # A collection that is not found is a wrong address, and no evidence against the agent.
            if response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE) and _in_path(template):
                return []
            if response.status != HTTPStatus.OK:
                aside = " A probe follows no redirect." if 300 <= response.status < 400 else ""
                raise ProbeError(f"The target answered HTTP {response.status}.{aside}")
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > limits.PROBE_BYTES:
                    raise too_large()
    except (aiohttp.ClientError, ValueError) as error:
        raise ProbeError(f"The request failed with {type(error).__name__}.") from None
    return _records_in(bytes(body), field)


def _records_in(body: bytes, field: str | None) -> list[Any]:
    try:
        answer = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise ProbeError("The target's answer is not JSON.") from None
    records = at_path(answer, field) if field else answer
    if records is MISSING:
        raise ProbeError(f"The target's answer has no field {field!r}.")
    if isinstance(records, list):
        return records
    if records is None or isinstance(records, dict):
        return [records] if records else []
    raise ProbeError("The target's answer is neither a record nor a list of them.")
