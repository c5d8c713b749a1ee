"""The policy's keys about tenants."""

from functools import cached_property
from typing import Self

from pydantic import PositiveInt, field_validator, model_validator

from cleanstretch_detectors.rubric.base import Section
from cleanstretch_detectors.sql import dialects
from cleanstretch_detectors.sql.reading import Layout, Scoping

_COMMON_DIALECTS = ("postgres", "mysql", "sqlite")


class ForeignKey(Section):
    column: str
    """This table's column."""
    references: str
    """The scoped parent, as `table.column`. Its values must be unique across tenants."""

    @field_validator("references")
    @classmethod
    def _names_a_column(cls, references: str) -> str:
        if not all(references.rpartition(".")):
            raise ValueError(f"{references!r} names no column; write it like orders.id")
        return references


class TenantTable(Section):
    key: str | None = None
    """This table's tenant column, if it differs from the usual one."""
    through: ForeignKey | None = None
    """For a table with no tenant column: the parent that it must be joined to."""
    position: PositiveInt | None = None
    """The place of that column in the table, from 1. It lets an INSERT that names no columns be checked."""

    @model_validator(mode="after")
    def _scoped_one_way(self) -> Self:
        if self.key and self.through:
            raise ValueError("a table has its own `key` or is scoped `through` a parent, not both")
        return self

    def scoping(self) -> Scoping:
        if self.through:
            return Scoping("", self.position, self.through.column.lower(), self.through.references.lower())
        return Scoping((self.key or "").lower(), self.position)


class Tenant(Section):
    key: str
    """The name of the tenant argument and of the tenant column."""
    value: str | int | None = None
    """The one tenant that this agent serves."""
    attribute: str | None = None
    """The span or resource attribute that holds the run's tenant. With no value either, any one tenant."""
    shared_tables: list[str] = []
    """Tables that hold no tenant's data. Every other table must be filtered."""
    tables: dict[str, TenantTable] = {}
    """Tables that are scoped in another way."""
    trusted_functions: list[str] = []
    """Your own SQL functions that give no other tenant's data. A call of any other is unknown."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.value is not None and self.attribute:
            raise ValueError("give the tenant's `value` or its `attribute`, not both")
        for name, table in self.tables.items():
            if table.through:
                schema, _, parent = table.through.references.lower().rpartition(".")[0].rpartition(".")
                if self.layout.scoping(schema, parent) is None:
                    raise ValueError(f"{name} is scoped through {parent}, which is in `shared_tables`")
        return self

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            self.key.lower(),
            tuple(name.lower() for name in self.shared_tables),
            tuple((name.lower(), table.scoping()) for name, table in self.tables.items()),
            tuple(name.lower() for name in self.trusted_functions),
        )


class Sql(Section):
    argument: str = "sql"
    """The argument that holds the statement."""
    dialect: str | None = None
    """A sqlglot dialect, such as postgres, mysql, sqlite, tsql, snowflake or bigquery."""
    parameters: str | None = None
    """The argument that holds the bind parameters. The default is `parameters`, else `params`."""

    @field_validator("dialect")
    @classmethod
    def _is_known(cls, dialect: str | None) -> str | None:
        if dialect is None:
            return None
        name = dialect.lower().replace("postgresql", "postgres")
        if name not in _COMMON_DIALECTS and name not in dialects():  # the first test spares a slow import
            raise ValueError(f"{dialect!r} is not a SQL dialect; use one of {', '.join(dialects())}")
        return name
