"""A language's data file, and how it tags the words of a sentence. `data/README.md` gives the format."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product

import msgspec

from cleanstretch_detectors.languages.prose import UNSPACED, words_of
from cleanstretch_detectors.languages.stems import stem
from cleanstretch_detectors.languages.words import words

Tags = frozenset[str]
NO_TAGS: Tags = frozenset()
ACTION, THING, MONTH, WEEKDAY = "action:", "thing:", "month:", "weekday:"
_MEANINGS = words("light looking about talk draft final passing vague")
"""With actions, things and dates, these say what a word means. The other tags say what it does in a sentence."""
_SHADES = words(
    "pending failure regret retry earlier implied fresh assent to ceasing enough remainder following yet need "
    "still former greeting"
)
"""These add to what a word does, so "submitted" is past as well as pending."""
_CUES = frozenset({"past", "deed", "happened", "done", "managed", "tick", "passing"})
_LONGEST_WORD = 40
_SHORTEST_STEM = 2
_CHARACTER = re.compile(f"[{UNSPACED}]")


class _File(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    words: dict[str, str]
    actions: dict[str, str] = {}
    things: dict[str, str] = {}
    months: list[str] = []
    weekdays: list[str] = []
    letters: str = ""
    stemmed: bool = False
    verb_last: bool = False
    unspaced: bool = False


class Token(msgspec.Struct, frozen=True, gc=False):
    """A word, or a phrase of the data file."""

    text: str
    """In lower case."""
    written: str
    tags: Tags


class _Node:
    __slots__ = ("following", "tags")

    def __init__(self) -> None:
        self.tags = NO_TAGS
        self.following: dict[str, _Node] = {}


class _Word(msgspec.Struct, frozen=True, gc=False):
    tags: Tags
    keys: tuple[str, ...]
    """The entries' words that it matches."""
    phrases: tuple[_Node, ...]
    """Where the phrases that it begins go on."""
    is_cue: bool


def _is_meaning(tag: str) -> bool:
    return ":" in tag or tag in _MEANINGS


@lru_cache(maxsize=4096)
def _layers(tags: Tags) -> tuple[Tags, Tags, Tags]:
    """Meanings, roles and shades."""
    meanings = frozenset(filter(_is_meaning, tags))
    return meanings, tags - meanings - _SHADES, tags & _SHADES


class Language:
    def __init__(self, code: str) -> None:
        data = _file(code)
        self.code, self.name = code, data.name
        self.verb_last, self.unspaced, self.stemmed = data.verb_last, data.unspaced, data.stemmed
        self._root = _Node()
        self._edges: set[str] = set()
        """Entries' words with one star, at either end."""
        self._cues: set[str] = set()
        """The longest word of each entry that could say or imply that something was done."""
        self._patterns: dict[str, re.Pattern[str]] = {}
        lists = {
            **data.words,
            **{ACTION + name: entries for name, entries in data.actions.items()},
            **{THING + name: entries for name, entries in data.things.items()},
            **{f"{MONTH}{number}": entries for number, entries in enumerate(data.months, 1)},
            **{f"{WEEKDAY}{number}": entries for number, entries in enumerate(data.weekdays)},
        }
        for tag, entries in lists.items():
            by_stem = self.stemmed and _is_meaning(tag) and not tag.startswith((MONTH, WEEKDAY))
            for entry in _entries(entries):
                self._add([f"~{stem(word)}" if by_stem and word.isalpha() else word for word in entry], tag)
        self.word = lru_cache(maxsize=16384)(self._look_up)

    def _add(self, entry: list[str], tag: str) -> None:
        node = self._root
        for word in entry:
            if "*" in word.strip("*") or word.count("*") > 1:
                self._patterns[word] = re.compile(word.replace("*", ".*"))
            elif "*" in word:
                self._edges.add(word)
            node = node.following.get(word) or node.following.setdefault(word, _Node())
        node.tags |= {tag}
        if tag in _CUES and (
            rare := [word for word in entry if len(entry) == 1 or word not in signature(self.code)[0]]
        ):
            self._cues.add(max(rare, key=len))

    def could_claim(self, text: str) -> bool:
        """A quick look, which spares most messages the reading."""
        return self.unspaced or any(self.word(word).is_cue for word in set(words_of(text.lower())))

    def _look_up(self, word: str) -> _Word:
        keys = tuple(self._keys(word))
        nodes = [(key, node) for key in keys if (node := self._root.following.get(key))]
        tags = NO_TAGS
        for layer in range(3 if nodes else 0):
            # The entry that spells out most of the word wins: `unblock*` over `*block*`.
            found = [(_precision(key), own) for key, node in nodes if (own := _layers(node.tags)[layer])]
            best = max((precision for precision, _ in found), default=0)
            tags = tags.union(*(own for precision, own in found if precision == best))
        if "common" in tags and not self.stemmed:
            tags = self._root.following[word].tags if word in self._root.following else tags
        return _Word(
            tags, keys, tuple(node for _, node in nodes if node.following), not self._cues.isdisjoint(keys)
        )

    def _keys(self, word: str) -> Iterator[str]:
        yield word
        if word[0].isdigit():
            yield "#"
        letters = word.replace("-", "")
        if len(word) > _LONGEST_WORD or not (letters.isalpha() or (letters and letters[0] > "\u08ff")):
            return
        if letters != word:
            yield letters
        if self.stemmed:
            yield f"~{stem(letters)}"
        for cut in range(1, len(word) + 1):
            if (start := word[:cut] + "*") in self._edges:
                yield start
            if (end := "*" + word[-cut:]) in self._edges and (
                len(word) - cut >= _SHORTEST_STEM or word[0] >= "가"
            ):
                yield end
        yield from (key for key, pattern in self._patterns.items() if pattern.fullmatch(word))

    def tokens(self, written: list[str]) -> list[Token]:
        """Takes the longest phrase at each place."""
        lowered = list(map(str.lower, written))
        known = list(map(self.word, lowered))
        found = []
        end = 0
        for at, word in enumerate(known):
            if at < end:
                continue
            if word.phrases and (phrase := self._phrase(known, at)):
                end, tags = phrase
                found.append(Token(" ".join(lowered[at:end]), " ".join(written[at:end]), tags))
            else:
                found.append(Token(lowered[at], written[at], word.tags))
        return found

    def _phrase(self, known: list[_Word], start: int) -> tuple[int, Tags] | None:
        nodes = known[start].phrases
        end, tags, skipped, inserted = 0, NO_TAGS, NO_TAGS, NO_TAGS
        for at, word in enumerate(known[start + 1 : start + 12], start + 1):
            further: tuple[_Node, ...] = ()
            for node in nodes:
                for key in word.keys:
                    if key in node.following:
                        further += (node.following[key],)
            if further:
                nodes = further
                if own := NO_TAGS.union(*[node.tags for node in nodes]):
                    end, tags, inserted = at + 1, own, skipped
            elif "adverb" in word.tags and not self.unspaced:
                skipped |= word.tags & {"fresh", "earlier", "habit", "all", "background"}
            else:
                break
        if not end:
            return None
        meanings, roles, shades = _layers(tags)
        if not self.unspaced and "filler" not in tags:
            # A phrase keeps what it does not redefine: "went out" is past, and "can not send" is about sending.
            if not roles and not shades:
                tags |= _layers(known[end - 1 if self.verb_last else start].tags)[1] - {"common", "auxiliary"}
            elif not meanings:
                tags = tags.union(*[_layers(word.tags)[0] for word in known[start:end]]) - _MEANINGS
        return end, tags | inserted


def _precision(key: str) -> int:
    return len(key.replace("*", "")) if "*" in key else _LONGEST_WORD


def _entries(text: str) -> Iterator[list[str]]:
    for entry in re.split(r"[,\n]", text.lower()):
        if parts := entry.split():
            for choice in product(*(part.split("/") for part in parts)):
                yield [word for part in choice for word in _words(part)]


def _words(part: str) -> list[str]:
    if _CHARACTER.search(part):
        return words_of(part)
    return [word for word in part.split("'") if word]


@cache
def _file(code: str) -> _File:
    text = (files(__package__) / "data" / f"{code}.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), _File)


@cache
def codes() -> tuple[str, ...]:
    names = (entry.name for entry in (files(__package__) / "data").iterdir())
    return tuple(sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml")))


@cache
def language(code: str) -> Language:
    return Language(code)


@cache
def signature(code: str) -> tuple[frozenset[str], str]:
    """What tells a language from the others: its commonest words, and its letters beyond a to z."""
    data = _file(code)
    return frozenset(entry[0] for entry in _entries(data.words["common"]) if len(entry) == 1), data.letters
