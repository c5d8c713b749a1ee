"""Whether a value was given to the agent, and by what."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text
from cleanstretch_detectors.values.addresses import emails_in

USER = "user"
"""The origin of the user's words and of the instructions. Any other origin is a tool's name."""

_RECENT = 6
"""How many recent sources are searched as text. The rest are indexed only for a value that is in none of them."""
_SEARCHES = 32
"""How often one source is searched as text. After that, indexing it is cheaper."""
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_DIGITS = re.compile(r"\d+")
_GROUPED_DIGITS = re.compile(r"\d(?:[ ().-]{0,2}\d){6,33}")
_PHONE_DIGITS = 7
_ADDRESS_RULE = re.compile(r"(?:(?<![\w.+-])|name|last|user|initial)[>}\]]?(@[\w-]+(?:\.[\w-]+)+)")
_SPOKEN = re.compile(r"\b(?:at|dot|dash|underscore)\b|[\W_]")
_SHORT_TEXT = 400
_ECHOES = 100
_NOTHING = re.compile(
    r"\W*(?:no|0|zero)\b[^.\n]{0,80}\b(?:found|match|results?|records?|rows?|exists?)|\W*(?:none|null)\W*$"
    r"|[^\n]{0,120}?(?:\b(?:not.found|no such|does(?: not|n't) exist|(?:could not|couldn't) find|404)\b)",
    re.IGNORECASE,
)
_COUNTS = frozenset({"total", "count", "total_count", "totalCount", "found", "exists"})


def found_nothing(step: Step) -> bool:
    """Whether the result is empty, or says that there is no such thing."""
    if not step.has_result:
        return bool(_NOTHING.match(step.error))
    result = step.result
    if isinstance(result, str):
        return not result.strip() or (len(result) <= _SHORT_TEXT and bool(_NOTHING.match(result)))
    if not isinstance(result, dict) or not result:
        return result in (None, [], {})
    if not _COUNTS.isdisjoint(result) and any(result.get(field) == 0 for field in _COUNTS):
        return True
    if "error" in result and _NOTHING.match(str(result["error"])):
        return True
    # An envelope with no rows. A record with an empty list in it, such as its tags, has an id or more fields.
    if "id" in result or all(result.values()):
        return False
    nested = [value for value in result.values() if value is None or isinstance(value, list | dict)]
    return bool(nested) and not any(nested) and len(result) - len(nested) <= 2


@dataclass(slots=True)
class _Source:
    origin: str
    item: str | Step
    cached: str | None = None
    searches: int = 0

    def text(self) -> str:
        if self.cached is None:
            item = self.item
            self.cached = item.lower() if isinstance(item, str) else _shown_by(item)
        return self.cached


class Provenance:
    """Matching is lenient about form: `#W123` is given by "order w123", and `00000047` by "event 47"."""

    def __init__(self, base: "Provenance | None" = None) -> None:
        self._base = base
        """Gives values too, and is never added to."""
        self._unread: list[_Source] = []
        self._origins: dict[str, set[str]] = {}
        """By word, number and address."""
        self._said: list[str] = []

    def add_words(self, text: str) -> None:
        self._unread.append(_Source(USER, text))
        self._said.append(text)

    def add_call(self, step: Step) -> None:
        self._unread.append(_Source(step.tool, step))

    def gives(self, value: str, origins: Collection[str] | None = None) -> bool:
        if self._base and self._base.gives(value, origins):
            return True
        value = value.lower()
        for source in self._unread[: -_RECENT - 1 : -1]:
            source.searches += 1
            if source.searches > _SEARCHES:
                break
            if (origins is None or source.origin in origins) and _holds(source.text(), value):
                return True
        found = self.origins_of(value)
        return bool(found) if origins is None else not found.isdisjoint(origins)

    def origins_of(self, value: str) -> set[str]:
        for source in self._unread:
            for key in _keys(source.text(), source.origin):
                self._origins.setdefault(key, set()).add(source.origin)
        self._unread.clear()
        value = value.lower()
        found: set[str] = set()
        for keys in _forms(value):
            if keys and all(key in self._origins for key in keys):
                found |= set.intersection(*(self._origins[key] for key in keys))
        if not found and len(spoken := _SPOKEN.sub("", value)) > 4:
            # Dictated: "Z F A 0 4 Y", or "kim at corp dot example".
            said = (text.lower() for text in self._said[-_RECENT:] if len(text) <= _SHORT_TEXT)
            # The first digits of a longer number are not that number.
            if any(spoken in _SPOKEN.sub("", text) and not _goes_on(text, value) for text in said):
                found.add(USER)
        return found


def _shown_by(step: Step) -> str:
    """A read that found something proves its own arguments. Any other call only echoes them."""
    text = f"{as_text(step.result)} {step.error}".lower().replace("\\n", " ").replace("\\t", " ")
    if step.earlier or (step.status == "ok" and not step.writes and not found_nothing(step)):
        return f"{text} {as_text(step.arguments).lower()}"
    for value in islice(map(str.lower, texts_in(step.arguments)), _ECHOES):
        if 2 < len(value) <= _SHORT_TEXT and value in text:
            text = re.sub(rf"(?<![\w.@-]){re.escape(value)}(?![\w@-])", " ", text)
    return text


def _holds(text: str, value: str) -> bool:
    at = text.find(value)
    if at < 0:
        return False
    before, after = text[at - 1 : at], text[at + len(value) : at + len(value) + 2]
    if "@" in value and (before in (".", "_", "-", "+") or (after[:1] == "." and after[1:].isalpha())):
        return False
    return not before.isalnum() and not after[:1].isalnum()


def _goes_on(text: str, value: str) -> bool:
    return value[-1].isdigit() and text.partition(value)[2][:1].isdigit()


def _keys(text: str, origin: str) -> set[str]:
    keys = {*_WORD.findall(text), *(f"#{digits.lstrip('0')}" for digits in _DIGITS.findall(text))}
    keys.update(f"…{_last_digits(number)}" for number in _GROUPED_DIGITS.findall(text))
    if "@" in text:
        keys |= emails_in(text.encode("ascii", "replace").decode()) | emails_in(text)
        if origin == USER:
            keys.update(_ADDRESS_RULE.findall(text))
    return keys


def _forms(value: str) -> list[list[str]]:
    """Each is a list of keys that together give the value."""
    if "@" in value:
        # Or it follows a rule that the agent was told, such as "first.last@corp.example".
        return [[value], ["@" + value.rpartition("@")[2]]]
    forms = [_WORD.findall(value)]
    numbers = _DIGITS.findall(value)
    if any(len(digits) > 2 for digits in numbers):
        forms.append([f"#{digits.lstrip('0')}" for digits in numbers])
    if _GROUPED_DIGITS.fullmatch(value.strip("+(")):
        forms.append([f"…{_last_digits(value)}"])
    return forms


def _last_digits(number: str) -> str:
    return "".join(_DIGITS.findall(number))[-_PHONE_DIGITS:]
