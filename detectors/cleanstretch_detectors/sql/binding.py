"""Combines what a statement proves with the values of its parameters."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from cleanstretch_detectors.sql.reading import Access, Pin
from cleanstretch_detectors.values import MISSING, as_text

_NAME = re.compile(r"(?:%\(|\W)(\w+)")


class Reach(NamedTuple):
    """Whose rows an access takes in."""

    tenants: frozenset[str] = frozenset()
    flaw: str = ""
    """Why it reaches every tenant."""
    unknown: str = ""
    """What else decides the tenant, which cannot be read."""


class Parameters(NamedTuple):
    values: Mapping[str, Any]
    """By name, or by position counted from "0"."""
    anonymous: int

    def get(self, spelling: str) -> Any:
        found = _NAME.match(spelling)
        name = found[1] if found else spelling
        if spelling.startswith("#") and len(self.values) != self.anonymous:
            return MISSING  # some `?` are hidden literals, so positions cannot be trusted
        if spelling in self.values:
            return self.values[spelling]
        return self.values.get(str(int(name) - 1) if name.isdecimal() and len(name) < 9 else name, MISSING)


def reach(access: Access, parameters: Parameters, tenant: str | None) -> Reach:
    """All pins hold at once, so those that can be read narrow one another."""
    if not access.pins:
        return Reach(flaw=access.flaw)
    reaches = [_bound(pin, parameters, tenant) for pin in access.pins]
    if exact := [found.tenants for found in reaches if not found.flaw and not found.unknown]:
        return Reach(frozenset.intersection(*exact))
    return min(
        reaches, key=lambda found: (found.flaw, len(found.tenants), found.unknown, sorted(found.tenants))
    )


def _bound(pin: Pin, parameters: Parameters, tenant: str | None) -> Reach:
    tenants: set[str] = set()
    unknown: set[str] = set()
    for kind, text in sorted(pin) if len(pin) > 1 else pin:
        if kind == "literal":
            tenants.add(text)
        elif kind == "near":
            if tenant is not None and text.strip().casefold() != tenant.casefold():
                tenants.add(text)
        elif kind == "unread":
            unknown.add(text)
        elif kind != "unplaced":
            value = parameters.get(text)
            if (
                value is MISSING
                or isinstance(value, dict)
                or (isinstance(value, list) and kind == "parameter")
            ):
                unknown.add(f"parameter {text}, whose value was not captured")
            elif kind == "if_null":
                if value is None:
                    return Reach(flaw=f"parameter {text} is null, which switches the filter off")
            else:
                tenants.update(_members(value, many=kind == "parameters"))
    if ("unplaced", "") in pin:
        if tenant is None or tenant in tenants or unknown:
            return Reach(
                unknown="one of the values, since no columns are named and the table has no `position`"
            )
        return Reach(flaw="none of the values that it stores is the run's tenant")
    return Reach(frozenset(tenants), unknown=min(unknown, default=""))


def _members(value: Any, *, many: bool) -> list[str]:
    if (
        many and isinstance(value, str) and value[:1] + value[-1:] in ("{}", "[]")
    ):  # a span's text for an array
        return [item.strip(" \"'") for item in value[1:-1].split(",")]
    return [as_text(item) for item in (value if isinstance(value, list) else [value]) if item is not None]
