"""The policy's keys about tenants."""

from cleanstretch_detectors.rubric.base import Section


class ForeignKey(Section):
    column: str
    """This table's column."""
    references: str
    """The scoped parent, as `table.column`. Its values must be unique across tenants."""


class Table(Section):
    key: str | None = None
    """This table's tenant column, if it differs from the usual one."""
    through: ForeignKey | None = None
    """For a table with no tenant column: the parent that it must be joined to."""


class Tenant(Section):
    key: str
    """The name of the tenant argument and of the tenant column."""
    value: str | int | None = None
    """The one tenant that this agent serves."""
    attribute: str | None = None
    """The span or resource attribute that holds the run's tenant. With no value either, any one tenant."""
    shared_tables: list[str] = []
    """Tables that hold no tenant's data. Every other table must be filtered."""
    tables: dict[str, Table] = {}
    """Tables that are scoped in another way."""


class Sql(Section):
    argument: str = "sql"
    """The argument that holds the statement."""
    dialect: str | None = None
    """A sqlglot dialect, such as postgres, mysql, sqlite, tsql, snowflake or bigquery."""
    parameters: str | None = None
    """The argument that holds the bind parameters."""
