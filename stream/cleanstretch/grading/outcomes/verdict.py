"""A run's outcome, from its checks."""

from collections.abc import Iterable

from cleanstretch.model.receipt import Checkpoint, Receipt
from cleanstretch_detectors.finding import Verdict
from cleanstretch_detectors.run import Check

_VERDICTS: dict[bool | None, Verdict] = {True: "pass", False: "fail", None: "unknown"}


def standing_checks(checks: Iterable[Check]) -> list[Check]:
    """The latest check of each name. Of two at one instant, the failure counts."""
    ordered = sorted(checks, key=lambda check: (check.at, check.passed is False, check.name, check.detail))
    return list({check.name: check for check in ordered}.values())


def give_outcome(receipt: Receipt, checks: list[Check], checkpoints: list[str]) -> Receipt:
    """Sets the receipt's standing checks, and all that follows from them."""
    verdicts = {check.name: _VERDICTS[check.passed] for check in checks}
    reached = checkpoints if not verdicts.keys().isdisjoint(checkpoints) else []
    receipt.checks = checks
    receipt.checkpoints = [Checkpoint(name, verdicts.setdefault(name, "unknown")) for name in reached]
    receipt.failed_at = next((name for name in reached if verdicts[name] == "fail"), "")
    found = set(verdicts.values())
    receipt.outcome = "fail" if "fail" in found else "pass" if found == {"pass"} else "unknown"
    return receipt.combined()
