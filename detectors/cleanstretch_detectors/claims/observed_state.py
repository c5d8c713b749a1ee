"""What a run's results show to be so already, and which identifiers they know."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from cleanstretch_detectors.languages.language import language
from cleanstretch_detectors.languages.prose import is_name
from cleanstretch_detectors.languages.reading import actions_in
from cleanstretch_detectors.languages.stems import name_words, stem
from cleanstretch_detectors.languages.words import words

_SCOPE = 16
"""How many identifiers, innermost first, a state is taken to be about."""
_NAME = re.compile(r"[^\W_]+(?:[-_.@/][^\W_]+)*")
_STATEMENT = re.compile(r"[^.;!?\n]+")
_IDENTIFYING = words("id ids number numbers no ref reference code key uuid")
_CLASSIFYING = words("status state type kind event action")
_BOOKKEEPING = words("created updated modified changed")
"""Nearly every record has an `updated_at`."""
_FULFILLED = words(
    "processed completed complete issued submitted confirmed done placed applied executed sent posted finished "
    "approved successful succeeded success paid settled"
)
_NOT_SO = words(
    "not t never no non none false failed failure pending denied rejected declined missing unknown"
)
_UNREAL = _NOT_SO | words("will would can cannot could may must should if once when unless until be eligible")
_LETTERS = re.compile(r"[^\W\d_]+")
ANY_RECORD = ""
_Words = tuple[str, ...]


class Identifier(NamedTuple):
    kind: str
    """"order" for `order_id`, and empty for a bare `id`."""
    value: str


def identifiers(fields: Any) -> Iterator[Identifier]:
    """Those among an object's own fields."""
    if not isinstance(fields, dict):
        return
    for key, field in fields.items():
        kind, is_labelled = _kind_named_by(key)
        for value in field if isinstance(field, list) and is_labelled else [field]:
            if isinstance(value, str) and _NAME.fullmatch(name := value.lstrip("#")):
                if is_name(name) and (is_labelled or name[0].isalpha()):
                    yield Identifier(kind, name.lower())
            elif is_labelled and type(value) is int:
                yield Identifier(kind, str(value))


@lru_cache(maxsize=4096)
def _kind_named_by(key: str) -> tuple[str, bool]:
    """And whether the key says that it holds an identifier."""
    parts = name_words(key)
    is_labelled = bool(parts) and parts[-1] in _IDENTIFYING
    return stem("".join(parts[-2:-1] if is_labelled else parts[-1:])), is_labelled


def _words_in(text: str) -> set[str]:
    return set(_LETTERS.findall(text.lower()))


def _meanings(word: str) -> tuple[str, ...]:
    return stem(word), *actions_in(language("en").word(word).tags)


def says_it_did_not_happen(result: Any) -> bool:
    """Whether a status read came back empty or negative."""
    if isinstance(result, dict):
        return not any(result.values()) or any(
            value is False
            if not {"found", "exists"}.isdisjoint(name_words(key)) or key.endswith("ed")
            else not _CLASSIFYING.isdisjoint(name_words(key)) and _is_negative(value)
            for key, value in result.items()
        )
    return not result or _is_negative(result)


def _is_negative(value: Any) -> bool:
    return isinstance(value, str) and not _NOT_SO.isdisjoint(_words_in(value))


class ObservedState:
    """Results wait unread until a claim needs them, which few do; then each is read once."""

    def __init__(self) -> None:
        self.has_results = False
        self._unread: list[tuple[int, str, Any, Any]] = []
        self._states: dict[str, dict[str, int]] = {}
        self._kinds: dict[str, set[str]] = {}
        self._things: set[str] = set()

    def add(self, position: int, tool: str, arguments: Any, result: Any) -> None:
        self.has_results |= bool(result)
        self._unread.append((position, tool, arguments, result))

    def kinds_of(self, name: str) -> set[str]:
        self._read()
        return self._kinds.get(name, set())

    def has_any(self, things: Iterable[str]) -> bool:
        """Whether a record of such a kind was found."""
        self._read()
        return not self._things.isdisjoint(things)

    def show(self, forms: Iterable[str], records: list[str], since: int = 0) -> bool:
        """Whether one of these stems or actions is the state of one of these records, or of any if none is given."""
        self._read()
        return any(
            self._states.get(form, {}).get(record, -1) >= since
            for form in forms
            for record in records or [ANY_RECORD]
        )

    def _read(self) -> None:
        for position, tool, arguments, result in self._unread:
            if result:
                self._things.update(map(stem, name_words(tool)[1:]))
            pending: list[tuple[_Words, _Words, Any, _Words]] = [
                (name_words(tool), (), result, self._learn(arguments))
            ]
            while pending:
                outer, key, value, scope = pending.pop()
                if isinstance(value, dict):
                    scope = (*self._learn(value), *scope)[:_SCOPE]
                    pending += [(key or outer, name_words(name), item, scope) for name, item in value.items()]
                elif isinstance(value, list):
                    pending += [(outer, key, item, scope) for item in value]
                elif value:
                    for state, named in _states(outer, key, value):
                        records = dict.fromkeys((ANY_RECORD, *named, *scope), position)
                        for meaning in _meanings(state):
                            self._states.setdefault(meaning, {}).update(records)
        self._unread.clear()

    def _learn(self, fields: Any) -> tuple[str, ...]:
        found = list(identifiers(fields))
        for kind, value in found:
            self._kinds.setdefault(value, set()).add(kind)
            self._things.add(kind)
        return tuple(value for _, value in found[:_SCOPE])


def _states(outer: tuple[str, ...], key: tuple[str, ...], value: Any) -> Iterator[tuple[str, list[str]]]:
    """The words that one field gives as accomplished, each with the names that stand beside it."""
    if not _is_negative(value) and _UNREAL.isdisjoint(key):
        for word in key:
            if word not in _BOOKKEEPING and (word.endswith("ed") or word in _FULFILLED):
                yield word, []
    if not isinstance(value, str):
        return
    for statement in _STATEMENT.findall(value):
        said = _words_in(statement)
        if not _UNREAL.isdisjoint(said):
            continue
        named = [name.lower() for name in _NAME.findall(statement) if is_name(name)][:_SCOPE]
        is_fulfilled = not _FULFILLED.isdisjoint(said)
        if is_fulfilled or not _CLASSIFYING.isdisjoint(key):
            about = (*key, *outer) if is_fulfilled and len(said) == 1 else ()
            yield from ((word, named) for word in (*said, *about))
        else:
            yield from ((word, named) for word in said if word.endswith(("ed", "en", "t", "aid")))
