"""Holds the detectors that a rubric names against those that exist."""

from collections.abc import Iterator

from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.rubric.base import Mistake
from cleanstretch_detectors.rubric.references import Place, nearest
from cleanstretch_detectors.rules import built_in_names
from cleanstretch_detectors.runtime.plugins import load_detector


def detector_mistakes(rubric: Rubric) -> Iterator[Mistake]:
    yield from _own_detectors(rubric)
    known = {*built_in_names(), *(rule.name for rule in rubric.rules), *rubric.detectors}
    for place, name in _detector_references(rubric):
        if name not in known:
            yield place, f"there is no detector {name!r}{nearest(name, known)}"


def _own_detectors(rubric: Rubric) -> Iterator[Mistake]:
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


def _detector_references(rubric: Rubric) -> Iterator[tuple[Place, str]]:
    for name in rubric.severity:
        yield ("severity", name), name
    for tool_name, tool in rubric.tools.items():
        for name in tool.severity:
            yield ("tools", tool_name, "severity", name), name
    for index, waiver in enumerate(rubric.waivers):
        yield ("waivers", index, "detector"), waiver.detector
