"""Daily totals, added up over some days."""

from collections import Counter, defaultdict

from cleanstretch.evals.report.estimates import mean, share
from cleanstretch.evals.report.figures import Estimate, ModelUse
from cleanstretch.evals.report.prices import price_of
from cleanstretch.ledger.tables.causes import Cause
from cleanstretch.ledger.tables.daily import CRASHED, METERED, TIMED, DailyTotal, Measure
from cleanstretch.model.policy.policy import Policy


class Sums:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.paths: Counter[str] = Counter()
        self.causes: Counter[Cause] = Counter()
        self._outcomes: Counter[str] = Counter()
        self._flagged: Counter[str] = Counter()
        self._amounts: Counter[str] = Counter()
        self._tokens: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        """By model and agent, since a price is an agent's."""

    @property
    def runs(self) -> int:
        return self.paths.total()

    def add(self, total: DailyTotal) -> None:
        amount = int(total.amount)
        self._amounts[total.measure] += amount
        if total.measure == Measure.RUNS:
            path, outcome, flags = total.parts
            self.paths[path] += amount
            self._outcomes[outcome] += amount
            for flag in flags:
                self._flagged[flag] += amount
        elif total.measure == Measure.TOKENS:
            self._tokens[total.parts[0], total.agent][total.parts[1]] += amount
        elif total.measure == Measure.CAUSE:
            self.causes[Cause(*total.parts[:3])] += amount

    def shares(self) -> dict[str, Estimate | None]:
        return {
            "path_failed": share(self.paths["fail"], self.runs),
            "path_unknown": share(self.paths["unknown"], self.runs),
            "crashed": share(self._flagged[CRASHED], self.runs),
            "outcome_failed": share(self._outcomes["fail"], self._outcomes["fail"] + self._outcomes["pass"]),
        }

    def means(self) -> dict[str, Estimate | None]:
        """Over the runs that report each. One model with no price makes the cost unknown."""
        amounts, metered = self._amounts, self._flagged[METERED]
        costs = [use.cost for use in self.models()]
        return {
            "tokens": mean(amounts[Measure.TOKENS], amounts[Measure.TOKENS_SQUARED], metered),
            "cost": Estimate(sum(filter(None, costs)) / metered) if costs and None not in costs else None,
            "seconds": mean(
                amounts[Measure.MILLISECONDS] / 1e3,
                amounts[Measure.MILLISECONDS_SQUARED] / 1e6,
                self._flagged[TIMED],
            ),
        }

    def models(self) -> list[ModelUse]:
        """The most used first."""
        uses: dict[tuple[str, str], ModelUse] = {}
        for (model, agent), used in self._tokens.items():
            price, source = price_of(self._policy, agent, model)
            use = uses.setdefault((model, source), ModelUse(model, 0, 0, None, source))
            use.input_tokens += used["input"]
            use.output_tokens += used["output"]
            if price:
                use.cost = (use.cost or 0) + (
                    used["input"] * price.input + used["output"] * price.output
                ) / 1e6
        return sorted(uses.values(), key=lambda use: -use.input_tokens - use.output_tokens)
