"""The amounts, dates, records and recipients in a sentence or a call, in a form that can be compared."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from cleanstretch_detectors.claims.actions import english
from cleanstretch_detectors.languages.language import MONTH, WEEKDAY, Tags, Token
from cleanstretch_detectors.languages.prose import is_name
from cleanstretch_detectors.languages.stems import name_words
from cleanstretch_detectors.languages.words import words
from cleanstretch_detectors.values import as_text

DATES = words("month day weekday time")
QUANTITIES = words("money total number duration")
_ISO_DATE = re.compile(r"(?<!\d)(\d{4})[-/](\d\d)[-/](\d\d)(?!\d)")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+")
_CLOCK = re.compile(r"(?<![\d:+])(?<!\d\d:\d\d-)([01]?\d|2[0-3]):([0-5]\d)")
_HOUR = re.compile(r"([01]?\d|2[0-3])(?:[ap]\.?m|h([0-5]\d)?)")
_DAYS = re.compile(r"(\d\d?)(?:st|nd|rd|th|er|º|o)?(?:\.?[-\u2013](\d\d?)(?:st|nd|rd|th)?)?")
_NUMBER = re.compile(r"\d{1,15}(?:[.,]\d{1,3}){0,5}")
_MEASURE = re.compile(rf"({_NUMBER.pattern})(k|mg|ml|kg|g|gb|mb|tb|gi|l)?")
_PLAIN_NUMBER = re.compile(r"\d{1,15}(?:\.\d{1,6})?")
_PIECE = re.compile(r"[^\W_]+")
_WHOLE = re.compile(r"[^\W_]+(?:[-_.@+][^\W_]+)+")
_PREFIXED = re.compile(r"([a-z]+[-_])[a-z]*\d[a-z\d]*")
_SHAPE = re.compile(r"\d+")
_CURRENCIES = words(
    "$ € £ ¥ ₹ ₽ ₺ ₩ usd eur gbp jpy chf brl mxn cny inr dollars euros euro dólares reais 元 円 美 ド 원 zł tl"
)
_MONEY_FIELDS = words(
    "amount price total cost value fee limit salary cents usd eur budget rate bid sum credit"
)
_DURATION_FIELDS = words("duration minutes hours days nights weeks months")
_RECIPIENT_FIELDS = words(
    "to recipient recipients assignee attendee attendees payee beneficiary owner participant participants "
    "invitees email reviewer technician driver assigned customer employee patient"
)
_ENVIRONMENTS = {
    "prod": "production",
    "production": "production",
    "staging": "staging",
    "sandbox": "sandbox",
    "dev": "dev",
}
_NO_WORD = Token("", "", frozenset())
_SHORT_VALUE = 80
"""A longer argument is prose or code."""


class Particular(NamedTuple):
    kind: str
    """One of DATES, or of QUANTITIES, or email, person, environment, or `id` with the identifier's shape."""
    values: tuple[Any, ...]
    """More than one where it is ambiguous: 1.250 is 1.25 or 1250."""
    text: str


def pieces(text: str) -> set[str]:
    """Its runs of letters and digits, in lower case."""
    return set(_PIECE.findall(text.lower()))


def _readings(number: str) -> tuple[float, ...]:
    *groups, last = re.split("[.,]", number)
    whole = (float("".join(groups) + last),) if len(last) == 3 or not groups else ()
    return (*whole, float(f"{''.join(groups)}.{last}")) if groups else whole


@lru_cache(maxsize=4096)
def _numbered(tags: Tags, prefix: str) -> int | None:
    return next((int(tag[len(prefix) :]) for tag in tags if tag.startswith(prefix)), None)


def _dates_in(text: str) -> Iterator[Particular]:
    if len(text) < 4 or text.isalnum():
        return
    for found in _ISO_DATE.finditer(text):
        try:
            day = date(*map(int, found.groups()))
        except ValueError:
            continue
        for kind, value in (("month", day.month), ("day", day.day), ("weekday", day.weekday())):
            yield Particular(kind, (value,), found[0])
    for found in _CLOCK.finditer(text):
        yield _time(found[1], found[2], found[0])


def _time(hour: str, minute: str | None, text: str) -> Particular:
    return Particular("time", ((int(hour) % 12, int(minute or 0)),), text)


def _identifier(text: str) -> Particular:
    is_code = text.isalnum() and len(text) > 4 and not re.fullmatch(r"[a-z]{1,3}\d+", text.lower())
    shape = len(text) if is_code else _SHAPE.sub("9", re.sub(r"^v(?=\d+\.)", "", text.lower()))
    if not is_code and re.fullmatch(r"[a-z]\d+", text.lower()):
        shape = f"letter and {len(text)}"
    elif prefixed := _PREFIXED.fullmatch(text.lower()):
        shape = prefixed[1]
    return Particular(f"id {shape}", (text.lower(),), text)


@lru_cache(maxsize=4096)
def _is_telling(text: str, tags: Tags) -> bool:
    """Whether a word that the language knows could be a particular. Few are."""
    text = text.removeprefix("x_")
    is_date = any(tag.startswith((MONTH, WEEKDAY)) for tag in tags)
    return is_date or text[0].isdigit() or "@" in text or text in _ENVIRONMENTS


def stated(tokens: list[Token]) -> Iterator[Particular]:
    person = None
    for at, token in enumerate(tokens):
        if token.tags and not _is_telling(token.text, token.tags):
            continue
        text, written = token.text.removeprefix("x_"), token.written.removeprefix("x_")
        if text[0].isdigit() and "@" not in text:
            yield from _numeric(tokens, at, text)
        elif "@" in text:
            yield Particular("email", (text,), written)
        elif (weekday := _numbered(token.tags, WEEKDAY)) is not None:
            yield Particular("weekday", (weekday,), written)
        elif month := _numbered(token.tags, MONTH):
            if any(other.text[0].isdigit() for other in tokens[max(at - 2, 0) : at + 2]):
                yield Particular("month", (month,), written)
        elif text in _ENVIRONMENTS:
            yield Particular("environment", (_ENVIRONMENTS[text],), written)
        elif " " not in text and is_name(written) and not token.tags:
            yield _identifier(written)
        elif written.istitle() and written.isalpha() and not token.tags and written[0] < "\u0250":
            is_suffixed = (
                at + 1 < len(tokens) and "to" in tokens[at + 1].tags and tokens[at + 1].text > "\u0250"
            )
            if at > 1 and "and" in tokens[at - 1].tags and person == at - 2:
                yield Particular("another person", (text,), written)
                person = at
            elif is_suffixed or (at and "to" in tokens[at - 1].tags):
                yield Particular("person", (text,), written)
                person = at
            elif person == at - 1:
                person = at  # a surname


def _numeric(tokens: list[Token], at: int, text: str) -> Iterator[Particular]:
    after = tokens[at + 1] if at + 1 < len(tokens) else _NO_WORD
    before = tokens[at - 1] if at else _NO_WORD
    is_money = before.text in _CURRENCIES or after.text in _CURRENCIES
    days = None if is_money else _DAYS.fullmatch(text)
    if found := list(_dates_in(text)):
        yield from found
    elif hour := _HOUR.fullmatch(text):
        yield _time(hour[1], hour[2], text)
    elif days and (
        "hour" in after.tags
        or "at" in before.tags
        or (after.text == "to" and any("hour" in near.tags for near in tokens[at + 2 : at + 4]))
    ):
        yield _time(days[1], None, f"{text} {after.written}".strip())
    elif days and text.isdecimal() and "month" in after.tags:
        yield Particular("month", (int(text),), text + after.text)
    elif days and (
        "day" in after.tags or any(_numbered(near.tags, MONTH) for near in tokens[max(at - 1, 0) : at + 5])
    ):
        yield from (Particular("day", (int(day),), text) for day in days.groups() if day)
    elif measure := _MEASURE.fullmatch(text):
        values = _readings(measure[1])
        if before.text.isdecimal() and len(text.partition(",")[0]) == 3:  # 1 250,00
            values += tuple(int(before.text[:9]) * 1000 + value for value in values)
        elif after.text[:3].isdecimal() and len(after.text.partition(",")[0]) == 3:
            return
        if remainder := [near for near in tokens[max(at - 5, 0) : at + 3] if "remainder" in near.tags]:
            if is_money and remainder[0].text == "total":
                yield Particular("total", values, text)
            return  # what is left, or is charged besides, is not the call's amount
        if is_money or not ("duration" in after.tags or 1900 <= values[0] <= 2100):
            yield Particular("money" if is_money else "number", values, text)
        elif "duration" in after.tags:
            yield Particular("duration", values, f"{text} {after.written}")
    elif not _DAYS.fullmatch(text) and "/" not in text and not text.rpartition("-")[2].isalpha():
        yield _identifier(text)


def given(arguments: Any) -> Iterator[Particular]:
    """Those in a call's arguments."""
    pending: list[tuple[tuple[str, ...], Any]] = [((), arguments)]
    while pending:
        field, value = pending.pop()
        if isinstance(value, dict):
            pending += [(name_words(key), item) for key, item in value.items()]
        elif isinstance(value, list):
            pending += [(field, item) for item in value]
        elif not isinstance(value, bool | None) and len(text := as_text(value)) <= _SHORT_VALUE:
            yield from _given(field, text.lstrip("#"))


def _given(field: tuple[str, ...], text: str) -> Iterator[Particular]:
    if _PLAIN_NUMBER.fullmatch(text.lstrip("-$")):
        kind = "number" if _MONEY_FIELDS.isdisjoint(field) or "baggages" in field else "money"
        yield Particular(kind, (float(text.lstrip("-$")),), text)
        if "total" in field and kind == "money":
            yield Particular("total", (float(text.lstrip("-$")),), text)
        if not _DURATION_FIELDS.isdisjoint(field):
            yield Particular("duration", (float(text.lstrip("-$")),), text)
    elif dates := list(_dates_in(text)):
        yield from dates
    elif text.isalnum() and text.isupper() and is_name(text) and text[0].isalpha():
        yield _identifier(text)
    else:
        yield from (found for found in stated(english(text)) if not found.kind.endswith("person"))
        name = text.partition("@")[0]
        if not _RECIPIENT_FIELDS.isdisjoint(field) and not any(map(str.isdigit, name)):
            yield Particular("person", tuple(sorted(pieces(name))), text)


class Mentions:
    """Every particular that some texts could stand for. They wait unread until one is looked for."""

    def __init__(self, tokens: Callable[[str], list[Token]] = english) -> None:
        self._tokens = tokens
        self._unread: list[Any] = []
        self._words: set[str] = set()
        self._numbers: set[float] = set()
        self._dates: set[tuple[str, Any]] = set()

    def add(self, value: Any) -> None:
        self._unread.append(value)

    @property
    def words(self) -> set[str]:
        for value in self._unread:
            text = as_text(value).replace("\\n", " ")
            self._words |= pieces(text) | set(_WHOLE.findall(text.lower()))
            undated = _TIMESTAMP.sub(" ", text)
            self._numbers.update(
                value for number in set(_NUMBER.findall(undated)) for value in _readings(number)
            )
            self._numbers.update(map(float, _PLAIN_NUMBER.findall(undated)))
            written_out = stated(self._tokens(text)) if len(text) <= 5 * _SHORT_VALUE else ()
            self._dates.update(
                (one.kind, one.values[0]) for one in (*_dates_in(text), *written_out) if one.kind in DATES
            )
        self._unread.clear()
        return self._words

    def has(self, particular: Particular) -> bool:
        known = self.words
        if particular.kind in DATES:
            return (particular.kind, particular.values[0]) in self._dates
        if particular.kind in QUANTITIES:
            cents = [round(value * 100) for value in particular.values[:1] if particular.kind == "money"]
            return not self._numbers.isdisjoint([*particular.values, *cents])
        return any(
            value in known or value.lstrip("v") in known or f"v{value}" in known
            for value in particular.values
        )


def scaled(value: float) -> set[float]:
    """The same quantity in cents, thousands, 万, minutes or binary units."""
    return {
        value,
        *(round(scaled, 6) for by in (100, 1000, 10_000, 1024, 60) for scaled in (value * by, value / by)),
    }
