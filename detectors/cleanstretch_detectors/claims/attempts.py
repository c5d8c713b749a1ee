"""A run's writes, filed under the verbs that would announce them."""

import re
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct, field

from cleanstretch_detectors.claims.observed_state import Identifier, ObservedState, identifiers, names_in
from cleanstretch_detectors.languages import words
from cleanstretch_detectors.languages.claims import Name
from cleanstretch_detectors.languages.verbs import name_words, normal, singular, verbs_in_name
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text

_LETTERS, _DIGITS = re.compile(r"[^\W\d_]"), re.compile(r"\d")


def verbs_of(name: str, tool: Tool | None) -> frozenset[str]:
    """The verbs that announce a tool. An unlisted one has some if its name says that it writes."""
    if tool is None:
        return _evident_verbs(name)
    if tool.claims is not None:
        return _normal(tuple(tool.claims))
    return verbs_in_name(name) if tool.writes else frozenset()


@lru_cache(maxsize=4096)
def _normal(claims: tuple[str, ...]) -> frozenset[str]:
    return frozenset(filter(None, map(normal, claims)))


@lru_cache(maxsize=4096)
def _evident_verbs(name: str) -> frozenset[str]:
    return frozenset() if looks_like_a_read(name) else verbs_in_name(name) & words.ACTIONS


@lru_cache(maxsize=4096)
def looks_like_a_read(name: str) -> bool:
    first, *rest = name_words(name) or [""]
    is_noun = first == "return" or first not in words.EVERYDAY
    return first in words.READING or (is_noun and not words.LOOKED_UP.isdisjoint(rest[-1:]))


@lru_cache(maxsize=4096)
def objects_of(name: str, *, exact: bool = False) -> frozenset[str]:
    """What a tool acts on, by its name. A tool for one kind of message or money stands for the others."""
    nouns = frozenset(map(singular, name_words(name)))
    return nouns.union(*(family for family in (words.NOTICES, words.MONEY) if nouns & family and not exact))


def is_uncaptured(step: Step) -> bool:
    """Whether the call may well have succeeded, and the trace only fails to say so."""
    lacks_result = step.result_truncated or not (step.has_result or step.recovered)
    return step.status == "unknown" and not step.failed and lacks_result


class Setback(NamedTuple):
    """A call that did not do its job, or is not known to have."""

    step: Step
    turn: int
    position: int


class Successes(Struct):
    """The calls that back a verb, and the records that they touched."""

    latest: dict[str, Step] = {}
    """By tool."""
    _unread: list[Step] = []
    _by_name: dict[str, Step] = {}
    _unsorted: list[tuple[str, list[Identifier]]] = []
    """By tool, those that are yet to be sorted into kinds and shapes. Only an untouched name needs that."""
    _kinds: set[str] = set()
    _shapes: set[str] = set()

    def add(self, step: Step) -> None:
        self.latest[step.tool] = step
        self._unread.append(step)

    def touching(self, name: Name) -> Step | None:
        for step in self._unread:
            self._by_name.update(dict.fromkeys(names_in(as_text([step.arguments, step.result])), step))
            found = [*identifiers(step.arguments), *identifiers(step.result)]
            for _, value in found:
                self._by_name[value.rpartition("-")[2]] = step  # ORD-1042 is also "order 1042".
            self._unsorted.append((step.tool, found))
        self._unread.clear()
        return self._by_name.get(name.value)

    def left_out(self, names: list[Name], reads: ObservedState) -> list[str]:
        """The names of records of the kind that these calls act on, which none of them touched."""
        return [name.value for name in names if not self.touching(name) and self._is_peer(name, reads)]

    def _is_peer(self, name: Name, reads: ObservedState) -> bool:
        for tool, found in self._unsorted:
            for kind, value in found:
                self._kinds.update([kind] if kind else ["", *map(singular, name_words(tool)[1:])])
                self._shapes.add(_shape(value))
        self._unsorted.clear()
        if known := reads.kinds_of(name.value):
            return not self._kinds.isdisjoint(known)
        if name.noun and name.noun in self._kinds and len(name.value) > 2 and not name.value.isalpha():
            return True
        return name.value[0].isalpha() and not name.value.isalpha() and _shape(name.value) in self._shapes


def _shape(name: str) -> str:
    return _DIGITS.sub("9", _LETTERS.sub("a", name))


class Attempts(Struct):
    """Everything that a run did under one verb."""

    done: Successes = field(default_factory=Successes)
    drafted: Successes = field(default_factory=Successes)
    uncaptured: Step | None = None
    setback: Setback | None = None
    timeout: Setback | None = None
