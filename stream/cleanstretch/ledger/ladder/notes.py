"""What a reader of the ladder should know of the evidence. No note blocks a promotion."""

from collections.abc import Iterator
from shlex import quote

from cleanstretch.ledger.evidence.standing import Standing
from cleanstretch.ledger.tables.evidence.releases import ReleaseRuns
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.model.plurals import counted

WAYS_TO_CHECK = (
    "Path rules miss most failures, so the upper rungs need checked runs. A run is checked by its outcome "
    "(post one, or add a probe), by an approver's decision on the call, or by a label on a run that was drawn "
    "at random (`cleanstretch sample`). A bar with `require_outcomes: false` accepts path-only evidence."
)
_NEW_RELEASE = "A new release starts afresh."


def shared_notes(actions: list[Standing]) -> list[str]:
    """The notes to show once for an agent: those that all its actions have, and advice that is the same for any."""
    return [
        note
        for note in dict.fromkeys(note for action in actions for note in action.notes)
        if note.startswith((WAYS_TO_CHECK, _NEW_RELEASE)) or all(note in action.notes for action in actions)
    ]


def on_action(standing: Standing, decision: Decision | None, early_crashes: int) -> Iterator[str]:
    clean, verified = standing.marks["clean"], standing.marks["verified"]
    if clean:
        effect = "Path only" if standing.path_only else "Not counted"
        yield f"{effect}: {clean:,} of {counted(clean + verified, 'clean run')} had no checked outcome."
    lacks_checks = any(one.name == "checked_runs" and one.missing for one in standing.requirements)
    if lacks_checks and standing.next_rung and any(standing.marks.values()):
        yield WAYS_TO_CHECK
    if early_crashes:
        yield (
            f"The failures include {counted(early_crashes, 'run')} that crashed before reaching any action: "
            "this action's share of them."
        )
    if standing.sampled:
        yield "The stream is sampled: runs that were not sent may have crossed a line."
    if standing.carried_from:
        yield f"Evidence was carried over from {', '.join(standing.carried_from)}."
    if decision and decision.to_rung != standing.rung:
        yield (
            f"{decision.owner} decided on {decision.to_rung}, and the policy says {standing.rung or 'no rung'}."
        )


def on_new_release(agent: str, earlier: str, release: str) -> str:
    return (
        f"{_NEW_RELEASE} Once it has passed its evals, an owner can let the earlier one's runs count: "
        f"`cleanstretch carry {quote(agent)} --from {quote(earlier)} --to {quote(release)}`"
    )


def on_other_rubrics(left: ReleaseRuns, *, regraded: bool) -> str:
    runs = f"{counted(left.runs, 'run')} of this release ({left.failures:,} failed)"
    if regraded:
        return (
            f"{runs} could not be brought over to the edited policy: a run can be graded again only while "
            "its spans are kept."
        )
    return f"Another rubric graded {runs}. `regrade` brings over those whose spans are still kept."
