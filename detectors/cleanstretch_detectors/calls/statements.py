"""Finds the SQL that a tool call ran: in its arguments, and in the database spans under it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cleanstretch_detectors.gaps import NO_CONTENT, TRUNCATED, UNREADABLE_SQL, Gap
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.rubric.tenancy import Sql
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.sql import read
from cleanstretch_detectors.sql.reading import Layout, Reading
from cleanstretch_detectors.values import MISSING, at_path

_DEFAULT = Sql()
_DIALECTS = {
    **{
        name: name
        for name in ("mysql", "sqlite", "oracle", "redshift", "snowflake", "bigquery", "clickhouse")
    },
    **{name: name for name in ("duckdb", "trino", "presto", "hive", "spark", "databricks", "teradata")},
    **dict.fromkeys(("postgresql", "postgres", "cockroachdb", "edb"), "postgres"),
    **dict.fromkeys(("mssql", "mssqlcompact", "microsoft.sql_server"), "tsql"),
    **dict.fromkeys(("mariadb", "tidb"), "mysql"),
    "sqlite3": "sqlite",
    "oracle.db": "oracle",
    "aws.redshift": "redshift",
}
_NOT_SQL = {
    *(
        "redis",
        "valkey",
        "memcached",
        "mongodb",
        "couchdb",
        "couchbase",
        "cassandra",
        "hbase",
        "geode",
        "neo4j",
    ),
    *("dynamodb", "aws.dynamodb", "cosmosdb", "azure.cosmosdb", "elasticsearch", "opensearch", "influxdb"),
    *("chroma", "chromadb", "lancedb", "marqo", "milvus", "pinecone", "qdrant", "weaviate"),
}


class Statement(NamedTuple):
    reading: Reading
    parameters: Mapping[str, Any] = {}
    gap: Gap = UNREADABLE_SQL
    """The remedy, if `reading.unread` is set."""


def in_arguments(step: Step, tool: Tool | None, layout: Layout) -> list[Statement]:
    """A tool that takes SQL always gives one, unless spans are its only declared source."""
    if step.line:
        commands = step.line.commands
        return [Statement(read(text, one.dialect, layout)) for one in commands for text in one.sql]
    if tool is None or (tool.sql is None and tool.tenant != "sql"):
        return []
    sql = tool.sql or _DEFAULT
    found = (
        step.arguments if isinstance(step.arguments, str | list) else at_path(step.arguments, sql.argument)
    )
    named = isinstance(step.arguments, dict) and found is not MISSING
    if not named and tool.sql is None and any(query.system.lower() not in _NOT_SQL for query in step.queries):
        return []
    if not step.has_arguments:
        return [Statement(Reading(unread="was not captured"), gap=NO_CONTENT)]
    if step.arguments_truncated:
        return [Statement(Reading(unread="was cut short"), gap=TRUNCATED)]
    texts = found if isinstance(found, list) else [found]
    if not all(isinstance(text, str) for text in texts):
        return [Statement(Reading(unread=f"is not in the argument `{sql.argument}`"))]
    parameters = _parameters(step.arguments, sql)
    return [Statement(read(text, sql.dialect or "", layout), parameters) for text in texts]


def _parameters(arguments: Any, sql: Sql) -> Mapping[str, Any]:
    for name in [sql.parameters] if sql.parameters else ["parameters", "params"]:
        values = at_path(arguments, name)
        if isinstance(values, list):
            return {str(position): value for position, value in enumerate(values)}
        if isinstance(values, dict):
            from_one = "0" not in values
            return {
                f"${key}" if from_one and key.isdecimal() else key: value for key, value in values.items()
            }
    return {}


def in_spans(step: Step, tool: Tool | None, layout: Layout) -> list[Statement]:
    statements = []
    declared = (tool.sql.dialect if tool and tool.sql else None) or ""
    for query in step.queries:
        system = query.system.lower()
        if system in _NOT_SQL:
            continue
        if query.text is None:
            statements.append(Statement(Reading(unread="was not captured by its database span")))
        elif query.truncated:
            statements.append(Statement(Reading(unread="was cut short in its database span"), gap=TRUNCATED))
        else:
            reading = read(query.text, _DIALECTS.get(system, declared), layout)
            statements.append(Statement(reading, query.parameters))
    return statements
