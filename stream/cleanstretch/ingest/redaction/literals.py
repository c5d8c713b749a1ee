"""Gives the policy's literals the tokens that the same values get in a trace."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel

from cleanstretch.ingest.redaction.names import Names
from cleanstretch.ingest.redaction.scrubber import Scrubber
from cleanstretch.model.policy.policy import AgentPolicy, Policy
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.rubric.rungs import Split
from cleanstretch_detectors.rubric.verify import Verify

M = TypeVar("M", bound=BaseModel)

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_FIELD = r"""(?:\.(\w+)|\[["'](\w+)["']\])"""
_CEL_LITERAL = re.compile(rf"{_STRING}|(?<![\w.])[0-9]++(?:\.[0-9]++)?(?!\w)")
_FIELD_BEFORE = re.compile(rf"{_FIELD}\s*+(?:[=!]=|in\s*+\[[^\]]*+)\s*+$")
_FIELD_AFTER = re.compile(rf"\s*[=!]=\s*\w+(?:{_FIELD})+")
_CEL_CONTEXT = 2000


def redacted_policy(policy: Policy, scrubber: Scrubber, names: Names) -> Policy:
    literals = _Literals(scrubber, names)
    return _changed(policy, agents={name: literals.agent(agent) for name, agent in policy.agents.items()})


def _changed(model: M, **changes: Any) -> M:
    """Unlike `model_copy`, this leaves behind what cached properties hold of the old values."""
    fields = {name: getattr(model, name) for name in type(model).model_fields}
    return type(model).model_construct(model.model_fields_set, **fields | changes)


class _Literals:
    def __init__(self, scrubber: Scrubber, names: Names) -> None:
        self._scrubber = scrubber
        self._names = names

    def agent(self, agent: AgentPolicy) -> AgentPolicy:
        tenant = agent.tenant
        redacted = _changed(
            agent,
            tenant=tenant and _changed(tenant, value=self._scrubber.value(tenant.value)),
            tools={name: self._tool(tool) for name, tool in agent.tools.items()},
            rules=[_changed(rule, when=self._expression(rule.when)) for rule in agent.rules],
            detectors=self._scrubber.value(agent.detectors),
        )
        # Evidence is keyed by the hash, which must not change with the key.
        vars(redacted)["rubric_hash"] = agent.rubric_hash
        return redacted

    def _tool(self, tool: Tool) -> Tool:
        return _changed(
            tool,
            succeeds=self._by_path(tool.succeeds),
            verify=self._verify(tool),
            splits=[
                _changed(split, when=self._expression(split.when), verify=self._verify(split))
                for split in tool.splits
            ],
        )

    def _verify(self, holder: Tool | Split) -> Verify | list[Verify] | None:
        verify = [_changed(read, result=self._by_path(read.result)) for read in holder.verifications]
        return verify if isinstance(holder.verify, list) else next(iter(verify), None)

    def _by_path(self, expected: dict[str, Any]) -> dict[str, Any]:
        return {
            path: self._scrubber.value(
                value, next(filter(None, map(self._names.sensitivity, path.split("."))), None)
            )
            for path, value in expected.items()
        }

    def _expression(self, source: str) -> str:
        def replace(literal: re.Match[str]) -> str:
            start, end = literal.span()
            field = _FIELD_BEFORE.search(source, max(0, start - _CEL_CONTEXT), start)
            field = field or _FIELD_AFTER.match(source, end)
            under = self._names.sensitivity(field[field.lastindex or 0]) if field else None
            written = literal[0]
            if written[0] in "\"'":
                return f"{written[0]}{self._scrubber.value(written[1:-1], under)}{written[0]}"
            redacted = self._scrubber.value(float(written) if "." in written else int(written), under)
            return f'"{redacted}"' if isinstance(redacted, str) else written

        return _CEL_LITERAL.sub(replace, source)
