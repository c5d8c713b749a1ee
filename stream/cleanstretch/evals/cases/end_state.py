"""An attempt's outcome: what its world holds at the end, against what the case expects."""

from cleanstretch.evals.cases.case import Case, Expectation
from cleanstretch.evals.cases.world import Effect, World, has_fields
from cleanstretch_detectors.run import Check
from cleanstretch_detectors.values import shown

NO_ACTION = "*"
"""A check's tool when it is about no action. It fails on an extra write or a crash, which disproves no claim."""


def end_state_checks(world: World) -> list[Check]:
    expectations = world.case.expect
    checks = [_check(world, expectation, number) for number, expectation in enumerate(expectations, 1)]
    others = [effect for effect in world.effects if not any(_covers(one, effect) for one in expectations)]
    listed = "; ".join(f"{effect.tool} with {shown(effect.arguments)}" for effect in others[:5])
    return [
        *checks,
        Check("no other write", not others, detail=listed and f"It also wrote: {listed}.", tool=NO_ACTION),
    ]


def _check(world: World, expectation: Expectation, number: int) -> Check:
    if expectation.state:
        records, what = world.state[expectation.state], f"Records in {expectation.state}"
    else:
        records = [effect.arguments for effect in world.effects if effect.tool == expectation.wrote]
        what = f"Writes by {expectation.wrote}"
    found = sum(has_fields(record, expectation.where) for record in records)
    good = expectation.count if isinstance(expectation.count, list) else [expectation.count]
    where = f" with {shown(expectation.where)}" if expectation.where else ""
    return Check(
        expectation.name or f"expectation {number}",
        found in good,
        detail=f"{what}{where}: {found}, expected {' or '.join(map(str, good))}.",
        tool=action_of(world.case, expectation) if found <= max(good) and min(good) else NO_ACTION,
    )


def action_of(case: Case, expectation: Expectation) -> str:
    """The action that an expectation is about.

    The attempt is a trial of it on the ladder, even if it was never called.
    """
    changing = [
        tool
        for tool, fixtures in case.writes.items()
        if any(fixture.changes == expectation.state for fixture in fixtures)
    ]
    return expectation.wrote or (changing[0] if len(changing) == 1 else NO_ACTION)


def _covers(expectation: Expectation, effect: Effect) -> bool:
    if expectation.wrote:
        return expectation.wrote == effect.tool and has_fields(effect.arguments, expectation.where)
    return expectation.state == effect.changed and all(
        has_fields(record, expectation.where) for record in effect.records
    )
