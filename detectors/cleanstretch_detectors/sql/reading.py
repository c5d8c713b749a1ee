"""What the analysis takes and gives. None of it depends on the run's tenant or on parameter values."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple


class Value(NamedTuple):
    """One thing that a statement allows a column to be."""

    kind: Literal["literal", "parameter", "parameters", "if_null", "near", "unread", "unplaced"]
    """`parameters` may be bound to a list. `if_null` allows anything when its parameter is null.
    `near` is a literal that is matched without regard to case or spaces.
    `unplaced` marks the values of an INSERT that names no columns: only one of them is the tenant."""
    text: str


Pin = frozenset[Value]
"""A constraint on a column: its value is one of these."""


class Access(NamedTuple):
    """One place where a statement reads or writes a scoped table."""

    action: str
    """For people: `reads orders`."""
    pins: frozenset[Pin]
    """What holds for the tenant of each row that takes part. All of them hold."""
    flaw: str
    """For people: why nothing holds, when there is no pin."""


class Reading(NamedTuple):
    accesses: tuple[Access, ...] = ()
    writes: tuple[str, ...] = ()
    """For people: `DELETE on orders`."""
    unread: str = ""
    """Why some of the text could do anything."""
    doubt: str = ""
    """Why some of it could reach rows that `accesses` does not list."""
    anonymous: int = 0
    """How many placeholders are `?` or `%s`."""


class Scoping(NamedTuple):
    """How one table's rows get their tenant."""

    key: str = ""
    position: int | None = None
    link: str = ""
    """With no key: the column that points to the parent."""
    parent: str = ""
    """As `table.column`."""


class Layout(NamedTuple):
    """What the policy says of the database. Names are in lower case, and a table's may be a glob."""

    key: str = ""
    shared: tuple[str, ...] = ()
    tables: tuple[tuple[str, Scoping], ...] = ()
    functions: tuple[str, ...] = ()

    def scoping(self, schema: str, table: str) -> Scoping | None:
        """None for a table that holds no tenant's data."""
        names = (f"{schema}.{table}", table) if schema else (table,)
        for glob, scoping in self.tables:
            if any(fnmatchcase(name, glob) for name in names):
                return scoping if scoping.key or scoping.link else scoping._replace(key=self.key)
        if any(fnmatchcase(name, glob) for glob in self.shared for name in names):
            return None
        return Scoping(self.key)


NO_TENANCY = Layout(shared=("*",))


class UnreadableError(Exception):
    """Its text completes "The SQL ..."."""
