"""The building blocks of the policy's models."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any

import re2
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import InitErrorDetails

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w)"


class Section(BaseModel):
    """A mapping in the policy file. Field docstrings become the published schema's descriptions."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


Mistake = tuple[tuple[str | int, ...], str]
"""The keys that lead to it from a section, and what is wrong."""


def refuse(section: Section, mistakes: Iterable[Mistake]) -> None:
    """For a model validator: raises the mistakes, if any, each at the key that holds it."""
    errors = [
        InitErrorDetails(type="value_error", loc=place, input=None, ctx={"error": ValueError(problem)})
        for place, problem in mistakes
    ]
    if errors:
        raise ValidationError.from_exception_data(type(section).__name__, errors)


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


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError(f"{name!r} becomes a metric label: use up to 64 letters, digits, '_', '-' and '.'")
    return name


Name = Annotated[str, AfterValidator(_checked_name)]
Seconds = Annotated[
    float,
    Field(gt=0),
    BeforeValidator(parse_seconds),
    WithJsonSchema({"type": ["string", "number"], "examples": ["30s", "2m", "7d"]}),
]
Pattern = Annotated[str, AfterValidator(_checked_pattern)]
Scalar = str | bool | int | float | None
