"""Which run of a trace a check or an approval from outside is about."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from cleanstretch.model.events import Event, Kind

if TYPE_CHECKING:
    from cleanstretch.grading.runs.run import RunGrading


def address_of(run: "RunGrading") -> str:
    """The id of a span that stays with the run, even if late spans change the run's id."""
    if run.tree.top:
        return run.tree.top.span_id
    spans = run.work.spans
    return next((span for span in spans if span.kind in (Kind.MODEL, Kind.TOOL)), spans[0]).span_id


def _responses(run: "RunGrading") -> set[str]:
    return {span.exchange.response_id for span in run.work.spans if span.exchange} - {""}


class Addresses:
    def __init__(self, runs: "list[RunGrading]", spans: Mapping[str, Event]) -> None:
        self._only = runs[0] if len(runs) == 1 else None
        self._runs = runs
        self._spans = spans
        self._owners = {span.span_id: run for run in runs for span in run.work.spans}
        self._owners |= {run.tree.top.span_id: run for run in runs if run.tree.top}

    @cached_property
    def _by_response(self) -> "dict[str, list[RunGrading]]":
        found: dict[str, list[RunGrading]] = {}
        for run in self._runs:
            for response_id in _responses(run):
                found.setdefault(response_id, []).append(run)
        return found

    def run_of_response(self, response_id: str, span_id: str) -> "RunGrading | None":
        """The run that an evaluation on this span is about.

        A judge's own run carries those of the runs that it judged.
        """
        holders, here = self._by_response.get(response_id, []), self.run_at(span_id)
        if here and (here in holders or not (holders or _responses(here))):
            return here
        return holders[0] if len(holders) == 1 else None

    def run_at(self, span_id: str) -> "RunGrading | None":
        """An empty id, or a span around the run, means the trace's one run."""
        if span_id in self._owners:
            return self._owners[span_id]
        if not span_id or span_id in self._spans:
            return self._only
        # A span that has not arrived could be another run's top, unless this run still lacks its own.
        return self._only if self._only and self._only.tree.top is None else None
