"""Mistakes that lie between a rubric's keys, each with the place of the key to change."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from cleanstretch_detectors.rubric.base import Mistake
from cleanstretch_detectors.rubric.rungs import Split
from cleanstretch_detectors.rubric.tools import Tool
from cleanstretch_detectors.shell import is_built_in

if TYPE_CHECKING:
    from cleanstretch_detectors.rubric.agent import Rubric

Place = tuple[str | int, ...]


def reference_mistakes(rubric: "Rubric") -> Iterator[Mistake]:
    for place, name in _tool_references(rubric):
        if "by" in place[-2:] and _is_part(rubric, name):
            continue
        if rubric.find_tool(name)[1] is None and not any(fnmatchcase(tool, name) for tool in rubric.tools):
            yield place, f"{name!r} is not listed under `tools`{nearest(name, rubric.tools)}"
    for name, tool in rubric.tools.items():
        for index, split in enumerate(tool.splits):
            if not (split.command or split.when or is_built_in(name, split.name)):
                yield (
                    ("tools", name, "splits", index),
                    f"a split needs `command` or `when`, unless it is named for a built-in action such as "
                    f"git-push, and {split.name!r} is not one",
                )
        if tool.tenant not in (None, "enforced") and rubric.tenant is None:
            yield (
                ("tools", name, "tenant"),
                "the agent needs a `tenant` section that gives the tenant's `key`",
            )


def _is_part(rubric: "Rubric", name: str) -> bool:
    head, _, tail = name.rpartition("/")
    return head in rubric.tools and rubric.tools[head].has_part(head, tail)


def _tool_references(rubric: "Rubric") -> Iterator[tuple[Place, str]]:
    lists: dict[Place, list[str]] = {}
    for name, tool in rubric.tools.items():
        holders: dict[Place, Tool | Split] = {("splits", at): split for at, split in enumerate(tool.splits)}
        for within, holder in {(): tool, **holders}.items():
            for index, verify in enumerate(holder.verifications):
                position = (index,) if isinstance(holder.verify, list) else ()
                lists["tools", name, *within, "verify", *position, "by"] = verify.by
        if tool.recipients is not None:
            lists["tools", name, "recipients", "trusted_tools"] = tool.recipients.trusted_tools
        for argument, places in tool.sources.items():
            for index, source in enumerate([] if places == "any" else places):
                if source != "user":
                    yield ("tools", name, "sources", argument, index), source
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


def nearest(name: str, known: Collection[str]) -> str:
    close = get_close_matches(name.lower(), sorted(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
