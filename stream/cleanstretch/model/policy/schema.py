"""The policy's JSON Schema, for editors."""

import ast
import inspect
from itertools import pairwise
from typing import Any

import msgspec
from pydantic.json_schema import GenerateJsonSchema

from cleanstretch.model.policy.policy import Policy
from cleanstretch_detectors.rubric.base import Section


def _field_docstrings(model: type) -> dict[str, str]:
    """Pydantic can read these as each class is made, but every command would then wait for that."""
    found = {}
    for base in reversed(model.__mro__):
        if issubclass(base, Section):
            [definition] = ast.parse(inspect.getsource(base)).body
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return found


class _ForEditors(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> dict[str, Any]:
        generated, model = super().model_schema(schema), schema["cls"]
        for name, text in _field_docstrings(model).items():
            generated["properties"][model.model_fields[name].alias or name]["description"] = text
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def policy_schema() -> str:
    """The text of policy.schema.json."""
    schema = Policy.model_json_schema(schema_generator=_ForEditors)
    header = {"$schema": GenerateJsonSchema.schema_dialect, "title": "cleanstretch policy"}
    return msgspec.json.format(msgspec.json.encode(header | schema | header)).decode() + "\n"
