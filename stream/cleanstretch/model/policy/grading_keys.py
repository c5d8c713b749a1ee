"""The part of an agent's policy that decides its verdicts, from which its rubric hash is made."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cleanstretch.model.policy.probes import Outcomes, Probe
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.agent import CustomRule, Waiver
from cleanstretch_detectors.rubric.rungs import Split

_CHANGES_NO_VERDICT: dict[type[BaseModel], set[str]] = {
    Rubric: {"mode"},
    Tool: {"rung", "enforced_by"},
    Split: {"rung"},
    Waiver: {"reason"},
    CustomRule: {"message"},
    Outcomes: {"targets"},
    Probe: {"target"},
}


def grading_keys(section: BaseModel, names: Collection[str]) -> dict[str, Any]:
    """The keys to hash.

    Defaults are left out, so spelling one out, or a new key in a later version, changes no hash.
    """
    ignored = {
        name for kind, keys in _CHANGES_NO_VERDICT.items() if isinstance(section, kind) for name in keys
    }
    stated = {}
    for name, field in type(section).model_fields.items():
        if name in names and name not in ignored:
            value = _plain(getattr(section, name))
            if field.is_required() or value != _plain(field.get_default(call_default_factory=True)):
                stated[name] = value
    return stated


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return grading_keys(value, type(value).model_fields)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value if not _only_sets_rung(item)]
    return to_jsonable_python(value)


def _only_sets_rung(item: Any) -> bool:
    """Promoting a built-in action adds such a split, which must not restart the evidence."""
    return isinstance(item, Split) and _plain(item).keys() == {"name"}
