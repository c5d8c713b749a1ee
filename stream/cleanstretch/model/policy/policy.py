"""The policy: every agent's rubric and ladder, and what applies to all of them."""

import unicodedata
from collections import Counter
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from cleanstretch.model.policy import coding_agents
from cleanstretch.model.policy.bars import Bars
from cleanstretch.model.policy.conflicts import conflicts
from cleanstretch.model.policy.grading_keys import grading_keys
from cleanstretch.model.policy.mapping import AttributeMapping
from cleanstretch.model.policy.privacy import Redaction
from cleanstretch.model.policy.probes import Outcomes
from cleanstretch.model.policy.release_gate import Gate
from cleanstretch.model.policy.retention import Retention
from cleanstretch.model.policy.webhook import Webhook
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.rubric.base import Section, refuse
from cleanstretch_detectors.runtime.consistency import detector_mistakes
from cleanstretch_detectors.values import digest

USUAL_TENANT_ATTRIBUTE = "tenant.id"
_USUAL_ENVIRONMENTS = {
    "production": ["production", "prod", "prod-*", "production-*"],
    "staging": ["staging", "stage", "staging-*"],
    "eval": ["eval", "ci"],
}


def _plain_name(name: str) -> str:
    """Normalises a name, so that `support-agent`, `Support Agent` and `SupportAgent` are equal in any Unicode
    form.
    """
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.replace("-", " ").replace("_", " ").split())


_CODING_AGENTS = {_plain_name(name): name for name in coding_agents.NAMES}


class AgentPolicy(Rubric):
    release: list[Literal["model", "prompt", "tools", "service_version"]] = ["model", "prompt", "tools"]
    """What makes a new release, whose evidence starts afresh."""
    bars: Bars = Bars()
    outcomes: Outcomes = Outcomes()
    gate: Gate = Gate()

    @model_validator(mode="after")
    def _names_real_detectors(self) -> Self:
        refuse(self, detector_mistakes(self))
        return self

    @cached_property
    def rubric_hash(self) -> str:
        """Covers the keys that grade a run, and not its rungs, bars, mode or prose."""
        return digest(grading_keys(self, {*Rubric.model_fields, "outcomes"}))[:12]


class Policy(Section):
    version: Literal[1]
    environments: dict[str, list[str]] = {}
    """Your names for production, staging and eval. A name may be a glob."""
    agents: dict[str, AgentPolicy] = {}
    """By agent name, else by `service.name`. `"*"` applies to the rest."""
    redact: Redaction = Redaction()
    retention: Retention = Retention()
    attributes: AttributeMapping = AttributeMapping()
    webhook: Webhook | None = None
    """Posts each finding to your own receiver, or to Slack."""

    @field_validator("agents", mode="before")
    @classmethod
    def _over_built_in(cls, agents: Any) -> Any:
        if not isinstance(agents, dict):
            return agents
        return {
            name: coding_agents.extended(built_in, entry)
            if isinstance(entry, dict) and (built_in := _CODING_AGENTS.get(_plain_name(str(name))))
            else entry
            for name, entry in agents.items()
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, conflicts(self))
        return self

    def for_agent(self, *names: str) -> tuple[str | None, AgentPolicy]:
        """The first of these names that has an entry, with that entry; else None and the catch-all.

        Where there is no catch-all, a coding agent has its built-in entry.
        """
        for name in names:
            if listed := name if name in self.agents else self._by_plain_name.get(_plain_name(name)):
                return listed, self.agents[listed]
        if "*" in self.agents:
            return None, self.agents["*"]
        known = next((name for name in names if name in coding_agents.NAMES), None)
        return known, _built_in(known) if known else NO_RULES

    @cached_property
    def _by_plain_name(self) -> dict[str, str]:
        """The agents by normalised name, without any name that two of them share."""
        counts = Counter(map(_plain_name, self.agents))
        return {plain: name for name in self.agents if (plain := _plain_name(name)) and counts[plain] == 1}

    def environment(self, reported: str) -> str:
        """The policy's name for a reported environment. One that it does not map keeps its own."""
        for name, globs in self.environment_names.items():
            if any(fnmatchcase(reported.lower(), glob.lower()) for glob in globs):
                return name
        return reported or "unknown"

    @cached_property
    def environment_names(self) -> dict[str, list[str]]:
        usual = {name: globs for name, globs in _USUAL_ENVIRONMENTS.items() if name not in self.environments}
        return self.environments | usual

    @cached_property
    def tenant_attributes(self) -> frozenset[str]:
        named = (agent.tenant.attribute for agent in self.agents.values() if agent.tenant)
        return frozenset({USUAL_TENANT_ATTRIBUTE, *filter(None, named)})


@cache
def _built_in(name: str) -> AgentPolicy:
    return AgentPolicy.model_validate(coding_agents.extended(name, {}))


NO_RULES = AgentPolicy()
NO_POLICY = Policy(version=1)
