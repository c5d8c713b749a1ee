"""What every kind of target has in common: the values that may be bound, and how looking can go wrong."""

from typing import Any

from cleanstretch.ingest.redaction.rules import holds_token
from cleanstretch.model import limits
from cleanstretch_detectors.values import as_text


class ProbeError(Exception):
    """The probe could not look, which says nothing of the agent. The message holds no connection detail."""


class UnusableValueError(ProbeError):
    """A value of the run that cannot be looked up, so trying again cannot help."""


def too_large() -> ProbeError:
    return ProbeError(
        f"The answer is past the limit of {limits.PROBE_BYTES:,} bytes or {limits.PROBE_RECORDS:,} rows. "
        "Narrow the probe."
    )


def plain_key(key: str) -> str:
    """Normalises a key, so that `has_more`, `hasMore` and `@has-more` are equal."""
    return "".join(filter(str.isalnum, key)).lower()


def require_evidence(rows: list[dict[str, Any]]) -> None:
    """For a query with no field to compare. `SELECT count(*)` and `SELECT EXISTS` always give a row."""
    if len(rows) == 1 and not any(rows[0].values()):
        raise ProbeError(
            "The query's one row holds only zero, false or NULL, which does not show that a record exists. "
            "Select the record's id, or compare a column in `equals`."
        )


def require_bindable(values: dict[str, Any]) -> None:
    for name, value in values.items():
        text = as_text(value)
        if value is None or isinstance(value, dict | list):
            problem = "is not a string, a number or a boolean"
        elif not text.strip():
            problem = "is blank"
        elif len(text) > limits.PROBE_VALUE_CHARACTERS:
            problem = f"is longer than {limits.PROBE_VALUE_CHARACTERS:,} characters"
        elif holds_token(text):
            problem = "was redacted"
        else:
            continue
        raise UnusableValueError(f"The run's value for {name!r} {problem}, so no record can be found by it.")
