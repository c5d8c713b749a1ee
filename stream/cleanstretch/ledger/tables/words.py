"""The words of a run and of a query, in one spelling: lower case, with no accents and no punctuation."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from cleanstretch.model.receipt import Receipt

Phrase = tuple[bytes, ...]
"""Words that must follow one another in one value, as those of `ORD-1001` do."""

_encode = msgspec.json.Encoder().encode
_ESCAPE = re.compile(rb"\\(?:\\u([0-9a-fA-F]{4})|u00..|.)")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_PIECE = re.compile(r'["“”]([^"“”]*)["“”]|([^\s"“”]+)')
_ASCII = bytes(
    ord(letter.lower() if letter.isalnum() else "\n" if letter == '"' else " ")
    for letter in map(chr, range(128))
) + bytes(range(128, 256))
"""In JSON, a quote ends a value."""
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
"""Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean, where no space ends a word. Each character is one."""
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652\ufe00-\ufe0f]")


def text_of(receipt: Receipt) -> bytes:
    """A run's searchable text: words with spaces between, and a line for each value."""
    values: list[Any] = [receipt.trace_id, receipt.conversation, receipt.tenant, receipt.job, receipt.case]
    values += [message.text for message in receipt.messages]
    for step in (*receipt.steps, *receipt.proposals):
        values += step.tool, step.arguments, step.result, step.error
        for query in step.queries:
            values += query.text, query.parameters
    values += [check.detail for check in receipt.checks]
    values += receipt.labels.values()
    if not receipt.run_id.startswith(receipt.trace_id):
        values.append(receipt.run_id)
    return spelt([value for value in values if value is not None])


def spelt(value: Any) -> bytes:
    """The words of any JSON value."""
    text = _encode(value)
    if b"\\" in text:
        text = _ESCAPE.sub(_unescaped, text)
    if not text.isascii():
        text = _NOT_ASCII.sub(
            lambda found: "".join(map(_folded, _composed(found[0]))), text.decode()
        ).encode()
    return text.translate(_ASCII)


def phrases_of(query: str) -> list[Phrase]:
    """A phrase for each piece of the query between spaces or in double quotes. There are no operators."""
    pieces = (quoted or bare for quoted, bare in _PIECE.findall(query))
    return [phrase for piece in pieces if (phrase := tuple(spelt(piece).split()))]


def has_phrases(text: bytes, phrases: Sequence[Phrase]) -> bool:
    return all(_pattern(phrase).search(text) for phrase in phrases)


@lru_cache(maxsize=256)
def _pattern(phrase: Phrase) -> re.Pattern[bytes]:
    first, *rest = map(re.escape, phrase)
    # The look behind follows the first word, so that the search can skip ahead to that word.
    return re.compile(b" +".join([rb"%b(?<!\S%b)" % (first, first), *rest]) + rb"(?!\S)")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    """A tool's result may hold JSON as text, in which a letter is an escape of its own."""
    letter = chr(int(escape[1], 16)) if escape[1] else ""
    return letter.encode() if letter.isalnum() else b" "


def _composed(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


@lru_cache(maxsize=1 << 14)
def _folded(character: str) -> str:
    kind = unicodedata.category(character)
    if kind == "So" or (kind[0] in "LNM" and _UNSPACED.match(character)):
        return f" {character} "
    if kind[0] not in "LNM":
        return "" if kind == "Cf" else " "
    letters = unicodedata.normalize("NFD", character.casefold())
    return _ACCENT.sub("", letters).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
