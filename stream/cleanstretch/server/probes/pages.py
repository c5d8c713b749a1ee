"""Whether an answer is one page of several, and where the next one is."""

from collections.abc import Iterator
from typing import Any

from aiohttp import ClientResponse
from yarl import URL

from cleanstretch.server.probes.answers import has_id
from cleanstretch.server.probes.records import plain_key

_HOLDERS = frozenset({"meta", "metadata", "responsemetadata", "links", "paging", "pagination", "pageinfo"})
_NEXT = frozenset(
    {"next", "nextpage", "nexturl", "nextlink", "nextpageurl", "nextrecordsurl", "odatanextlink"}
)
_CURSORS = {"nextPageToken": "pageToken", "next_page_token": "page_token", "next_cursor": "cursor"}
"""The parameter that takes each of these fields back to the server."""
_MORE = frozenset(
    {"hasmore", "hasnext", "hasnextpage", "more", "truncated", "istruncated", "incompleteresults", "timedout"}
    | {"nextcursor", "nextpagetoken", "nexttoken", "nextoffset", "continue", "continuationtoken"}
    | {"lastevaluatedkey"}
)
_LAST = frozenset({"islast", "last", "done"})
_TOTALS = frozenset(
    {"total", "count", "totalcount", "totalsize", "totalresults", "totalitems", "totalelements", "odatacount"}
)


def next_page(response: ClientResponse, envelopes: list[Any]) -> URL | None:
    if link := response.links.get("next"):
        return URL(link["url"])
    for key, value in _fields(envelopes):
        if plain_key(key) in _NEXT:
            address = value.get("href", value.get("link")) if isinstance(value, dict) else value
            if isinstance(address, str) and address.startswith(("http://", "https://", "/", "?")):
                return response.url.join(URL(address))
        elif key in _CURSORS and value and isinstance(value, str):
            return response.url.update_query({_CURSORS[key]: value})
    return None


def has_more(response: ClientResponse, envelopes: list[Any], records: int, pages: int) -> bool:
    """Whether the last page that could be reached says that there are records beyond those read."""
    totals = [
        response.headers.get(name, "").rpartition("/")[2] for name in ("X-Total-Count", "Content-Range")
    ]
    for key, value in _fields(envelopes):
        word = plain_key(key)
        if (value and (word in _MORE or word in _NEXT)) or (word in _LAST and value is False):
            return True
        if word in ("totalpages", "pages", "lastpage", "pagecount") and type(value) is int and value > pages:
            return True
    # In a record with an id of its own, such as an order, `total` is no count of what it lists.
    for key, value in _fields([one for one in envelopes if isinstance(one, dict) and not has_id(one)]):
        if plain_key(key) in _TOTALS:
            totals.append(str(value.get("value") if isinstance(value, dict) else value))
    return any(total.isdecimal() and float(total) > records for total in totals)


def _fields(envelopes: list[Any]) -> Iterator[tuple[str, Any]]:
    for envelope in envelopes:
        for key, value in envelope.items() if isinstance(envelope, dict) else ():
            if plain_key(key) in _HOLDERS:
                yield from _fields([value])
            else:
                yield key, value
