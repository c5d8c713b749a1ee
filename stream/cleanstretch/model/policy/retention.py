"""The policy's keys about how long runs are kept."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from cleanstretch_detectors.rubric.base import Section, parse_seconds

_UNITS = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}
_UNITS |= {"kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}


def _parse_bytes(value: Any) -> int:
    """A bare number is refused: read as bytes, `size: 10` would delete every run."""
    size = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([a-z]+)", str(value).lower())
    if not size or size[2] not in _UNITS:
        raise ValueError(f"{value!r} is not a size; write it like 500MB, 10GB or 1.5TiB")
    return round(float(size[1]) * _UNITS[size[2]])


def _parse_age(value: Any) -> Any:
    if not isinstance(value, str) or value.replace(".", "").isdecimal():
        raise ValueError(f"{value} needs a unit, as in 12h or 30d")
    return parse_seconds(value)


Age = Annotated[
    float,
    Field(gt=0),
    BeforeValidator(_parse_age),
    WithJsonSchema({"type": "string", "examples": ["12h", "30d"]}),
]
Bytes = Annotated[
    int,
    Field(gt=0),
    BeforeValidator(_parse_bytes),
    WithJsonSchema({"type": "string", "examples": ["500MB", "10GB"]}),
]


def _default(written: str) -> Any:
    return Field(default=written, validate_default=True)


class Retention(Section):
    spans: Age = _default("14d")
    """What the spans said. After this a run is frozen: late spans, outcomes and `regrade` cannot change it."""
    receipts: Age = _default("30d")
    """After this, only the run's evidence is left."""
    flagged: Age = _default("180d")
    """Both the spans and the receipt of a run whose path or outcome failed."""
    size: Bytes = _default("10GB")
    """Past it, the three ages shrink in proportion."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if "spans" in self.model_fields_set and self.spans > self.receipts:
            raise ValueError("`spans` is longer than `receipts`; set `receipts` to at least as long")
        if "flagged" in self.model_fields_set and self.flagged < self.receipts:
            raise ValueError("`flagged` is shorter than `receipts`; set `receipts` to at most as long")
        return self

    @property
    def ages(self) -> tuple[float, float, float]:
        """How long spans, receipts and flagged runs are kept. The other two are clamped to `receipts`."""
        return min(self.spans, self.receipts), self.receipts, max(self.flagged, self.receipts)
