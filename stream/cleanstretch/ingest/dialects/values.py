"""Attribute values of any type and size, as names, numbers and plain JSON within the limits."""

import json
import math
import re
from typing import Any

import msgspec

from cleanstretch.ingest.dialects.reprs import REPR_START, parse_repr
from cleanstretch.ingest.otlp.records import Attributes
from cleanstretch.model.limits import NAME_CHARACTERS, NESTING, PAYLOAD_CHARACTERS
from cleanstretch_detectors.values import MISSING

PLACEHOLDERS = frozenset(
    {"__REDACTED__", "[REDACTED]", "<elided>", "<not serializable>", "<not specified>", "redacted-by-litellm"}
    | {"readacted"}  # as OpenTelemetry's first OpenAI Agents instrumentation spells it
)
"""What instrumentations write in place of content that they do not capture."""

_CONSTANTS = {"null": None, "None": None, "true": True, "True": True, "false": False, "False": False}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.(?:0|[0-9]{0,5}[1-9]))?")
_STRUCTURE_START = re.compile(r"""\s*+(?:\{\s*+["']|\[\s*+[-\[{"'0-9])""")
_QUOTED = re.compile(r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?""", re.DOTALL)
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_pack = msgspec.msgpack.Encoder().encode


def first(attributes: Attributes, keys: tuple[str, ...]) -> Any:
    """The value of the first of these keys that is set, else None."""
    for key in keys:
        if key in attributes and (value := attributes[key]) is not None:
            return value
    return None


def encodable(text: str) -> str:
    """The text without lone surrogates, so that it can be encoded as UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def as_name(value: Any) -> str:
    if type(value) is str:
        return value[:NAME_CHARACTERS] if value.isascii() else encodable(value[:NAME_CHARACTERS])
    if type(value) is int and value.bit_length() <= 128:
        return str(value)
    return as_name(int(value)) if type(value) is float and value.is_integer() else ""


def as_word(value: Any) -> str:
    """A value from a fixed vocabulary, in lower case."""
    return value[:NAME_CHARACTERS].strip().lower() if type(value) is str else ""


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_count(value: Any) -> int | None:
    number = value if value is None or type(value) is int else as_number(value)
    return int(number) if number is not None and 0 <= number < 2**53 else None


def is_true(value: Any) -> bool:
    return as_word(value) in ("true", "1", "yes") if type(value) is str else value == 1


def as_object(value: Any) -> dict[str, Any]:
    """An object, whether structured or in JSON text. Anything else is empty."""
    if type(value) is str:
        value = parse_json(value)
    return value if type(value) is dict else {}


def as_list(value: Any) -> list[Any]:
    if type(value) is str:
        value = parse_json(value)
    return value if type(value) is list else []


def is_placeholder(value: Any) -> bool:
    return type(value) is str and len(value) < 32 and value in PLACEHOLDERS


def parse_json(text: str) -> Any:
    """The value that the JSON text spells, or MISSING."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        pass
    try:
        # Python's encoder, which most instrumentations use, also writes NaN and lone surrogates.
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return MISSING


def whole_object(value: Any) -> dict[str, Any] | None:
    """A fast path for `parsed` followed by `bounded`, when the text is a strict JSON object within the limits."""
    if type(value) is not str or value[:1] != "{" or len(value) > PAYLOAD_CHARACTERS // 8:
        return None
    if len(value) > 2 * NESTING and value.count("{") + value.count("[") > NESTING:
        return None
    try:
        found: dict[str, Any] = _decode(value)
        _pack(found)  # It refuses an integer that is too long to store.
    except (ValueError, OverflowError):
        return None
    return found


def parsed(value: Any) -> Any:
    """What a text spells in JSON or as a Python repr. Any other value stays as it is."""
    while type(value) is str and value:
        text = value.strip()
        if text.startswith(("{", "[", '"')):
            inner = parse_json(text)
            if inner is MISSING and REPR_START.match(text):
                inner = parse_repr(text)
        elif len(text) < 24 and text in _CONSTANTS:
            return _CONSTANTS[text]
        elif _NUMBER.fullmatch(text):  # not "007" or "1.10", which a number would spell differently
            return float(text) if "." in text else int(text)
        else:
            inner = parse_repr(text) if REPR_START.match(text) else MISSING
        if inner is MISSING:
            break
        value = inner
    return value


def is_cut_off(text: str) -> bool:
    """Whether text that did not parse opens a structure that it never closes."""
    if not _STRUCTURE_START.match(text):
        return False
    bare = _QUOTED.sub("", text)
    return bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]")


def storable_json(value: Any) -> bytes | None:
    """The value as JSON, or None if it has an integer beyond 64 bits, a lone surrogate, or endless nesting."""
    try:
        _pack(value)
        return _encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None


def bounded(value: Any) -> tuple[Any, bool]:
    """The value as plain JSON within the limits, and whether any of it is missing."""
    if type(value) is str:
        return encodable(value[:PAYLOAD_CHARACTERS]), len(value) > PAYLOAD_CHARACTERS or is_cut_off(value)
    if encoded := storable_json(value):
        shallow = len(encoded) <= 2 * NESTING or encoded.count(b"{") + encoded.count(b"[") <= NESTING
        if shallow and len(encoded) <= PAYLOAD_CHARACTERS and b"null" not in encoded:  # NaN prints as null
            return value, False
    pruner = _Pruner()
    return pruner.copy(value, NESTING), pruner.truncated


class _Pruner:
    """Copies a value until its depth or its size runs out."""

    def __init__(self) -> None:
        self.room = PAYLOAD_CHARACTERS
        self.truncated = False

    def copy(self, value: Any, levels: int) -> Any:
        self.room -= 1
        if type(value) is str:
            kept = value[: max(self.room, 0)]
            self.truncated |= len(kept) < len(value)
            self.room -= len(kept)
            return encodable(kept)
        if type(value) is float:
            return value if math.isfinite(value) else str(value)
        if type(value) is int and not -(2**63) <= value < 2**64:
            # As text it keeps every digit. Python refuses to print the very longest in decimal.
            return self.copy(str(value) if value.bit_length() < 14_000 else hex(value), levels)
        if type(value) not in (dict, list):
            return value
        if not levels:
            self.truncated = True
            return None
        if type(value) is list:
            return [self.copy(item, levels - 1) for item in value if self._has_room()]
        return {
            self.copy(key, 0): self.copy(item, levels - 1) for key, item in value.items() if self._has_room()
        }

    def _has_room(self) -> bool:
        self.truncated |= self.room <= 0
        return self.room > 0
