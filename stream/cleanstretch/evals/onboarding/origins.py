"""Learns where the values of a write's arguments come from."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from cleanstretch.evals.onboarding import naming
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.calls.identifiers import is_prose
from cleanstretch_detectors.calls.provenance import USER, Provenance
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import digest

_FEWEST_VALUES = 8
"""With fewer different values, they may be choices from the tool's schema, which no run shows."""
_SHARE = 0.9
_LONGEST_VALUE = 100


@dataclass
class Origins:
    """Where one argument's values came from, in calls that succeeded."""

    calls: int = 0
    given: int = 0
    places: Counter[str] = field(default_factory=Counter)
    values: set[str] = field(default_factory=set)
    """Digests, and only as many as show that it is no fixed choice."""

    def add(self, value: str, places: set[str]) -> None:
        self.calls += 1
        self.given += bool(places)
        self.places.update(places)
        if len(self.values) < _FEWEST_VALUES:
            self.values.add(digest(value))

    def absorb(self, other: "Origins") -> None:
        self.calls += other.calls
        self.given += other.given
        self.places += other.places
        self.values |= other.values

    def sources(self) -> list[str]:
        """None unless nearly every value was given. The user may always give one."""
        if len(self.values) < _FEWEST_VALUES or self.given < _SHARE * self.calls:
            return []
        return [USER, *sorted(self.places.keys() - {USER})]


def origins_in(receipt: Receipt) -> Iterator[tuple[str, str, str, set[str]]]:
    """For each short text that a successful write was sent: the tool, argument and value, and who had given it."""
    given = Provenance()
    said: defaultdict[int, list[str]] = defaultdict(list)
    for message in receipt.messages:
        if message.role == "user":
            said[message.before_step].append(message.text)
    unseen: list[Step] = []
    for at, step in enumerate(receipt.steps):
        for text in said.pop(at, ()):
            given.add_words(text)
        while unseen and unseen[0].round != step.round:
            given.add_call(unseen.pop(0))
        writes = naming.effect_of(step.tool) != "read"
        if writes and step.status == "ok" and isinstance(step.arguments, dict):
            for name, value in step.arguments.items():
                for item in value if isinstance(value, list) else [value]:
                    if isinstance(item, str) and 0 < len(item) <= _LONGEST_VALUE and not is_prose(name):
                        yield step.tool, name, item, _first_hand(given.origins_of(item))
        unseen.append(
            Step(step.tool, step.arguments, step.result, round=step.round, status=step.status, writes=writes)
        )


def _first_hand(places: set[str]) -> set[str]:
    """A write often gives back a record that was read before, and is then no source of its own."""
    return {place for place in places if place == USER or naming.effect_of(place) == "read"} or places
