"""Databases' own tables and functions that are known to give no tenant's rows."""

import re

_CATALOG = re.compile(
    r"information_schema\.(?!processlist|column_statistics|innodb).*"
    r"|(pg_catalog)?\.pg_(am|attrdef|attribute|class|collation|constraint|database|description|enum|extension"
    r"|index|indexes|inherits|matviews|namespace|proc|range|settings|tables|timezone_names|type|views)"
    r"|(main)?\.sqlite_(master|schema)|sys\.(columns|objects|schemas|tables|types)|(sys)?\.dual"
)
# These show sessions, statements or sampled values, which may be any tenant's.
_SYSTEM_VIEW = re.compile(
    r"(pg_catalog\.)?pg_\w+|(information_schema|performance_schema|pg_catalog|mysql|sys|system|account_usage)\.\w+"
    r"|(sys\.)?(g?v\$|dba_)\w+|sqlite_\w+"
)

# sqlglot knows most built-in functions by name. These are common ones that it does not.
_BUILT_IN = re.compile(
    r"(jsonb?|array|regexp|st|ts|range|bit|inet|uuid_generate|pg_advisory|pg_try_advisory)_\w+"
    r"|to_(jsonb?|tsvector|tsquery|ascii|hex|char|date|number|timestamp|regclass|regtype|days)"
    r"|make_(date|time|timestamp|timestamptz|interval)|(plain|phrase|websearch_)to_tsquery"
    r"|(clock|statement|transaction|unix)_timestamp|current_(setting|schema|schemas|database)"
    r"|(int4|int8|num|ts|tstz|date)range|quote_(ident|literal|nullable)|num_(non)?nulls"
    r"|string_to_(array|table)|pg_(typeof|sleep|backend_pid|table_is_visible|get_\w+def|get_expr)"
    r"|age|btrim|cardinality|char_length|octet_length|convert_(from|to)|currval|lastval|nextval|setval|date"
    r"|datetime|time|strftime|julianday|unixepoch|now|sysdate|getdate|getutcdate|curdate|curtime|timezone"
    r"|date_(part|format)|every|field|find_in_set|format|format_type|gcd|lcm|gen_random_uuid|newid"
    r"|generate_subscripts|hashtext|isfinite|isnull|ifnull|last_insert_(row)?id|scope_identity|changes|mod|mode"
    r"|printf|instr|row|row_to_json|scale|trim_scale|set_config|setweight|similarity|sha\d+|strpos|total|trunc"
    r"|txid_current|typeof|unaccent|version|database|sqlite_version|width_bucket|weekday|(obj|col)_description"
    r"|pragma_table_x?info|all|some|any"
)


def is_catalog(schema: str, table: str) -> bool:
    return _CATALOG.fullmatch(f"{schema}.{table}") is not None


def is_system_view(table: str) -> bool:
    return _SYSTEM_VIEW.fullmatch(table.lower()) is not None


def is_built_in(function: str) -> bool:
    return _BUILT_IN.fullmatch(function.removeprefix("pg_catalog.")) is not None
