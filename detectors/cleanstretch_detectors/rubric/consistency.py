"""Mistakes that lie between a rubric's keys, each with the place of the key to change."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from cleanstretch_detectors.plugins import load_detector
from cleanstretch_detectors.rubric.base import Mistake
from cleanstretch_detectors.rules import built_in_names

if TYPE_CHECKING:
    from cleanstretch_detectors.rubric.agent import Rubric

_Place = tuple[str | int, ...]


def mistakes_in(rubric: "Rubric") -> Iterator[Mistake]:
    yield from _own_detectors(rubric)
    known = {*built_in_names(), *(rule.name for rule in rubric.rules), *rubric.detectors}
    for place, name in _detector_references(rubric):
        if name not in known:
            yield place, f"there is no detector {name!r}{_nearest(name, known)}"
    for place, name in _tool_references(rubric):
        if rubric.find_tool(name)[1] is None and not any(fnmatchcase(tool, name) for tool in rubric.tools):
            yield place, f"{name!r} is not listed under `tools`{_nearest(name, rubric.tools)}"
    for name, tool in rubric.tools.items():
        if tool.tenant not in (None, "enforced") and rubric.tenant is None:
            yield (
                ("tools", name, "tenant"),
                "the agent needs a `tenant` section that gives the tenant's `key`",
            )


def _own_detectors(rubric: "Rubric") -> Iterator[Mistake]:
    taken = dict.fromkeys(built_in_names(), "a built-in detector")
    for index, rule in enumerate(rubric.rules):
        if rule.name in taken:
            yield ("rules", index, "name"), f"{rule.name!r} is already the name of {taken[rule.name]}"
        taken.setdefault(rule.name, "a rule")
    for name, options in rubric.detectors.items():
        if name in taken:
            yield ("detectors", name), f"{name!r} is already the name of {taken[name]}"
            continue
        try:
            kind = load_detector(name)
            kind.check_options(options)
            kind.applies(rubric)
        except ValueError as error:
            yield ("detectors", name), str(error)
        except Exception as error:
            yield ("detectors", name), f"the detector cannot work with this policy: {error!r}"


def _detector_references(rubric: "Rubric") -> Iterator[tuple[_Place, str]]:
    for name in rubric.severity:
        yield ("severity", name), name
    for tool_name, tool in rubric.tools.items():
        for name in tool.severity:
            yield ("tools", tool_name, "severity", name), name
    for index, waiver in enumerate(rubric.waivers):
        yield ("waivers", index, "detector"), waiver.detector


def _tool_references(rubric: "Rubric") -> Iterator[tuple[_Place, str]]:
    lists: dict[_Place, list[str]] = {}
    for name, tool in rubric.tools.items():
        for index, verify in enumerate(tool.verifications):
            position = (index,) if isinstance(tool.verify, list) else ()
            lists["tools", name, "verify", *position, "by"] = verify.by
        if tool.retry is not None:
            lists["tools", name, "retry", "status_by"] = tool.retry.status_by
    if rubric.tools:
        lists["expected_tools",] = rubric.expected_tools if rubric.only_listed_tools else []
        for name, job in rubric.jobs.items():
            lists["jobs", name, "tools"] = job.tools or []
            lists["jobs", name, "expected_tools"] = job.expected_tools if rubric.only_listed_tools else []
    for place, names in lists.items():
        for index, name in enumerate(names):
            yield (*place, index), name


def _nearest(name: str, known: Collection[str]) -> str:
    close = get_close_matches(name.lower(), sorted(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
