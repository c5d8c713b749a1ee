"""Finds a redacted field's value where it is repeated with no name beside it."""

import re
from collections.abc import Iterator

from cleanstretch.ingest.redaction.formats import Span
from cleanstretch.model import limits
from cleanstretch.model.policy.privacy import Sensitivity

_WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(rb"\\[bfnrtu]")
_ONLY_WORDS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))
_FEW = 8
"""Up to so many values, a search for each is quicker than cutting a text into words."""
_ORDINARY_WORD = re.compile(r"[a-z_]{1,15}")


class _Node:
    """A node of the word trie: the values that begin with one sequence of words."""

    __slots__ = ("longer", "shapes")

    def __init__(self) -> None:
        self.longer: dict[str, _Node] = {}
        self.shapes: set[tuple[int, int]] = set()
        """For each value that ends at this node: where its first word begins, and its whole length."""


class Echoes:
    """Values are indexed word by word, so a search costs the same however many there are."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._root = _Node()

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, value: str, under: Sensitivity) -> None:
        """Adds a value, unless it is so short or ordinary that replacing it would change unrelated text."""
        shortest = 4 if under is Sensitivity.NAMED else 6
        if not shortest <= len(value) <= limits.ECHO_CHARACTERS or _ORDINARY_WORD.fullmatch(value):
            return
        if first := _WORD.search(value):
            self._values.add(value)
            node = self._root
            for word in _WORD.findall(value):
                node = node.longer.setdefault(word, _Node())
            node.shapes.add((first.start(), len(value)))

    def may_be_in(self, encoded: bytes) -> bool:
        """False only if `find` would find nothing in the values of this JSON text."""
        if not encoded.isascii() or _ESCAPE.search(encoded):
            return True
        if len(self._root.longer) <= _FEW:
            return any(word.encode() in encoded for word in self._root.longer)
        return not self._root.longer.keys().isdisjoint(encoded.translate(_ONLY_WORDS).decode().split())

    def find(self, text: str) -> Iterator[Span]:
        for first in _WORD.finditer(text):
            word: re.Match[str] | None = first
            node: _Node | None = self._root
            while word and node and (node := node.longer.get(word[0])):
                for offset, length in node.shapes:
                    start = first.start() - offset
                    end = start + length
                    if start >= 0 and text[start:end] in self._values and not text[end : end + 1].isalnum():
                        yield start, start + len(text[start:end])
                word = _WORD.search(text, word.end(), first.start() + limits.ECHO_CHARACTERS + 1)
