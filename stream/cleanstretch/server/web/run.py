"""One run."""

from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.evals.judge.prompt import QUESTIONS
from cleanstretch.ledger.tables.labels import RunLabel, StepLabel, steps_in
from cleanstretch.model.errors import NotFoundError
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.reviews import LabelQuery, list_labels
from cleanstretch.server.api.runs import RunId, get_run
from cleanstretch.server.web.page import View, Visit, page
from cleanstretch.server.web.runs import gravest_first
from cleanstretch.server.web.story import CALLS_PER_PAGE, Story
from cleanstretch_detectors.finding import Unchecked


class RunFields(Struct):
    run_id: str
    first: Annotated[int, Meta(ge=0)] = 0
    """The call that the page begins at."""
    call: Annotated[int, Meta(ge=0)] | None = None
    """Shows that call alone, with nothing cut."""
    finding: str = ""
    """A finding's id, to open the page of calls that shows it."""


@page("/runs/{run_id}")
def run_page(visit: Visit, fields: RunFields) -> View:
    run = get_run.handle(visit.caller, RunId(fields.run_id))
    if fields.call is not None:
        if fields.call >= len(run.steps):
            raise NotFoundError(f"This run has no call {fields.call}.")
        return View("call.html", {"run": run, "step": run.steps[fields.call], "per_page": CALLS_PER_PAGE})
    story = Story(run, fields.first)
    wanted = next((finding for finding in run.findings if finding.id == fields.finding), None)
    if wanted and (first := story.page_of(wanted)) is not None:
        story = Story(run, first)
    labels = [] if run.open else list_labels.handle(visit.caller, LabelQuery(run.run_id)).labels
    return View(
        "run.html",
        {
            "run": run,
            "story": story,
            "per_page": CALLS_PER_PAGE,
            "findings": gravest_first(run.findings),
            "labels": labels,
            "step_labels": _by_step(labels, run),
            "questions": QUESTIONS,
            "gaps": _by_remedy(run),
        },
    )


def _by_step(labels: list[RunLabel], run: Receipt) -> dict[int, list[tuple[str, StepLabel]]]:
    found: dict[int, list[tuple[str, StepLabel]]] = {}
    for label in labels:
        for index, of_step in steps_in(label, run).items():
            found.setdefault(index, []).append((label.owner, of_step))
    return found


def _by_remedy(run: Receipt) -> dict[str, list[Unchecked]]:
    gaps: dict[str, list[Unchecked]] = {}
    for gap in run.unchecked:
        # That an open run's top span has not arrived is nothing to mend.
        if not (run.open and gap.cause == "incomplete"):
            gaps.setdefault(gap.remedy, []).append(gap)
    return gaps
