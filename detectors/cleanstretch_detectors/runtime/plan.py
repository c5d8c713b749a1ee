"""Which detectors a rubric puts to work."""

from typing import NamedTuple

from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.finding import Severity
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.per_rubric import per_rubric
from cleanstretch_detectors.rules import built_in
from cleanstretch_detectors.runtime.cel_rules import detector_for
from cleanstretch_detectors.runtime.plugins import load_detector
from cleanstretch_detectors.runtime.severity import level_of

_HOOKS = ("instructions", "user", "call", "seen", "reply", "spent", "waited", "finish")
_ROUTES_KEPT = 4096


class Route(NamedTuple):
    """The entry that holds for a call, and the places of the detectors that hear of it."""

    tool: Tool | None
    call: list[int]
    seen: list[int]


class DetectorPlan(NamedTuple):
    kinds: list[type[Detector]]
    listeners: dict[str, list[int]]
    """For each hook, the places in `kinds` of the detectors that override it."""
    routes: dict[tuple[str, int], Route]
    """By listed name and the entry's identity, as `add_route` has found them."""


@per_rubric
def detector_plan(rubric: Rubric) -> DetectorPlan:
    every = [*built_in().values(), *map(detector_for, rubric.rules), *map(load_detector, rubric.detectors)]
    kinds = [kind for kind in every if not _is_off(rubric, kind.name) and kind.applies(rubric)]
    listeners = {
        hook: [
            place for place, kind in enumerate(kinds) if getattr(kind, hook) is not getattr(Detector, hook)
        ]
        for hook in _HOOKS
    }
    return DetectorPlan(kinds, listeners, {})


def add_route(rubric: Rubric, name: str, tool: Tool | None) -> Route:
    kinds, listeners, routes = detector_plan(rubric)

    def hears(hook: str, place: int) -> bool:
        concerns = getattr(getattr(kinds[place], hook), "concerns", None)
        return concerns is None or bool(concerns(rubric, name, tool))

    call, seen = ([place for place in listeners[hook] if hears(hook, place)] for hook in ("call", "seen"))
    if len(routes) >= _ROUTES_KEPT:
        routes.clear()
    route = routes[name, id(tool)] = Route(tool, call, seen)
    return route


def detector_severities(rubric: Rubric, environment: str = "*") -> dict[str, Severity]:
    """Every detector that applies, users' own too, with the agent's severity for it in an environment.

    One that is off there, but on for some tool or other environment, has its default.
    """
    severities: dict[str, Severity] = {}
    for kind in detector_plan(rubric).kinds:
        default = kind.default_severity(rubric)
        level = level_of(rubric, environment, kind.name, "", default)
        severities[kind.name] = default if level == "off" else level
    return severities


def _is_off(rubric: Rubric, detector: str) -> bool:
    """Off for every tool in every environment."""
    return rubric.severity.get(detector) == "off" and all(
        tool.severity.get(detector, "off") == "off" for tool in rubric.tools.values()
    )
