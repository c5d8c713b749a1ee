"""The policy's keys about the release gate."""

from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from cleanstretch_detectors.rubric.base import Seconds, Section, refuse

Share = Annotated[float, Field(ge=0, le=1)]


class Tolerance(Section):
    completion: Share = 0
    """0.05 lets the share of attempts whose outcome passed fall by five points."""
    clean_paths: Share = 0
    """The same for the share whose path passed."""


class Floor(Section):
    completion: Share | None = None
    clean_paths: Share | None = None


class TaskBudget(Section):
    latency: Seconds | None = None
    tokens: PositiveInt | None = None
    cost: Annotated[float, Field(gt=0)] | None = None
    """In the currency of `prices`."""


class Price(Section):
    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]


class Gate(Section):
    tolerance: Tolerance = Tolerance()
    """How far a rate may fall below the baseline's."""
    floor: Floor = Floor()
    """The lowest rates that may ship. With neither a floor nor a baseline, the bar is 1 less the tolerance."""
    budget: TaskBudget = TaskBudget()
    """The mean per attempted task, failed attempts included."""
    prices: dict[str, Price] = {}
    """Per million tokens, by model. A name may be a glob."""
    hands_over: list[str] = []
    """Tools that pass an unresolved write on to a person."""

    @model_validator(mode="after")
    def _priced(self) -> Self:
        if self.budget.cost and not self.prices:
            refuse(self, [(("budget", "cost"), "a budget for cost needs `prices`")])
        return self

    def price(self, model: str) -> Price | None:
        """An exact name wins over a glob, and an earlier glob over a later one."""
        by_glob = (price for glob, price in self.prices.items() if fnmatchcase(model, glob))
        return self.prices.get(model) or next(by_glob, None)
