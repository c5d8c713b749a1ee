"""The building blocks of the policy's models."""

import re
from functools import lru_cache
from typing import Annotated, Any

import re2
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w)"


class Section(BaseModel):
    """A mapping in the policy file. Field docstrings become the published schema's descriptions."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


def parse_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(f"(?:{_DURATION} ?)+", value):
        raise ValueError(f"{value!r} is not a duration; write it like 500ms, 30s, 2m, 1h30m or 7d")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_DURATION, value))


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    """A policy's pattern runs on RE2, which takes linear time whatever the pattern and the text."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def _checked_pattern(pattern: str) -> str:
    try:
        compiled(pattern)
    except re2.error as error:
        raise ValueError(f"{pattern!r} is not an RE2 pattern: {error.args[0].decode()}") from None
    return pattern


Seconds = Annotated[
    float,
    Field(gt=0),
    BeforeValidator(parse_seconds),
    WithJsonSchema({"type": ["string", "number"], "examples": ["30s", "2m", "7d"]}),
]
Pattern = Annotated[str, AfterValidator(_checked_pattern)]
Scalar = str | bool | int | float | None
