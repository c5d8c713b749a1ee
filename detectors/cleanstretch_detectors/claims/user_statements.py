"""What the user has said was done, which the agent may repeat without claiming it."""

from cleanstretch_detectors.languages import words
from cleanstretch_detectors.languages.prose import clauses, sentences
from cleanstretch_detectors.languages.verbs import past_forms, singular

_REACH = 4
"""How far from a verb its subject or object is looked for."""
_FILLER = words.DETERMINERS | words.PREPOSITIONS | words.AUXILIARIES | words.ADVERBS | {"been"}


class UserStatements:
    """Messages wait unread until a claim needs them."""

    def __init__(self) -> None:
        self._unread: list[str] = []
        self._things: dict[str, set[str]] = {}

    def add(self, text: str) -> None:
        self._unread.append(text)

    def covers(self, verb: str, thing: frozenset[str]) -> bool:
        """Whether the user said, as a fact, that this was done to this thing."""
        self._read()
        nouns = thing - _FILLER - words.PRONOUNS
        return any(
            form in self._things and (not nouns or not nouns.isdisjoint(self._things[form]))
            for form in past_forms(verb.split()[0])
        )

    def _read(self) -> None:
        for text in self._unread:
            for sentence in sentences(text):
                for clause in clauses(sentence.text):
                    if clause.words[0] not in words.AUXILIARIES:
                        self._learn(clause.words)
        self._unread.clear()

    def _learn(self, clause: list[str]) -> None:
        for at, word in enumerate(clause):
            if word in words.UNREAL:
                return
            if word.endswith(("ed", "en", "t", "aid", "ade")):
                nearby = clause[max(at - _REACH, 0) : at + _REACH]
                self._things.setdefault(word, set()).update(map(singular, nearby))
