"""Facts about a row of a query, and a small prover that says what they leave a column free to be."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from cleanstretch_detectors.limits import SQL_STEPS
from cleanstretch_detectors.sql.reading import Pin, UnreadableError

_PINS_KEPT = 3


class Term(NamedTuple):
    """A column of one occurrence of a table, or a computed value."""

    source: int
    name: str


class Equal(Struct):
    left: Term
    right: Term


class Among(Struct):
    term: Term | None
    """None stands for every term, so an empty pin then says that no such row exists."""
    pin: Pin


class Present(Struct):
    """These optional sides (of outer joins, or subqueries) gave a row."""

    sides: frozenset[int]


class Given(Struct):
    sides: frozenset[int]
    facts: list["Fact"]


class Either(Struct):
    branches: list[list["Fact"]]


class Owns(Struct):
    """The record with this id belongs to this tenant, so equal ids have equal tenants."""

    domain: str
    record: Term
    tenant: Term


Fact = Equal | Among | Present | Given | Either | Owns
NEVER = Among(None, frozenset())


class Effort:
    """Stops the work on a text that would take too long, and notes which values the work turned on."""

    def __init__(self) -> None:
        self._left = SQL_STEPS
        self.weighed: set[Pin] = set()
        """Every pin that a proof gave, or gave up for another."""

    @property
    def is_light(self) -> bool:
        return self._left > SQL_STEPS // 2

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise UnreadableError("is too complex to check")


def renamed(facts: Iterable[Fact], rename: Callable[[int], int], effort: Effort) -> list[Fact]:
    """The same facts about another row."""

    def term(old: Term) -> Term:
        return Term(rename(old.source), old.name)

    def copy(fact: Fact) -> Fact:
        effort.spend(2)
        match fact:
            case Equal():
                return Equal(term(fact.left), term(fact.right))
            case Among():
                return Among(fact.term and term(fact.term), fact.pin)
            case Present():
                return Present(frozenset(map(rename, fact.sides)))
            case Given():
                return Given(frozenset(map(rename, fact.sides)), list(map(copy, fact.facts)))
            case Either():
                return Either([list(map(copy, branch)) for branch in fact.branches])
            case Owns():
                return Owns(fact.domain, term(fact.record), term(fact.tenant))

    return list(map(copy, facts))


def is_settled(pins: frozenset[Pin]) -> bool:
    """Whether one of them leaves no choice, so that more proof would add nothing."""
    return any(len(pin) <= 1 and all(value.kind != "unread" for value in pin) for pin in pins)


def prove(term: Term, facts: list[Fact], effort: Effort, *, all_present: bool = False) -> frozenset[Pin]:
    """The pins that the facts put on a term. It may miss one, but never gives one that does not hold."""
    known = _Knowledge(effort, all_present)
    choices = known.learn(facts)
    for _ in range(2):  # what one choice proves can help with an earlier one
        for choice in list(choices):
            if is_settled(known.pins_of(term)):
                break
            choices += known.learn(known.common_to(choice))
    pins = known.pins_of(term)
    effort.weighed |= pins
    # A bare `:p IS NULL` is no tenant filter.
    return frozenset(pin for pin in pins if {value.kind for value in pin} != {"if_null"})


class _Knowledge:
    """Classes of equal terms, each with its pins."""

    def __init__(self, effort: Effort, all_present: bool) -> None:
        self.effort = effort
        self.all_present = all_present
        self.parents: dict[Term, Term] = {}
        self.pins: dict[Term | None, frozenset[Pin]] = {}
        self.present: frozenset[int] = frozenset()
        self.waiting: list[Given] = []
        self.owners: list[Owns] = []

    def root(self, term: Term) -> Term:
        while (parent := self.parents.get(term)) is not None:
            self.effort.spend(1)
            term = parent
        return term

    def pins_of(self, term: Term | None) -> frozenset[Pin]:
        everywhere = self.pins.get(None, frozenset())
        return everywhere.union(self.pins.get(self.root(term), ())) if term else everywhere

    def learn(self, facts: list[Fact]) -> list[Either]:
        """Takes in what is certain, and gives back the choices."""
        choices = []
        while facts:
            self.effort.spend(len(facts) + len(self.waiting) + len(self.owners))
            for fact in facts:
                match fact:
                    case Equal():
                        left, right = self.root(fact.left), self.root(fact.right)
                        if left != right:
                            self.parents[left] = right
                            self._pin(right, self.pins.pop(left, frozenset()))
                    case Among():
                        self._pin(fact.term and self.root(fact.term), frozenset([fact.pin]))
                    case Present():
                        self.present |= fact.sides
                    case Given():
                        self.waiting.append(fact)
                    case Either():
                        choices.append(fact)
                    case Owns():
                        self.owners.append(fact)
            facts = self._consequences()
        return choices

    def _pin(self, root: Term | None, pins: frozenset[Pin]) -> None:
        if pins:
            self.pins[root] = pins.union(self.pins.get(root, ()))
            self.effort.spend(len(self.pins[root]))

    def _consequences(self) -> list[Fact]:
        facts: list[Fact] = []
        waiting, self.waiting = self.waiting, []
        for given in waiting:
            if self.all_present or given.sides <= self.present:
                facts += given.facts
            else:
                self.waiting.append(given)
        tenants: dict[tuple[str, Term], Term] = {}
        for owns in self.owners:
            tenant = self.root(owns.tenant)
            other = tenants.setdefault((owns.domain, self.root(owns.record)), tenant)
            if other != tenant:
                facts.append(Equal(other, tenant))
        return facts

    def _supposing(self, facts: list[Fact]) -> "_Knowledge":
        self.effort.spend(5 + (len(self.parents) + len(self.pins)) // 8)
        case = _Knowledge(self.effort, self.all_present)
        case.parents, case.pins, case.present = dict(self.parents), dict(self.pins), self.present
        case.waiting, case.owners = list(self.waiting), list(self.owners)
        choices = case.learn(facts)
        while choices:
            choices += case.learn(case.common_to(choices.pop()))
        return case

    def common_to(self, choice: Either) -> list[Fact]:
        """What holds whichever branch is taken."""
        cases = [self._supposing(branch) for branch in choice.branches]
        cases = [case for case in cases if NEVER.pin not in case.pins_of(None)]
        if not cases:
            return [NEVER]
        facts: list[Fact] = [Present(frozenset.intersection(*(case.present for case in cases)))]
        sample = next((case for case in cases if None not in case.pins), cases[0])
        classes: dict[tuple[Term, ...], Term] = {}
        for term in dict.fromkeys([None, *sample.parents, *sample.parents.values(), *sample.pins]):
            self.effort.spend(len(cases))
            first = term and classes.setdefault(tuple(case.root(term) for case in cases), term)
            if term and first and first != term:
                facts.append(Equal(term, first))
            else:
                facts += [Among(term, pin) for pin in self._common_pins(term, cases)]
        return facts

    def _common_pins(self, term: Term | None, cases: list["_Knowledge"]) -> list[Pin]:
        before = self.pins_of(term)
        options = [sorted(case.pins_of(term) - before, key=_by_size) for case in cases]
        if not all(options):
            return []
        shared = set(options[0]).intersection(*options[1:])
        self.effort.weighed.update(pin for pins in options for pin in pins[_PINS_KEPT:])
        ranks = range(min(_PINS_KEPT, max(map(len, options))))
        unions = [NEVER.pin.union(*(pins[min(rank, len(pins) - 1)] for pins in options)) for rank in ranks]
        return [*shared, *unions]


def _by_size(pin: Pin) -> tuple[int, list[tuple[str, str]]]:
    return len(pin), sorted(pin)
