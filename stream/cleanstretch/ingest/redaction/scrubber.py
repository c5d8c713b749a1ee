"""Replaces the sensitive parts of text and of JSON values with tokens."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from cleanstretch.ingest.redaction import siblings, sql
from cleanstretch.ingest.redaction.commands import COMMANDS
from cleanstretch.ingest.redaction.echoes import Echoes
from cleanstretch.ingest.redaction.formats import Span
from cleanstretch.ingest.redaction.names import Found, cookie_sensitivity, cookies_at
from cleanstretch.ingest.redaction.rules import TOKEN, Rules
from cleanstretch.ingest.redaction.siblings import Places
from cleanstretch.model import limits
from cleanstretch.model.policy.privacy import Sensitivity, looks_like_a_password
from cleanstretch_detectors.values import as_text

_ID_NAME = re.compile(r"(?i:(?:^|[^a-z])(?:ids?|tenant))$|Ids?$|IDs?$")
_SHORTEST_CARD = 10**12
_COMMAND_WORDS = 64
_NAME_END = 128
_COLUMN = re.compile(r"^(?:= |.=)(?:[$:@]?[a-z_]\w*(?:\.\w+)?$|\w+\()")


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
            return self._object(value, under, depth + 1)
        if isinstance(value, list):
            return self._list(value, under, depth + 1)
        if value is None or isinstance(value, bool):
            return value
        if under is Sensitivity.COOKIES and isinstance(value, str) and (cookies := cookies_at(value, 0)[0]):
            return self.text(self._replace(value, list(self._learning(value, cookies))), depth)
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
        for (kind, start, end, _), under in self._sensitive(text, sql.pieces(text)):
            written = text[start:end]
            quoted = kind == "string" and text[start - 1] == "'"
            value = written.replace("''", "'") if quoted else written
            redacted = self._named(value, under) if under and under.covers(value) else self._literal(value)
            if redacted != value:
                redacted = redacted.replace("'", "''") if quoted else redacted
                parts += text[position:start], f"'{redacted}'" if kind == "number" else redacted
                position = end
        return self._outside_pieces("".join(parts) + text[position:])

    def parameters(self, statement: str, parameters: Any) -> Any:
        places = siblings.bound_to(statement, parameters, self._rules.names) if parameters else {}
        return self.value(self._at(parameters, places, 0))

    def _object(self, value: dict[str, Any], under: Sensitivity | None, depth: int) -> Any:
        names = self._rules.names
        fields = value
        if len(value) > 1:
            fields = self._at(value, siblings.paired(value, names), depth)
            if under is Sensitivity.COOKIES and isinstance(name := value.get("name"), str):
                fields = self._at(fields, {"value": cookie_sensitivity(name)}, depth)
                under = None
            for key, places in filter(
                None, (siblings.in_rows(value, names), siblings.in_parameters(value, names))
            ):
                fields = fields | {key: self._in_each(fields[key], places, depth)}
        fields = {
            self.text(key, depth): self.value(item, self._under(key, under), depth)
            for key, item in fields.items()
        }
        return value if fields == value else fields

    def _list(self, value: list[Any], under: Sensitivity | None, depth: int) -> Any:
        items = value
        if len(value) > 1 and isinstance(value[0], str):
            items = self._at(self._command(value), siblings.in_list(value, self._rules.names), depth)
        elif len(value) > 1 and siblings.is_header(value[0]):
            places = siblings.under_header(value[0], self._rules.names)
            items = [value[0], *(self._at(row, places, depth) for row in value[1:])]
        items = [self.value(item, under, depth) for item in items]
        return value if items == value else items

    def _command(self, words: list[Any]) -> list[Any]:
        """A command's words, such as `["mysql", "-pX"]`, are read as the line that they make."""
        if len(words) > _COMMAND_WORDS or not all(
            isinstance(word, str) and "\0" not in word for word in words
        ):
            return words
        line = " ".join(words)
        hinted = self._rules.hinted(line.encode()) if " -" in line else []
        forms = [self._rules.formats[index] for index in hinted if index < len(self._rules.formats)]
        spans = [span for form in forms if form in COMMANDS for span in form.find(line)]
        separated = "\0".join(words)
        within = [(start, end) for start, end in spans if "\0" not in separated[start:end]]
        return self._replace(separated, within).split("\0")

    def _in_each(self, rows: Any, places: Places, depth: int) -> Any:
        """Redacts these places in one row, or in each of several."""
        if isinstance(rows, list) and rows and isinstance(rows[0], list):
            return [self._at(row, places, depth) for row in rows]
        return self._at(rows, places, depth)

    def _at(self, fields: Any, places: Places, depth: int) -> Any:
        """Redacts only the fields at these places."""
        if not places or not isinstance(fields, list | dict):
            return fields
        changed = fields.copy()
        for place, item in fields.items() if isinstance(fields, dict) else enumerate(fields):
            if place in places and not isinstance(item, list | dict):
                changed[place] = self.value(item, places[place], depth)
        return changed

    def _under(self, key: str, outer: Sensitivity | None) -> Sensitivity | None:
        own = self._rules.names.sensitivity(key)
        if outer is Sensitivity.COOKIES:
            return own or cookie_sensitivity(key)
        if outer is None or not outer.is_certain or own is Sensitivity.NAMED:
            return own
        return Sensitivity.ENCLOSED_ID if _ID_NAME.search(key) else outer

    def _sensitive(
        self, text: str, pieces: Iterable[sql.Piece]
    ) -> Iterator[tuple[sql.Piece, Sensitivity | None]]:
        """Each piece with what its column makes it. In a table of settings, a neighbour holds its name."""
        names = self._rules.names
        literals = [piece for piece in pieces if piece.kind != "parameter"]
        for index, piece in enumerate(literals):
            under = names.sensitivity(piece.column) if piece.column else None
            if not under and piece.column and siblings.is_value_key(piece.column):
                near = (*literals[max(index - 1, 0) : index], *literals[index + 1 : index + 2])
                if name := next((one for one in near if siblings.is_name_key(one.column)), None):
                    under = names.sensitivity(text[name.start : name.end][-_NAME_END:])
            yield piece, under

    def _outside_pieces(self, text: str) -> str:
        """Redacts the text outside SQL's literals, which may be prose after all.

        A bare word in SQL is a column, and stays.
        """
        hinted = self._rules.hinted(text.encode())
        spans = list(self._by_form(text, hinted))
        if len(self._rules.formats) in hinted:
            named = [
                ((start, end), under)
                for (start, end), under in self._rules.names.assigned(text)
                if looks_like_a_password(text[start:end])
                and not _COLUMN.search(text[max(0, start - 2) : end])
            ]
            spans += self._learning(text, named)
        return self._replace(text, [(start, end) for start, end in spans if "'" not in text[start:end]])

    def _learning(self, text: str, found: Iterable[Found]) -> Iterator[Span]:
        for (start, end), under in found:
            self._named(text[start:end], under)
            yield start, end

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

    def _literal(self, value: str) -> str:
        return self.text(value) if value.startswith(('{"', '[{"')) else self._prose(value)

    def _prose(self, text: str) -> str:
        hinted = self._rules.hinted(text.encode())
        spans = list(self._by_form(text, hinted))
        if len(self._rules.formats) in hinted:
            in_sql = [
                ((piece.start, piece.end), under)
                for piece, under in self._sensitive(text, sql.embedded(text))
                if under and under.covers(text[piece.start : piece.end])
            ]
            spans += self._learning(text, [*self._rules.names.assigned(text), *in_sql])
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
        tokens = [token.span() for token in TOKEN.finditer(text)]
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
