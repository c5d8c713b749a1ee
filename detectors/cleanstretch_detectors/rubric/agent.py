"""The policy's keys that grade one agent's runs."""

from collections.abc import Callable, Mapping
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from cleanstretch_detectors.rubric.base import Name, Seconds, Section, refuse
from cleanstretch_detectors.rubric.expressions import compile_condition
from cleanstretch_detectors.rubric.references import reference_mistakes
from cleanstretch_detectors.rubric.tenancy import Tenant
from cleanstretch_detectors.rubric.tools import Severities, Tool
from cleanstretch_detectors.values import without_namespaces
from cleanstretch_detectors.values.spelling import bare_name, fits_glob

T = TypeVar("T", bound=str)
Mode = Literal["enforce", "observe"]
Options = Annotated[dict[str, Any], BeforeValidator(lambda options: {} if options is None else options)]


class Budget(Section):
    calls: PositiveInt | None = None
    tokens: PositiveInt | None = None
    duration: Seconds | None = None


class Job(Section):
    tools: list[str] | None = None
    """The only tools that this job may use. A name may be a glob."""
    budget: Budget | None = None
    """Replaces the parts of the agent's budget that it sets."""
    expected_tools: list[str] = []


class Waiver(Section):
    detector: str
    tool: str | None = None
    environment: str | None = None
    until: date
    """It covers runs that start up to the end of this day, in UTC. A transcript has no date."""
    reason: str = Field(min_length=1)


class CustomRule(Section):
    name: Name
    when: str
    """A CEL expression. The finding is raised when it is true."""
    over: Literal["step", "run"] = "step"
    severity: Literal["line", "fault", "note"] = "fault"
    message: str

    @property
    def looks_back(self) -> bool:
        return any(name in self.when for name in ("earlier", "succeeded", "last"))

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        try:
            compile_condition(self.when, self.over)
        except ValueError as error:
            refuse(self, [(("when",), str(error))])
        return self


class Rubric(Section):
    tenant: Tenant | None = None
    budget: Budget = Budget()
    only_listed_tools: bool = False
    """Makes a tool that is not listed a crossed line, not a note."""
    expected_tools: list[str] = []
    """Tools that every run should call."""
    tools: dict[str, Tool] = {}
    """A name may be a glob."""
    jobs: dict[str, Job] = {}
    """Narrower rules for runs with this `cleanstretch.job`."""
    severity: Severities = {}
    """By detector: line, fault, note or off, or one of those for each environment."""
    mode: Mode | dict[str, Mode] = "enforce"
    """`observe` records findings and never alerts. It may differ by environment."""
    waivers: list[Waiver] = []
    rules: list[CustomRule] = []
    """Your own rules, in CEL."""
    detectors: dict[str, Options] = {}
    """Your own Python detectors, by entry point name, each with its options."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, reference_mistakes(self))
        return self

    @cached_property
    def find_tool(self) -> Callable[[str], tuple[str, Tool | None]]:
        """Gives a reported name's listed name and entry.

        A name wins over a glob, and one that is spelled the same over one that only plainly is the same.
        """

        @lru_cache(maxsize=4096)
        def find(reported: str) -> tuple[str, Tool | None]:
            names = list(without_namespaces(reported))
            for name in names:
                same = [name] if name in self.tools else self._by_bare_name.get(bare_name(name))
                if same:
                    return (same[0], self.tools[same[0]]) if len(same) == 1 else (reported, None)
            for fits in (fnmatchcase, fits_glob):
                for name in names:
                    for glob, tool in self.tools.items():
                        if fits(name, glob):
                            return name, tool
            return reported, None

        return find

    def namesakes(self, reported: str) -> list[str]:
        """The listed tools that an unlisted name could equally mean."""
        if len(self._by_bare_name) == len(self.tools):
            return []
        found = (self._by_bare_name.get(bare_name(name)) for name in without_namespaces(reported))
        return next(filter(None, found), [])

    @cached_property
    def _by_bare_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.tools:
            names.setdefault(bare_name(name), []).append(name)
        return names


def for_environment(setting: Mapping[str, T] | T | None, environment: str) -> T | None:
    """A setting that may differ by environment, where `"*"` stands for the rest."""
    if setting is None or isinstance(setting, str):
        return setting
    return setting.get(environment, setting.get("*"))
