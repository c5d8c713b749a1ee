"""Compares the records that a probe found with what it expects. Its messages hold only redacted values."""

from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

from cleanstretch.grading.outcomes.plan import Lookup
from cleanstretch.ingest.redaction import Redactor
from cleanstretch.ingest.redaction.rules import holds_token
from cleanstretch.model.policy.probes import Probe
from cleanstretch.server.probes.records import UnusableValueError
from cleanstretch_detectors.values import MISSING, as_text, at_path, shown


def difference(probe: Probe, lookup: Lookup, records: list[Any], redactor: Redactor) -> str:
    """What is wrong with the end state, or nothing."""
    where = f" for {shown(lookup.values)}" if lookup.values else ""
    if len(records) != probe.count:
        return f"Found {len(records):,} record{'s' * (len(records) != 1)}{where}, and expected {probe.count}."
    hidden = ""
    for record in records:
        redacted = redactor.value(record)
        wrong = []
        for field, good, wording in _expectations(probe, lookup):
            raw, safe = at_path(record, field), at_path(redacted, field)
            if raw is MISSING:
                if None not in good:
                    wrong.append(f"{field} is missing")
            elif not any(_same(value, one) for value in (raw, safe) if value is not MISSING for one in good):
                found = "a redacted value" if safe is MISSING else shown(safe)
                if wording != "equals" and holds_token(as_text(good)) and not holds_token(found):
                    hidden = field  # The run's copy was redacted for a reason that the record does not show.
                    continue
                expected = " or ".join(shown(_as_field(field, one, redactor)) for one in good)
                changed = wording == "unchanged"
                wrong.append(
                    f"{field} changed from {expected} to {found}"
                    if changed
                    else f"{field} is {found}, not {expected}"
                )
        if wrong:
            return f"In the record{where}, {'; '.join(wrong)}."
    if hidden:
        raise UnusableValueError(f"The run's value for {hidden!r} was redacted, so it cannot be compared.")
    return ""


def _expectations(probe: Probe, lookup: Lookup) -> Iterator[tuple[str, list[Any], str]]:
    for field, good in probe.equals.items():
        yield field, list(good) if isinstance(good, list) else [good], "equals"
    yield from ((field, [value], "matches") for field, value in lookup.matches.items())
    yield from ((field, [value], "unchanged") for field, value in lookup.unchanged.items())


def _as_field(field: str, value: Any, redactor: Redactor) -> Any:
    """Redacted as it would be in that field of a record."""
    parts = field.split(".")
    for part in reversed(parts):
        value = {part: value}
    value = redactor.value(value)
    for _ in parts:
        (value,) = value.values()
    return value


def _same(one: Any, other: Any) -> bool:
    """Systems spell one value differently: 7 and "7", 12.5 and "12.50", true and SQLite's 1."""
    if (one is None) != (other is None):
        return False
    if as_text(one) == as_text(other):
        return True
    if not any(isinstance(value, int | float) for value in (one, other)):
        return False
    try:
        return _number(one) == _number(other)
    except InvalidOperation:
        return False


def _number(value: Any) -> Decimal:
    return Decimal(int(value) if isinstance(value, bool) else as_text(value))
