"""What is known of the rows that part of a query gives, and of the scoped tables behind them."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from cleanstretch_detectors.sql.facts import (
    Effort,
    Equal,
    Fact,
    Given,
    Present,
    Term,
    is_settled,
    prove,
    renamed,
)
from cleanstretch_detectors.sql.parsing import quoted
from cleanstretch_detectors.sql.reading import Access, Pin, Value


class Ref(NamedTuple):
    """A value as an expression sees it."""

    term: Term
    sides: frozenset[int] = frozenset()
    """It is null unless all these optional sides gave a row."""
    stored: bool = False
    """It is a table's own tenant column."""


Columns = list[tuple[str, Ref]]


def within(side: int, columns: Columns) -> Columns:
    return [(name, ref._replace(sides=ref.sides | {side})) for name, ref in columns]


def named(name: str, columns: Columns) -> Ref | None:
    return next((ref for column, ref in columns if column == name), None)


@dataclass(frozen=True)
class Relation:
    """One item of a FROM clause. With no schema to read, only a table's scoping columns are known."""

    name: str
    source: int
    columns: Columns
    open: bool
    """It has more columns than those listed, in an unknown order."""
    sides: frozenset[int] = frozenset()

    def column(self, name: str) -> Ref:
        return named(name, self.columns) or Ref(Term(self.source, name), self.sides)


@dataclass(frozen=True)
class Need:
    """An obligation to prove the tenant of a scoped table's row.

    That row may shape the result without being in it.
    """

    action: str
    term: Term
    """The row's tenant."""
    flaw: str
    """What to say if nothing more exact is found."""
    facts: tuple[Fact, ...] = ()
    """What holds for this row alone."""
    link: Term | None = None
    """For a table scoped through a parent: the column that points there."""
    mixed_by: str = ""
    """The first clause that let this row shape other rows of the result."""
    origin: Term | None = None
    """`term` before that clause."""


@dataclass
class Rows:
    facts: list[Fact] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    columns: Columns = field(default_factory=list)
    open: bool = False
    relations: list[Relation] = field(default_factory=list)

    def absorb(self, other: "Rows") -> None:
        self.facts += other.facts
        self.needs += other.needs

    def optional(self, side: int) -> "Rows":
        """These rows as the far side of an outer join, or as a subquery: there may be none."""
        sides = frozenset([side])
        return Rows(
            [Given(sides, self.facts)],
            [replace(need, facts=(*need.facts, Present(sides))) for need in self.needs],
            within(side, self.columns),
            self.open,
            [replace(r, columns=within(side, r.columns), sides=r.sides | sides) for r in self.relations],
        )


class Prover:
    """Numbers the sources of one text, and turns its needs into accesses."""

    def __init__(self) -> None:
        self.effort = Effort()
        self.fresh = count().__next__
        self.accesses: dict[Access, None] = {}
        self.mentions: dict[Term, exp.Expr] = {}
        """The last condition that used each term, for messages."""

    def unknown(self) -> Ref:
        return Ref(Term(self.fresh(), ""))

    def mix(self, rows: Rows, start: int, keys: list[Ref], clause: str) -> None:
        """From here on, a row of the result depends on all the input rows that share its `keys`.

        A later filter says nothing of those other rows, so each open need moves to a copy of the sources
        that were numbered from `start`, which has only the keys in common with the original.
        """
        copies: dict[int, int] = defaultdict(self.fresh)

        def rename(source: int) -> int:
            return copies[source] if source >= start else source

        def copy(term: Term) -> Term:
            return Term(rename(term.source), term.name)

        needs, rows.needs = rows.needs, []
        for need in needs:
            facts = [*rows.facts, *need.facts]
            pins = prove(need.term, facts, self.effort)
            if is_settled(pins):
                self.accesses[Access(need.action, pins, "")] = None
                continue
            facts = renamed(facts, rename, self.effort)
            for key in keys:
                facts.append(Equal(copy(key.term), key.term))
                if key.stored:  # a group with a tenant holds no row that an outer join made up
                    facts.append(Given(key.sides, [Present(frozenset(map(rename, key.sides)))]))
            moved = replace(
                need, term=copy(need.term), link=need.link and copy(need.link), facts=tuple(facts)
            )
            rows.needs.append(moved if need.origin else replace(moved, mixed_by=clause, origin=need.term))

    def settle(self, rows: Rows) -> None:
        """No more filters will come."""
        for need in rows.needs:
            facts = [*rows.facts, *need.facts]
            pins = prove(need.term, facts, self.effort) or self._by_parent_id(need, facts)
            self.accesses[Access(need.action, pins, "" if pins else self._flaw(need, facts))] = None
        rows.needs = []

    def _by_parent_id(self, need: Need, facts: list[Fact]) -> frozenset[Pin]:
        if need.link and prove(need.link, facts, self.effort):
            return frozenset([frozenset([Value("unread", f"the owner of the given {need.link.name}")])])
        return frozenset()

    def _flaw(self, need: Need, facts: list[Fact]) -> str:
        if need.origin and prove(need.origin, facts, self.effort):
            return f"the filter comes only after {need.mixed_by} has used every tenant's rows"
        if prove(need.term, facts, self.effort, all_present=True):
            return "the filter is in an outer join's ON or in a subquery, where it does not remove these rows"
        if (condition := self.mentions.get(need.origin or need.term)) is not None:
            return f"`{quoted(condition)}` lets other tenants' rows through"
        return need.flaw
