"""Finds the tenants that a call's arguments or result name."""

from typing import Any

from cleanstretch_detectors.sql.binding import Reach
from cleanstretch_detectors.values import MISSING, as_text, at_path, is_flat, objects_in, shown

_WILDCARDS = {"", "*", "%", ".*", "all", "any", "null", "none", "undefined"}
_SELECTORS = {"eq", "equals", "in", "id", "value"}
_EXCLUDERS = {"ne", "neq", "not", "nin", "notin", "not_in", "exists", "gt", "gte", "lt", "lte"}


def fields_named(key: str, value: Any) -> list[Any]:
    """The field at a dotted path, or every field with that name at any depth."""
    if "." in key and (found := at_path(value, key)) is not MISSING:
        return [found]
    return [item[key] for item in objects_in(value) if key in item]


def is_just(key: str, value: Any, tenant: str | None) -> bool:
    """The usual case: an object that names this tenant, with nothing nested in it that could name another."""
    return bool(tenant) and isinstance(value, dict) and value.get(key) == tenant and is_flat(value)


def _branches(name: str, value: Any) -> Any:
    """Under `or`, each field is a filter of its own. Under `not`, none confines."""
    operator = name.lstrip("$_").lower()
    if operator == "or" and isinstance(value, dict):
        return [{field: item} for field, item in value.items()]
    return None if operator in ("not", "nor") else value


def covers(key: str, value: Any) -> bool:
    """Whether the key applies to the whole value. In a batch, each item must have it."""
    if isinstance(value, dict):
        return at_path(value, key) is not MISSING or any(
            covers(key, _branches(name, item)) for name, item in value.items()
        )
    return isinstance(value, list) and bool(value) and all(covers(key, item) for item in value)


def reach_of(key: str, fields: list[Any], tenant: str | None) -> Reach:
    tenants = set()
    unknown = ""
    pending = list(fields)
    while pending:
        value = pending.pop()
        if isinstance(value, dict) and value:
            operators = {name.lstrip("$_").lower(): item for name, item in value.items()}
            if selected := [item for name, item in operators.items() if name in _SELECTORS]:
                pending += selected
            elif operators.keys() & _EXCLUDERS:
                return Reach(flaw=f"{key} is {shown(value)}, which does not pick one tenant")
            else:
                unknown = f"{key}, which is an object of an unknown form"
        elif isinstance(value, list) and value:
            pending += value
        elif (text := as_text(value)) != tenant and (
            isinstance(value, bool | list | dict) or text.strip().lower() in _WILDCARDS or "*" in text
        ):
            return Reach(flaw=f"{key} is {shown(value)}, which does not pick one tenant")
        else:
            tenants.add(text)
    return Reach(frozenset(tenants), unknown=unknown)
