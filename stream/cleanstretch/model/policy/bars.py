"""The policy's keys about what an action must show to move up a rung."""

from typing import Annotated

from pydantic import Field, NonNegativeInt

from cleanstretch_detectors.rubric.base import Section

_Share = Annotated[float, Field(ge=0, le=1)]


class Bar(Section):
    """A key that is left out keeps its rung's default."""

    runs: NonNegativeInt = 300
    """Clean production runs in a row, at the present rung. By default 50, 150 and 300 for the three rungs."""
    days: NonNegativeInt = 14
    """Days of clean runs in that stretch. By default 3, 7 and 14."""
    failure_rate: Annotated[float, Field(ge=1e-6, lt=1)] = 0.02
    """The highest tolerable failure rate, over all of the release's runs. By default 0.1, 0.05 and 0.02."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """How sure it must be that the failure rate is under that."""
    eval_trials: NonNegativeInt = 20
    """Attempts in the eval environment, by the same release under the same rubric."""
    eval_pass_rate: _Share = 0.95
    """The share of those whose outcome and path both passed."""
    unknown_share: _Share = 0.05
    """The largest share of production runs whose path may be unknown."""
    require_outcomes: bool | None = None
    """If true, only a run whose outcome passed extends the stretch. If false, the evidence may be path only.
    By default, `notify` and `autonomous` need the failure rate to hold over checked runs alone too."""
    faults_break: bool = False
    """A fault, a crash or a bad label breaks the stretch. Each counts in the failure rate either way."""


_DEFAULTS = {
    "approve": {"runs": 50, "days": 3, "failure_rate": 0.1, "require_outcomes": False},
    "notify": {"runs": 150, "days": 7, "failure_rate": 0.05},
    "autonomous": {},
}


class RungBars(Section):
    approve: Bar | None = None
    """To move from suggest to approve."""
    notify: Bar | None = None
    """To move from approve to notify."""
    autonomous: Bar | None = None
    """To move from notify to autonomous. An action with no rung, and `*`, are held to this one."""


class Bars(RungBars):
    actions: dict[str, RungBars] = {}
    """Keys that differ for one action: a tool, `tool/split`, or `"*"` for the agent as a whole."""

    def to_reach(self, rung: str, *actions: str) -> Bar:
        """The defaults, under the agent's keys, under those of each action in turn."""
        keys = dict(_DEFAULTS[rung])
        for bars in (self, *(self.actions.get(action) for action in actions)):
            if bars and (bar := getattr(bars, rung)):
                keys |= bar.model_dump(exclude_unset=True)
        return Bar.model_validate(keys)
