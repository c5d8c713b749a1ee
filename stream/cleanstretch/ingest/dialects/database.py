"""SQL statements from database client spans."""

import re
from typing import Any

from cleanstretch.ingest.dialects.values import (
    as_name,
    as_word,
    bounded,
    encodable,
    first,
    is_placeholder,
    parsed,
)
from cleanstretch.ingest.otlp.records import Attributes, Span
from cleanstretch.model.limits import PAYLOAD_CHARACTERS
from cleanstretch_detectors.run import Query

TEXT = ("db.query.text", "db.statement")
SYSTEM = ("db.system.name", "db.system")

_WITHOUT_SQL = frozenset(
    {"redis", "valkey", "memcached", "mongodb", "couchdb", "elasticsearch", "opensearch", "neo4j", "hbase"}
    | {
        "dynamodb",
        "aws.dynamodb",
        "chroma",
        "chromadb",
        "pinecone",
        "qdrant",
        "weaviate",
        "milvus",
        "lancedb",
    }
)
_HOUSEKEEPING = re.compile(r"\b(?:connect|connection|pool|ping|close|begin|commit|rollback)\b", re.IGNORECASE)
_PARAMETER_PREFIXES = ("db.query.parameter.", "db.operation.parameter.")


def read_query(span: Span) -> Query | None:
    """None for a span that runs no SQL."""
    attributes = span.attributes
    system, text = as_word(as_name(first(attributes, SYSTEM))), first(attributes, TEXT)
    if system in _WITHOUT_SQL:
        return None
    if type(text) is not str or not text.strip() or is_placeholder(text):
        return None if _HOUSEKEEPING.search(span.name) else Query(None, system)
    parameters, lost = bounded(_parameters(attributes))
    truncated = lost or len(text) > PAYLOAD_CHARACTERS or text.endswith(("...", "…"))
    return Query(encodable(text[:PAYLOAD_CHARACTERS]), system, parameters, truncated)


def _parameters(attributes: Attributes) -> dict[str, Any]:
    listed = attributes.get("db.statement.parameters")  # Python's instrumentations: the repr of them all
    if type(listed) is str and listed.startswith("("):
        listed = f"[{listed[1:-1]}]"
    listed = parsed(listed)
    if type(listed) is list:
        return {str(position): value for position, value in enumerate(listed)}
    if type(listed) is dict:
        return listed
    return {
        key.split(".", 3)[3]: value
        for key, value in attributes.items()
        if key.startswith(_PARAMETER_PREFIXES)
    }
