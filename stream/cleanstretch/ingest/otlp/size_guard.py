"""Counts a request's parts before it is parsed, since an empty span is 2 bytes sent and 200 in memory."""

from functools import cache
from typing import NoReturn

import msgspec
from google.protobuf.descriptor import Descriptor
from msgspec import Raw

from cleanstretch.model import limits
from cleanstretch.model.errors import TooLargeError

_RECORD_DEPTH = 3
"""Spans and log records are at this depth, under resources and scopes."""
_TEXT = bytes(range(0x20, 0x100))
_LENGTH_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}

_Layout = dict[int, "_Layout"]
"""By tag, the fields that are messages."""


def _too_many_records() -> NoReturn:
    raise TooLargeError(f"a request may hold {limits.REQUEST_RECORDS:,} records: send smaller batches")


def _too_many_parts() -> NoReturn:
    raise TooLargeError(
        f"a request may hold {limits.REQUEST_PARTS:,} keys, values and events: send smaller batches"
    )


def check_protobuf(body: bytes, kind: Descriptor) -> None:
    """Raises if the request has too many records or parts. A malformed one is left for the parser to report."""
    if len(body) <= 2 * limits.REQUEST_RECORDS:
        return
    # Only a short message is much larger once parsed, and its length is written as a byte below 32.
    dense = len(body) > limits.REQUEST_PARTS and len(body.translate(None, _TEXT)) > limits.REQUEST_PARTS
    deepest = limits.NESTING * 2 if dense else _RECORD_DEPTH
    by_depth = [0] * (deepest + 1)
    parts = [0, 0]  # Plain fields and messages. An attribute has two of each.
    at = 0
    within = [(len(body), _layout(kind))]
    while within:
        end, layout = within[-1]
        if at >= end:
            within.pop()
            continue
        tag, at = _varint(body, at)
        number, at = (0, at + _FIXED_BYTES[tag & 7]) if tag & 7 in _FIXED_BYTES else _varint(body, at)
        parts[tag in layout] += 1
        if max(parts) > limits.REQUEST_PARTS:
            _too_many_parts()
        depth = len(within)
        if tag in layout and depth <= _RECORD_DEPTH and tag == (0x0A if depth == 1 else 0x12):
            by_depth[depth] += 1
            if by_depth[depth] > limits.REQUEST_RECORDS:
                _too_many_records()
        if tag in layout and depth < deepest:
            within.append((min(at + number, end), layout[tag]))
        elif tag & 7 == _LENGTH_DELIMITED:
            at += number


def _varint(body: bytes, at: int) -> tuple[int, int]:
    if at < len(body) and body[at] < 0x80:
        return body[at], at + 1
    value = 0
    for place, byte in enumerate(body[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    return 0, len(body)


@cache
def _layout(kind: Descriptor) -> _Layout:
    layouts: dict[str, _Layout] = {}

    def of(message: Descriptor) -> _Layout:
        if message.full_name not in layouts:
            layout = layouts[message.full_name] = {}
            for field in message.fields:
                if field.message_type:
                    layout[field.number << 3 | _LENGTH_DELIMITED] = of(field.message_type)
        return layouts[message.full_name]

    return of(kind)


_FIELDS = msgspec.json.Decoder(dict[str, Raw] | None)
_ITEMS = msgspec.json.Decoder(list[Raw])


def check_json(body: bytes) -> None:
    """Brackets inside strings count as parts too, since each becomes an object when the string is read."""
    if len(body) <= 3 * limits.REQUEST_RECORDS:
        return
    parts = sum(map(body.count, (b"{", b"[", b"null")))
    if parts > limits.REQUEST_PARTS:
        _too_many_parts()
    if parts <= limits.REQUEST_RECORDS:
        return
    level: list[bytes | Raw] = [body]
    try:
        for _ in range(_RECORD_DEPTH):
            fields = (field for item in level for field in (_FIELDS.decode(item) or {}).values())
            level = [
                item for field in fields if memoryview(field)[0] == ord("[") for item in _ITEMS.decode(field)
            ]
            if len(level) > limits.REQUEST_RECORDS:
                _too_many_records()
    except (ValueError, RecursionError):
        return
