"""The state of a trace, as the engine hands it to the ledger."""

from msgspec import Struct

from cleanstretch.grading.runs.excerpts import Excerpt, excerpt_of
from cleanstretch.grading.runs.identity import release_prompt
from cleanstretch.grading.runs.trace import TraceGrading
from cleanstretch.grading.runs.turns import TurnQuery
from cleanstretch.model.events import Event
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.finding import Finding


class OpenRun(Struct):
    run_id: str
    agent: str
    environment: str
    start_ns: int
    calls: int
    last_tool: str
    raised: list[Finding] = []
    waiting: list[str] = []
    """Ids of findings that still wait out the reorder grace."""
    clock_restarted: bool = False
    """The server restarted, so the run's silence is timed afresh.

    Findings raised by the clock before then still stand.
    """


class Update(Struct):
    """How a trace stands. It is a state and not a change, so applying it twice does no harm."""

    trace_id: str
    chunks: int
    """How many journal entries it was graded from. With any other number, it is out of date."""
    recalled: dict[TurnQuery, tuple[int, ...]]
    closed: list[Receipt] | None
    """The closed runs' receipts, or None if they have not changed since the last update."""
    open: list[OpenRun] = []
    members: dict[str, list[Event]] = {}
    """Each run's spans, by which the ledger finds a retired run's successor."""
    excerpts: dict[str, Excerpt] = {}
    """What each run needs to be regraded alone, by run id.

    Set once every run of a trace with many runs has closed.
    """
    silences: list[Event] = []
    """For a run that closes in the middle of its work: how long it has been silent, and then, if its time
    budget lasts longer, the silence that would pass it."""
    prompts: dict[str, str] = {}
    """The system prompts of the runs whose release depends on it. Empty where it was not captured."""

    def describe(self, grading: TraceGrading) -> None:
        """Adds what the ledger needs to store closed runs, beside their receipts."""
        self.members = {run.run_id: run.work.spans for run in grading.runs}
        for run in grading.runs:
            if "prompt" not in run.identity.entry.release:
                continue
            if not run.identity.context.release:
                self.prompts[run.run_id] = release_prompt(run.work, run.trace.spans, run.opening.instructions)
            elif run.tree.top and run.tree.top.failed:
                self.prompts[run.run_id] = ""  # `eval` names a crashed attempt's release after the others.

    @classmethod
    def final(cls, trace_id: str, chunks: int, grading: TraceGrading) -> "Update":
        update = cls(trace_id, chunks, grading.recalled, grading.receipts())
        update.describe(grading)
        update.excerpts = {
            run.run_id: one for run in grading.runs if run.trace.crowded and (one := excerpt_of(run))
        }
        return update
