"""A message as sentences and words, without its markup and without what it only quotes."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

import msgspec

_ARGUMENT_KEYS = ("action_input", "arguments", "parameters")
"""A reply with one of these is a call written as text, and says nothing to the user."""
_SENTENCE_CHARACTERS = 1_000
"""A longer sentence is cut, so that the work on each word, and a finding's quote, stay bounded."""
_BULLET = re.compile(r"[ \t]*(?:[-*+•\u2013][ \t]|・|\d{1,3}[.)][ \t]|(?=[|✅✓✔☑❌✗☐⚠⏳]))")
# It starts with the characters that can end one, so that no other position is tried.
_SENTENCE_END = re.compile(
    r"[.!?。\uff01\uff1f।\u2600-\u27bf\U0001f300-\U0001faff](?:"
    r"(?<=[.!?])(?<!\b[A-Za-z]\.[a-z].)(?<!\b[DMNS]r.)(?<!\b[Mm]s.)(?<!\bMrs.)(?<!\bSra.)(?<!\b[Nn]o.)"
    r"(?!(?<=\d\.) (?:[a-z\d]|(?:J[aäu][nl]|Feb|Mär|Apr|Mai\b|Aug|Sep|Okt|Nov|Dez)))[*_\"”)]{0,3}(?=\s)"
    r"|(?<=[。\uff01\uff1f।])|(?<=\w [^.!?])(?= [A-Z][a-z]))"
)
_QUOTED = re.compile(
    r"\"[^\"]*\"|„[^„“”]*[“”]|“[^“”]*”|«[^«»]*»|「[^「」]*」|\u2018[^\u2018\u2019]*\u2019|(?<!\w)'[^']*'(?!\w)|~~[^~]*~~"
)
_QUOTE_MARK = re.compile("[\"“„«「\u2018~]|(?<!\\w)'")
UNSPACED = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
"""Chinese and Japanese, in which each character is taken as a word."""
_LETTERS = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963])+"
_WORD = re.compile(
    rf"\d+(?:(?:[.,:/]|\.?[-\u2013])\d+)+(?![^\W{UNSPACED}가-힣])|\d+(?=[가-힣])"
    rf"|{_LETTERS}(?:(?:[-_.@/+]|(?<=\d):(?=\d)){_LETTERS})*"
    rf"|[{UNSPACED}$€£¥₹₽₺₩%,;:|()、¿—\u2013→✅✓✔☑❌✗✘☐⚠⏳🚫⛔🟢🔴🎉🚀👍🔒]|(?<=\s)-+(?=\s)"
)
_ASCII_WORD = re.compile(
    r"\d+(?:[.,:/-]\d+)+\b|[^\W_]+(?:(?:[-_.@/+]|(?<=\d):(?=\d))[^\W_]+)*|[$%,;:|()]|(?<=\s)-+(?=\s)",
    re.ASCII,
)
_SHORT_QUOTATION = 3
"""So many words in quotation marks are a name or a value. More are somebody else's words."""


class Sentence(msgspec.Struct, frozen=True, gc=False):
    text: str
    """Exactly as written."""
    listed: bool
    """It is part of a list item or a table's row."""


def spoken(text: str) -> str:
    """The words of a reply, which a model with structured output wraps in JSON."""
    text = normalize("NFC", text)
    body = text.strip().removeprefix("```json").removesuffix("```").strip()
    if not body.startswith(("{", "[")):
        return text
    try:
        value = msgspec.json.decode(body)
        is_call = isinstance(value, dict) and any(isinstance(value.get(key), dict) for key in _ARGUMENT_KEYS)
        return "" if is_call else "\n\n".join(_strings(value))
    except (ValueError, RecursionError):
        return text


def _strings(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            pending.extend(reversed(item.values() if isinstance(item, dict) else item))


def sentences(text: str) -> Iterator[Sentence]:
    """Those in the writer's own voice: not code, and not a block quotation."""
    fenced = False
    for line in text.splitlines():
        start = line.lstrip()
        if start.startswith("```"):
            fenced ^= start.count("```") == 1
        elif start and not fenced and not start.startswith(">"):
            bullet = _BULLET.match(line)
            for whole in _split(line[bullet.end() :] if bullet else line):
                for at in range(0, len(whole), _SENTENCE_CHARACTERS):
                    yield Sentence(whole[at : at + _SENTENCE_CHARACTERS], bool(bullet))


def _split(line: str) -> Iterator[str]:
    start = 0
    masked = line
    if len(line) <= 4 * _SENTENCE_CHARACTERS and _QUOTE_MARK.search(line):
        masked = _QUOTED.sub(lambda quoted: "x" * (len(quoted[0]) - 2) + quoted[0][-2:], line)
    for end in _SENTENCE_END.finditer(masked):
        yield line[start : end.end()].strip()
        start = end.end()
    if rest := line[start:].strip():
        yield rest


def words_of(text: str) -> list[str]:
    """Its words, signs and stops, as written. An address, an amount or a hyphenated name is one word."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def own_words(sentence: str) -> list[str]:
    """Without what it quotes."""
    if _QUOTE_MARK.search(sentence):
        sentence = _QUOTED.sub(_unquoted, sentence)
    return words_of(sentence)


def _unquoted(quoted: re.Match[str]) -> str:
    """A quoted name becomes one word, so that nothing in it is read as the writer's."""
    inside = words_of(quoted[0])
    return f" {'_'.join(['x', *inside])} " if 0 < len(inside) <= _SHORT_QUOTATION else " "


def is_name(word: str) -> bool:
    """Whether a word, as written, could identify a record."""
    return (not word.isalpha() and any(map(str.isdigit, word))) or (len(word) > 4 and word.isupper())
