"""Says at the start, and after a reload, which of the policy's environment variables are not set."""

import logging
from collections.abc import Iterator

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.model.errors import PolicyError
from cleanstretch.model.policy.connections import VARIABLE, ByEnvironment, each_value, expanded
from cleanstretch.model.policy.policy import Policy

_LOOK_EVERY_SECONDS = 1.0
_log = logging.getLogger("cleanstretch")


class VariableWatch:
    """A `Job`. It only warns: grading must not stop for want of a probe's or a webhook's secret."""

    def __init__(self) -> None:
        self._checked: Policy | None = None

    async def __call__(self, context: LedgerContext) -> float:
        if context.ledger.policy is not self._checked:
            self._checked = context.ledger.policy
            for problem in dict.fromkeys(_problems(self._checked)):
                _log.warning("%s", problem)
        return _LOOK_EVERY_SECONDS


def _problems(policy: Policy) -> Iterator[str]:
    if webhook := policy.webhook:
        yield from _unset("The webhook", webhook.url, webhook.secret or "", webhook.pages_url or "")
    for agent, rules in policy.agents.items():
        for name, target in rules.outcomes.targets.items():
            yield from _unset(f"The probe target {name!r} of {agent}", target.url, *target.headers.values())


def _unset(user: str, *settings: ByEnvironment) -> Iterator[str]:
    values = (value for setting in settings for _, value in each_value(setting))
    for variable in VARIABLE.finditer(" ".join(values)):
        try:
            expanded(variable[0])
        except PolicyError as error:
            yield f"{error} {user} needs it."
