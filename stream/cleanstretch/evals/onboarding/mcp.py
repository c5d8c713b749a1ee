"""Reads an MCP server's answer to `tools/list`."""

import json
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from cleanstretch.evals.onboarding import naming
from cleanstretch.evals.onboarding.survey import Survey
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError
from cleanstretch_detectors.calls.names import words


class _Schema(Struct):
    properties: dict[str, Any] = {}


class _Tool(Struct, rename="camel"):
    name: str
    input_schema: _Schema = msgspec.field(default_factory=_Schema)
    output_schema: _Schema | None = None
    annotations: dict[str, Any] | None = None


def survey_tool_list(path: str) -> Survey | None:
    """None if the file is something else. It may hold the JSON-RPC response, its result, or the bare list."""
    try:
        if not Path(path).is_file() or Path(path).stat().st_size > limits.TOOL_LIST_BYTES:
            return None
        raw = Path(path).read_bytes()
        document = msgspec.json.decode(raw.decode(json.detect_encoding(raw)))
    except (OSError, ValueError, RecursionError):
        return None  # The reader of traces names the cause.
    listed = _tools_in(document)
    if listed is None:
        return None
    try:
        tools = msgspec.convert(listed, list[_Tool])
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not a valid MCP tool list: {error}") from None
    survey = Survey()
    for tool in tools:
        entry = survey.tools[tool.name]
        entry.hints = tool.annotations or {}
        entry.arguments.update(tool.input_schema.properties.keys())
        for name, schema in tool.input_schema.properties.items():
            described = str(schema.get("description", "")) if isinstance(schema, dict) else ""
            if naming.may_hold_sql(name) and "sql" in (*words(f"{tool.name} {name}"), *words(described)):
                entry.sql_arguments[name] += 1
                entry.sql_writes = naming.effect_of(tool.name) != "read"
        if tool.output_schema:
            survey.address_fields.update(filter(naming.is_address_field, tool.output_schema.properties))
    return survey


def _tools_in(document: Any) -> Any:
    if isinstance(document, list):
        return (
            document if any(isinstance(tool, dict) and "inputSchema" in tool for tool in document) else None
        )
    # A transcript may list its tools too.
    if not isinstance(document, dict) or "messages" in document:
        return None
    return _tools_in(document["result"]) if "result" in document else document.get("tools")
