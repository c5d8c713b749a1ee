"""The policy's JSON Schema, for editors."""

from typing import Any

import msgspec
from pydantic.json_schema import GenerateJsonSchema

from cleanstretch.model.policy.policy import Policy


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def policy_schema() -> str:
    """The text of policy.schema.json."""
    schema = Policy.model_json_schema(schema_generator=_WithoutFieldTitles)
    header = {"$schema": GenerateJsonSchema.schema_dialect, "title": "cleanstretch policy"}
    return msgspec.json.format(msgspec.json.encode(header | schema | header)).decode() + "\n"
