"""A message as sentences and clauses, without its markup and without what it only quotes."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from cleanstretch_detectors.languages import words

_CLAUSE_TOKENS = 80
"""A longer clause is cut, so that the work on each word stays bounded."""
_SENTENCE_CHARACTERS = 2_000
"""So is a longer sentence, which every finding about it would quote."""
_BULLET = re.compile(r"[ \t]*(?:[-*+•\u2013][ \t]|\d{1,3}[.)][ \t]|[|❌✗☐])")
# It starts with the characters that can end one, so that no other position is tried.
_SENTENCE_END = re.compile(
    r"[.!?\u2600-\u27bf\U0001f300-\U0001faff](?:"
    r"(?<=[.!?])(?<!\be\.g.)(?<!\bi\.e.)(?<!\b[DM]r.)(?<!\bMs.)(?<!\bMrs.)[*_\"”)]{0,3}(?=\s)"
    r"|(?<=\w [^.!?])(?= [A-Z][a-z]))"
)
_QUOTED = re.compile(r"\"[^\"]*\"|“[^“”]*”|\u2018[^\u2018\u2019]*\u2019|(?<!\w)'[^']*'(?!\w)|~~[^~]*~~")
_QUOTE_MARK = re.compile("[\"“\u2018'~]")
_ASIDE = re.compile(r"\([^()]*\)")
_INTERJECTION = re.compile(r"(\b(?:have|has|ve|was|were|been|is)), (?:as|however|of course)\b[^,]{0,40},")
_JOINED_PREFIX = re.compile(r"\b(re|e|un|pre)-(?=[a-z]{3})", re.IGNORECASE)
_AMOUNT = r"[$€£¥₹]\d[\d,]*(?:\.\d+)?"
_CONTRACTION = r"[^\W_]+?(?=n't\b)|n't|'(?:ve|s|re|m|ll|d)\b"
_WORD_OR_STOP = r"#?[^\W_]+(?:[-_.@/][^\W_]+)*|[,;:|—\u2013]|(?<=\s)-+(?=\s)"
_TOKEN = re.compile(f"{_AMOUNT}|{_CONTRACTION}|{_WORD_OR_STOP}", re.IGNORECASE)
_UNCONTRACTED_TOKEN = re.compile(f"{_AMOUNT}|{_WORD_OR_STOP}")
_WORD = re.compile(r"n't|[^\W\d_]+")
_ONLY_LETTERS = bytes(code if chr(code).isalpha() else ord(" ") for code in range(256))
_STOPS = words.words("; : | — \u2013 - --")
_REASONS = words.words("because since as")
_MAY_DIVIDE = _STOPS | _REASONS | words.CONTRASTS | {",", "and"}
_SPECIAL = {"ca": "can", "wo": "will", "May": "May"}
"""The stems of "can't" and "won't", and the month that is not the modal."""
_NEW_SUBJECTS = words.RELATIVES | words.SPEAKER
_SUBJECT_STARTS = words.words("the your a an both")


class Sentence(NamedTuple):
    text: str
    """Exactly as written."""
    listed: bool
    """It is part of a list item or a table's row."""
    heading: str
    """The sentence that introduces its list."""


class Clause(NamedTuple):
    opener: str
    """The punctuation or conjunction before it. Empty for a sentence's first."""
    words: list[str]
    """In lower case, with "$" for any amount of money."""
    written: list[str]


def spoken(text: str) -> str:
    """The words of a reply, which a model with structured output wraps in JSON."""
    body = text.strip().removeprefix("```json").removesuffix("```").strip()
    if not body.startswith(("{", "[")):
        return text
    try:
        return "\n\n".join(_strings(msgspec.json.decode(body)))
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
    heading, fenced = "", False
    for line in text.splitlines():
        start = line.lstrip()
        if start.startswith("```"):
            fenced ^= start.count("```") == 1
        elif start and not fenced and not start.startswith(">"):
            bullet = _BULLET.match(line)
            parts = [
                whole[at : at + _SENTENCE_CHARACTERS]
                for whole in _split(line[bullet.end() :] if bullet else line)
                for at in range(0, len(whole), _SENTENCE_CHARACTERS)
            ]
            for part in parts:
                yield Sentence(part, bool(bullet), heading if bullet else "")
            if parts and not bullet:
                heading = parts[-1]


def _split(line: str) -> Iterator[str]:
    start = 0
    masked = line
    if _QUOTE_MARK.search(line):
        masked = _QUOTED.sub(lambda quoted: "x" * (len(quoted[0]) - 2) + quoted[0][-2:], line)
    for end in _SENTENCE_END.finditer(masked):
        yield line[start : end.end()].strip()
        start = end.end()
    if rest := line[start:].strip():
        yield rest


def words_in(text: str) -> set[str]:
    text = text.lower()
    if text.isascii() and "n't" not in text:  # several times faster than the pattern
        return set(text.encode().translate(_ONLY_LETTERS).decode().split())
    return set(_WORD.findall(text.replace("n\u2019t", " n't").replace("n't", " n't")))


def is_name(token: str) -> bool:
    """Whether a token, as written, could identify a record."""
    if token[0] in "$€£¥₹":
        return False
    return (not token.isalpha() and any(map(str.isdigit, token))) or (len(token) > 4 and token.isupper())


def tokens(sentence: str) -> list[str]:
    """Its words as written. Quotations go, and of an aside in brackets only the names stay."""
    text = sentence
    if _QUOTE_MARK.search(text):
        text = _QUOTED.sub(lambda quoted: quoted[0][1:-1] if quoted[0].count(" ") < 2 else " ", text)
    text = text.replace("\u2019", "'")
    if "-" in text:
        text = _JOINED_PREFIX.sub(r"\1", text)
    if "," in text:
        text = _INTERJECTION.sub(r"\1", text)
    if "(" in text:
        text = _ASIDE.sub(lambda aside: f" {' '.join(filter(is_name, _TOKEN.findall(aside[0])))} ", text)
    return (_TOKEN if "'" in text else _UNCONTRACTED_TOKEN).findall(text)


def clauses(sentence: str) -> list[Clause]:
    written = tokens(sentence)
    lowered = ["$" if token[0] in "$€£¥₹" else _SPECIAL.get(token) or token.lower() for token in written]
    if _MAY_DIVIDE.isdisjoint(lowered) and len(lowered) <= _CLAUSE_TOKENS:
        return [Clause("", lowered, written)] if written else []
    found = [Clause("", [], [])]
    has_verb = False
    for at, word in enumerate(lowered):
        if word == ",":
            is_in_subject = not has_verb and _goes_on(found[-1].words, lowered[at + 1 : at + 2])
            ends = not (is_in_subject or _joins_names(written, at))
        elif word == "and":
            ends = not found[-1].words or (has_verb and _starts_clause(lowered[at + 1 : at + 10]))
        else:
            ends = word in _STOPS or word in words.CONTRASTS
        gives_reason = word in _REASONS and has_verb and lowered[at - 1] != "soon"
        gives_reason = gives_reason and _has_subject(lowered[at + 1 : at + 8])
        if ends or gives_reason or len(found[-1].words) >= _CLAUSE_TOKENS:
            if not found[-1].words and (word != "and" or found[-1].opener == ","):
                found.pop()
            if not found or found[-1].words:
                found.append(Clause(word if ends else ",", [], []))
            has_verb = False
        if not ends:
            found[-1].words.append(word)
            found[-1].written.append(written[at])
            has_verb = has_verb or word in words.FINITE or word in words.SPEAKER or word.endswith("ed")
    return [clause for clause in found if clause.words]


def _goes_on(clause: list[str], following: list[str]) -> bool:
    """Whether a comma stands inside a subject such as "your return of a mug, a pot, and a lid"."""
    return not _SUBJECT_STARTS.isdisjoint(clause[:1]) and _NEW_SUBJECTS.isdisjoint(following)


def _has_subject(following: list[str]) -> bool:
    opens = not words.SPEAKER.isdisjoint(following[:1]) or not _SUBJECT_STARTS.isdisjoint(following[:1])
    return opens and _starts_clause(following)


def _joins_names(written: list[str], at: int) -> bool:
    """Whether a comma stands in a list such as "A1, A2, and A3"."""
    after = [token for token in written[at + 1 : at + 3] if token != "and"]
    return at > 0 and bool(after) and is_name(written[at - 1]) and is_name(after[0])


def _starts_clause(following: list[str]) -> bool:
    """Whether the words after "and" have a verb of their own."""
    for at, word in enumerate(following):
        if word in _STOPS or word in (",", "and"):
            break
        if word in words.FINITE or word in words.SPEAKER:
            return True
        is_past = word.endswith("ed") or word in ("sent", "paid", "made", "set", "reset", "put", "wrote")
        if is_past and (at == 0 or following[at - 1] not in words.DETERMINERS):
            return True
    return False
