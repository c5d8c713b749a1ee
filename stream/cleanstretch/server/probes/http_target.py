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
from cleanstretch.model.policy.probes import Probe
from cleanstretch.server.probes.answers import records_in
from cleanstretch.server.probes.pages import has_more, next_page
from cleanstretch.server.probes.records import ProbeError, UnusableValueError, too_large
from cleanstretch_detectors.values import as_text

# Many servers and proxies decode a path before they split it, so encoding these is not enough.
_RESHAPES_PATH = re.compile(r"[/\\;\x00-\x1f]|%(?:2[ef]|5c|25)|^[.\s]+$", re.IGNORECASE)
_ABSENT = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)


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
    session: aiohttp.ClientSession, base: str, headers: dict[str, str], probe: Probe, values: dict[str, Any]
) -> list[Any]:
    """The records of every page. Only some of them if those are already more than the probe expects."""
    template = probe.get or ""
    path = filled(template, values)
    records: list[Any] = []
    sizes: list[int] = []
    try:
        root = str(URL(base)).rstrip("/")
        url: URL | None = URL(root + path, encoded=True)
        while url and _is_under(url, URL(root)) and len(sizes) < limits.PROBE_PAGES:
            async with session.get(url, headers=headers, allow_redirects=False) as response:
                # A collection that is not found is a wrong address, and no evidence against the agent.
                if response.status in _ABSENT and _in_path(template) and not sizes:
                    return []
                body = await _body_of(response, limits.PROBE_BYTES - sum(sizes))
            found, envelopes = records_in(_decoded(body), probe.records, probe.compared_fields)
            if found and found == records[-len(found) :]:
                break  # The server did not take the cursor, and gave the same page again.
            sizes.append(len(body))
            records += found
            url = next_page(response, envelopes)
            if not url and not has_more(response, envelopes, len(records), len(sizes)):
                return records
    except (aiohttp.ClientError, ValueError) as error:
        raise ProbeError(f"The request failed with {type(error).__name__}.") from None
    if len(records) > probe.count:
        return records
    raise ProbeError(
        "The target's answer has more pages than could be read, and they could hold other records. "
        "Narrow the probe, or ask for a larger page."
    )


def _is_under(url: URL, root: URL) -> bool:
    """The target's headers hold its secrets, so a link to anywhere else is not followed."""
    same_server = (url.scheme, url.host, url.port) == (root.scheme, root.host, root.port)
    return same_server and f"{url.path}/".startswith(f"{root.path.rstrip('/')}/")


async def _body_of(response: aiohttp.ClientResponse, room: int) -> bytes:
    if response.status != HTTPStatus.OK:
        aside = " A probe follows no redirect." if 300 <= response.status < 400 else ""
        raise ProbeError(f"The target answered HTTP {response.status}.{aside}")
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > room:
            raise too_large()
    return bytes(body)


def _decoded(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise ProbeError("The target's answer is not JSON.") from None
