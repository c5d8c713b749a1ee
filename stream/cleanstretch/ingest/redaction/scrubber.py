"""Replaces the sensitive parts of text and of JSON values with tokens."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec
import re2

from cleanstretch.ingest.redaction import formats, sql
from cleanstretch.ingest.redaction.echoes import Echoes
from cleanstretch.ingest.redaction.formats import Span
from cleanstretch.ingest.redaction.names import Names
from cleanstretch.model import limits
from cleanstretch.model.policy.privacy import Redaction, Sensitivity
from cleanstretch_detectors.rubric.base import compiled
from cleanstretch_detectors.values import as_text

# Letters only, so that a token is one word to SQL, JSON, a URL and a pattern, and holds no figure.
_TOKEN = re.compile(r"redacted_[a-p]{20}(?:@[\w.-]+\w)?")
_LETTERS = str.maketrans("0123456789abcdef", "abcdefghijklmnop")
_ID_NAME = re.compile(r"(?i:(?:^|[^a-z])(?:ids?|tenant))$|Ids?$|IDs?$")
_SHORTEST_CARD = 10**12


def holds_token(text: str) -> bool:
    return _TOKEN.search(text) is not None


class Rules:
    """What the settings ask for, compiled once."""

    def __init__(self, settings: Redaction, key: bytes) -> None:
        self.names = Names(settings)
        self.patterns = [compiled(pattern) for pattern in settings.patterns]
        self.formats = (
            formats.SECRETS * settings.secrets
            + [formats.CARDS] * settings.cards
            + [formats.EMAILS] * settings.emails
        )
        self._key = blake2b(key).digest()
        self._hints = re2.Set.SearchSet()
        for hint in [form.hint for form in self.formats] + ([self.names.hint] if self.names.hint else []):
            self._hints.Add(hint)
        self._hints.Compile()

    def hinted(self, encoded: bytes) -> list[int]:
        """The indexes of the formats that might be there. One past the last stands for the names."""
        return self._hints.Match(encoded) or []

    def token(self, value: str) -> str:
        """Depends on the value alone, and not on the rule that found it, so equal values stay equal."""
        if _TOKEN.fullmatch(value):
            return value
        domain = ""
        if formats.EMAIL.fullmatch(value):
            value = value.lower()
            domain = value[value.index("@") :]
        else:
            value = formats.card_digits(value) or value
        digest = blake2b(value.encode(), key=self._key, digest_size=10).hexdigest()
        return f"redacted_{digest.translate(_LETTERS)}{domain}"


class Scrubber:
    """One pass over some values. A value with nothing to redact comes back as the same object."""

    def __init__(self, rules: Rules, known: Echoes | None = None) -> None:
        self.learned = Echoes()
        """The values that it redacted only because of the name they stood under."""
        self._rules = rules
        self._known = known
        self._texts: dict[str, str] = {}

    def value(self, value: Any, under: Sensitivity | None = None, depth: int = 0) -> Any:
        if depth > 2 * limits.NESTING:
            return self._rules.token(as_text(value))
        if isinstance(value, dict):
            fields = {
                self.text(key, depth): self.value(item, self._under(key, under), depth + 1)
                for key, item in value.items()
            }
            return value if fields == value else fields
        if isinstance(value, list):
            items = [self.value(item, under, depth + 1) for item in value]
            return value if items == value else items
        if value is None or isinstance(value, bool):
            return value
        if under and under.covers(text := as_text(value)):
            return self._named(text, under)
        if isinstance(value, str):
            return self.text(value, depth)
        if value >= _SHORTEST_CARD or self._rules.patterns or self._known:
            text = as_text(value)
            return value if (redacted := self.text(text)) == text else redacted
        return value

    def text(self, text: str, depth: int = 0) -> str:
        if (redacted := self._texts.get(text)) is None:
            redacted = self._texts[text] = self._structured(text, depth)
        return redacted

    def statement(self, text: str) -> str:
        parts: list[str] = []
        position = 0
        for kind, start, end, column in sql.pieces(text):
            written = text[start:end]
            value = written.replace("''", "'") if kind == "string" else written
            under = self._rules.names.sensitivity(column) if column else None
            redacted = self._named(value, under) if under and under.covers(value) else self._prose(value)
            if redacted != value:
                if kind == "string":
                    redacted = redacted.replace("'", "''")
                parts += text[position:start], f"'{redacted}'" if kind == "number" else redacted
                position = end
        # A value may also lie outside the pieces, as one in dollar quotes does.
        return self._outside_pieces("".join(parts) + text[position:])

    def _under(self, key: str, outer: Sensitivity | None) -> Sensitivity | None:
        own = self._rules.names.sensitivity(key)
        if outer is None or outer is Sensitivity.DOUBTFUL or own is Sensitivity.NAMED:
            return own
        return Sensitivity.ENCLOSED_ID if _ID_NAME.search(key) else outer

    def _outside_pieces(self, text: str) -> str:
        spans = self._by_form(text, self._rules.hinted(text.encode()))
        return self._replace(text, [(start, end) for start, end in spans if "'" not in text[start:end]])

    def _named(self, value: str, under: Sensitivity) -> str:
        token = self._rules.token(value)
        # Detectors match ids across batches, so one must not become a token in only some of them.
        if token != value and under is not Sensitivity.ENCLOSED_ID:
            self.learned.add(value, under)
        return token

    def _structured(self, text: str, depth: int) -> str:
        if text.lstrip()[:1] in ("{", "["):
            try:
                nested = msgspec.json.decode(text)
            except (msgspec.DecodeError, RecursionError):
                return self._prose(text)
            redacted = self.value(nested, depth=depth + 1)
            return text if redacted is nested else msgspec.json.encode(redacted).decode()
        return self.statement(text) if sql.is_statement(text) else self._prose(text)

    def _prose(self, text: str) -> str:
        hinted = self._rules.hinted(text.encode())
        spans = list(self._by_form(text, hinted))
        if len(self._rules.formats) in hinted:
            for (start, end), under in self._rules.names.assigned(text):
                self._named(text[start:end], under)
                spans.append((start, end))
        return self._replace(text, spans)

    def _by_form(self, text: str, hinted: list[int]) -> Iterator[Span]:
        for index, form in enumerate(self._rules.formats):
            if index in hinted:
                yield from form.find(text)
        for pattern in self._rules.patterns:
            group = pattern.groupindex.get("value", 0)
            yield from (match.span(group) for match in pattern.finditer(text))
        if self._known:
            yield from self._known.find(text)

    def _replace(self, text: str, spans: list[Span]) -> str:
        if not spans:
            return text
        tokens = [token.span() for token in _TOKEN.finditer(text)]
        merged: list[list[int]] = []
        for start, end in sorted(spans):
            # What touches a token has been redacted before, and must stay as it is.
            last = bisect_left(tokens, (end,)) - 1
            if last >= 0 and tokens[last][1] > start:
                continue
            if merged and start < merged[-1][1]:
                merged[-1][1] = max(end, merged[-1][1])
            elif start < end:
                merged.append([start, end])
        parts: list[str] = []
        position = 0
        for start, end in merged:
            parts += text[position:start], self._rules.token(text[start:end])
            position = end
        return "".join(parts) + text[position:]
