"""The OpenAPI description, made from the operations' declarations."""

import inspect
import re
from importlib.metadata import version
from typing import Any

import msgspec
from msgspec import Struct

from cleanstretch.server.api import operations
from cleanstretch.server.api.operation import Operation

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_ERRORS = {
    "400": "The request cannot be read.",
    "401": "The server has tokens, and none of them was sent.",
    "403": "The token lacks the right, or the request came from another origin.",
    "404": "There is no such run, finding or action.",
    "409": "The ledger's present state does not allow it.",
    "413": "The body is too large.",
    "503": "The store cannot be used now. Nothing was half done, so trying again is safe.",
}
_OF_POST_ONLY = ("409", "413")


class Error(Struct):
    error: str


def description() -> Json:
    declared = operations()
    types = [kind for one in declared for kind in (one.request, one.response)]
    (error, *references), schemas = msgspec.json.schema_components(
        [Error, *types], ref_template=_SCHEMAS + "{name}"
    )
    paths: dict[str, Json] = {}
    for one, request, response in zip(declared, references[::2], references[1::2], strict=True):
        fields = schemas[request["$ref"].removeprefix(_SCHEMAS)]
        paths.setdefault(one.path, {})[one.method.lower()] = _entry(one, fields, response)
    # A request is spread over parameters and a body, so most leave a schema that nothing refers to.
    used = msgspec.json.encode([paths, schemas, error]).decode()
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "cleanstretch",
            "version": version("cleanstretch"),
            "description": "Receipts of agents' runs, reviews of their findings, and the autonomy ladder.",
            "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
        },
        "paths": paths,
        "components": {
            "schemas": {name: one for name, one in schemas.items() if f'"{_SCHEMAS}{name}"' in used},
            "responses": {status: _answer(text, error) for status, text in _ERRORS.items()},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "basic": {"type": "http", "scheme": "basic", "description": "The token is the password."},
            },
        },
    }


def _entry(operation: Operation[Any, Any], request: Json, response: Json) -> Json:
    in_path = re.findall(r"\{(\w+)\}", operation.path)
    fields, required = request["properties"], request["required"]
    others = {name: schema for name, schema in fields.items() if name not in in_path}
    posted = operation.method == "POST"
    entry: Json = {
        "operationId": operation.handle.__name__,
        "summary": operation.handle.__name__.replace("_", " ").capitalize(),
        "description": inspect.getdoc(operation.handle) or "",
        # The empty choice is for a server with no tokens.
        "security": [{"bearer": [operation.right]}, {"basic": [operation.right]}, {}],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": fields[name]} for name in in_path
        ],
        "responses": {"200": _answer("Done.", response)}
        | {
            status: {"$ref": f"#/components/responses/{status}"}
            for status in _ERRORS
            if posted or status not in _OF_POST_ONLY
        },
    }
    if posted:
        body = request | {"properties": others, "required": [name for name in required if name in others]}
        entry["requestBody"] = {"required": True, "content": {"application/json": {"schema": body}}}
    else:
        entry["parameters"] += [
            {"name": name, "in": "query", "required": name in required, "schema": schema}
            for name, schema in others.items()
        ]
    return entry


def _answer(text: str, schema: Json) -> Json:
    return {"description": text, "content": {"application/json": {"schema": schema}}}
