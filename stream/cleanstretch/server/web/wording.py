"""Values as a page shows them. Each function here is a filter in the templates."""

import re
from datetime import UTC, datetime
from hashlib import blake2b
from math import ceil
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from markupsafe import Markup

from cleanstretch_detectors.rules import built_in
from cleanstretch_detectors.runtime.explanations import summary
from cleanstretch_detectors.values import clip

# Controls, direction marks, and characters that draw nothing. The joiners stay: scripts and emoji need them.
_UNSEEN = re.compile(
    r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    r"\ud800-\udfff\U000e0000-\U000e007f]"
)
_BETWEEN_WORDS = re.compile(r"(?<=[_/.])(?=[^\W_])|(?<=[a-z])(?=[A-Z][a-z])")
_BACKTICKS = re.compile("`([^`]+)`")
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def visible(text: str) -> str:
    """With an escape in place of each character that could hide or reorder its neighbours."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def number(value: float) -> str:
    return f"{value:,.0f}"


def counted(value: float, noun: str, plural: str = "") -> str:
    return f"{number(value)} {noun if value == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """A share that is neither none nor all is never rounded to look so."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def at_most(bound: float) -> str:
    """Rounded up, so that it is still a bound."""
    return f"≤ {percent(ceil(round(bound * 1000, 9)) / 1000)}"


def duration(seconds: float) -> str:
    if seconds < 0.0005:
        return "<1 ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else span(seconds)


def span(seconds: float) -> str:
    """In its largest unit, and the next where that adds something."""
    size, unit = next((pair for pair in _UNITS if seconds >= pair[0]), _UNITS[-1])
    whole, rest = divmod(int(max(seconds, 0)), size)
    smaller = next((pair for pair in _UNITS if pair[0] < size), None)
    more = f" {rest // smaller[0]} {smaller[1]}" if smaller and whole < 10 and rest >= smaller[0] else ""
    return f"{whole:,} {unit}{more}"


def moment(nanoseconds: int, form: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return datetime.fromtimestamp(nanoseconds // 10**9, UTC).strftime(form)


def day(nanoseconds: int) -> str:
    return moment(nanoseconds, "%d %b").lstrip("0")


def ago(nanoseconds: int, now: int) -> str:
    seconds = (now - nanoseconds) / 1e9
    if not -60 < seconds < 86400:
        same_year = moment(nanoseconds, "%Y") == moment(now, "%Y")
        return day(nanoseconds) + moment(nanoseconds, ", %H:%M" if same_year else " %Y")
    return "just now" if seconds < 5 else " ".join([*span(seconds).split()[:2], "ago"])


def _json(value: Any, indent: int) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()


def inline(value: Any, width: int) -> str:
    """Arguments or a result on one line."""
    if isinstance(value, str):
        return clip(value, width)
    if not isinstance(value, dict) or not value:
        return clip(_json(value, 0), width)
    text = ""
    for name, field in value.items():
        text += (
            f"{', ' if text else ''}{name}: {field[:width] if isinstance(field, str) else _json(field, 0)}"
        )
        if len(text) > width:
            break
    return clip(text, width)


def indented(value: Any) -> str:
    return value if isinstance(value, str) else _json(value, 2)


def meaning(detector: str) -> str:
    """Empty for a user's own rule."""
    kind = built_in().get(detector)
    return summary(kind).replace("`", "") if kind else ""


def anchor(*names: str) -> str:
    """An element's id for these names, the same on every refresh."""
    return blake2b("\0".join(names).encode(errors="replace"), digest_size=6).hexdigest()


def breakable(name: str) -> Markup:
    """A name that wraps between its words, where it must wrap."""
    return Markup("<wbr>").join(_BETWEEN_WORDS.split(visible(name)))


def with_code(text: str) -> Markup:
    """A note that was written for a terminal, with what is between backticks set as code."""
    pieces = enumerate(_BACKTICKS.split(visible(text)))
    return Markup().join(Markup("<code>%s</code>") % piece if place % 2 else piece for place, piece in pieces)


def link(path: str, /, **fields: object) -> str:
    query = urlencode({name: value for name, value in fields.items() if value not in ("", None)})
    return f"{path}?{query}" if query else path


def run_link(run_id: str, **fields: object) -> str:
    return link(f"/runs/{quote(run_id, safe='')}", **fields)
