"""What the guard raises in an agent."""

from typing import Any


class GuardError(RuntimeError):
    """Its text is the reason of `decision`, a `cleanstretch.guard.Decision`."""

    def __init__(self, decision: Any) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return str(self.decision.reason)


class DeniedError(GuardError):
    """The call did not run, or the reply must not be sent. Give the model this text, unchanged."""


class ApprovalRequiredError(GuardError):
    """The call did not run. Make it again inside `approval`, or record the no with `rejected`."""


class StoppedError(GuardError):
    """The agent kept being denied, and its run is over."""
