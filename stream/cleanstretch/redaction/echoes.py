"""Finds a redacted field's value where it is repeated with no name beside it."""

import re
from collections.abc import Iterator

from cleanstretch import limits
from cleanstretch.config.privacy import Sensitivity
from cleanstretch.redaction.formats import Span

_WORD = re.compile(r"[^\W_]+")
_ORDINARY_WORD = re.compile(r"[a-z_]{1,15}")
_SHORTEST = {Sensitivity.NAMED: 4, Sensitivity.SECRET: 6, Sensitivity.DOUBTFUL: 6}


class Echoes:
    """Values are indexed by their first word, so a search costs the same however many there are."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._shapes: dict[str, set[tuple[int, int]]] = {}

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, value: str, under: Sensitivity) -> None:
        """Passes over a value so short or ordinary that replacing it would change what other text says."""
        if not _SHORTEST[under] <= len(value) <= limits.ECHO_CHARACTERS or _ORDINARY_WORD.fullmatch(value):
            return
        if word := _WORD.search(value):
            self._values.add(value)
            self._shapes.setdefault(word[0], set()).add((word.start(), len(value)))

    def find(self, text: str) -> Iterator[Span]:
        for word in _WORD.finditer(text):
            for offset, length in self._shapes.get(word[0], ()):
                start = word.start() - offset
                end = start + length
                if start >= 0 and text[start:end] in self._values and not text[end : end + 1].isalnum():
                    yield start, start + len(text[start:end])
