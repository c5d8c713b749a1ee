"""The driver for recorded runs: files in, receipts out, with nothing left behind."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from heapq import heappop, heappush
from itertools import groupby
from typing import Any

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.jobs import HERE, Jobs, Task
from cleanstretch.grading.runs.trace import grade_trace
from cleanstretch.grading.runs.turns import NoTurns, keys_of_turn
from cleanstretch.grading.spool import Rows, Spool, Spooled
from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ingest.inputs.transcripts import Transcript, read_transcript, transcript_events
from cleanstretch.ingest.intake import Intake
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model.codec import Codec
from cleanstretch.model.errors import PolicyError
from cleanstretch.model.policy.loader import load_policy
from cleanstretch.model.policy.policy import NO_POLICY, NO_RULES, Policy
from cleanstretch.model.receipt import Receipt

FilePath = str | os.PathLike[str]
Source = FilePath | Mapping[str, Any] | Batch | Transcript

_RECEIPTS = Codec(list[Receipt])


def grade(
    sources: FilePath | Iterable[Source],
    policy: Policy | FilePath | None = None,
    *,
    agent: str | None = None,
    redaction_key: bytes | None = None,
    jobs: int | None = 1,
) -> Iterator[Receipt]:
    """Grades recorded runs, and yields their receipts in order of start time.

    A source is a file or folder that `cleanstretch check` reads, or one transcript as a dict. `agent` names
    the policy entry for all of them. With a server's `redaction_key`, redacted values get its tokens.
    More `jobs` fork so many processes, and None one for each core if the input is large.
    Raises InputError or PolicyError.
    """
    if not isinstance(policy, Policy):
        policy = load_policy(policy) if policy else NO_POLICY
    require_entry(policy, agent)
    intake = Intake(policy, redaction_key or os.urandom(32))
    return _receipts(
        read_sources([sources] if isinstance(sources, str | os.PathLike) else sources), intake, agent, jobs
    )


def require_entry(policy: Policy, agent: str | None) -> None:
    if agent and policy.agents and policy.for_agent(agent)[1] is NO_RULES:
        raise PolicyError(f"The policy has no agent {agent!r}. It has: {', '.join(policy.agents)}.")


def read_sources(
    sources: Iterable[Source], on_progress: Callable[[int, int], None] | None = None
) -> Iterator[Batch | Transcript]:
    for are_paths, group in groupby(sources, lambda source: isinstance(source, str | os.PathLike)):
        members: list[Any] | Iterator[Any] = group
        if are_paths:
            yield from read_inputs([os.fspath(path) for path in members], on_progress)
        else:
            for member in members:
                yield member if isinstance(member, Batch | Transcript) else read_transcript(member)


def weighed(item: Batch | Transcript) -> int:
    return 1 + (len(item.spans) + len(item.logs) if isinstance(item, Batch) else len(item.messages))


def _receipts(
    inputs: Iterable[Batch | Transcript], intake: Intake, agent: str | None, count: int | None
) -> Iterator[Receipt]:
    work, transcripts_seen = _Work(intake, agent), set()
    with closing(Spool()) as spool, closing(Jobs(work, count)) as jobs:
        for item, _, done in jobs.ahead(inputs, lambda item: Task(item, weighed(item))):
            if isinstance(item, Batch):
                spool.add(done or work.rows(item))
                continue
            # A transcript is whole and has no clock, so it need not wait for the rest of the input.
            receipts = _RECEIPTS.decode(done) if done else work.transcript(item)
            if receipts and receipts[0].trace_id not in transcripts_seen:
                transcripts_seen.add(receipts[0].trace_id)
                yield from receipts

        yield from spool.linked(in_order(spool, intake.policy, agent, jobs))


class _Work:
    """What a job does with each kind of task."""

    def __init__(self, intake: Intake, agent: str | None) -> None:
        self._intake, self._agent = intake, agent

    def __call__(self, item: Batch | Transcript | Spooled) -> object:
        if isinstance(item, Batch):
            return self.rows(item)
        if isinstance(item, Transcript):
            return _RECEIPTS.encode(self.transcript(item))
        grading = grade_trace(item.trace(), self._intake.policy, self._turns, self._agent)
        for receipt in (receipts := grading.receipts()):
            self._turns.remember(receipt)
        return _RECEIPTS.encode(receipts), {query.conversation_key for query in grading.recalled}

    def rows(self, batch: Batch) -> Rows:
        return Rows.of(self._intake.read(batch))

    def transcript(self, transcript: Transcript) -> list[Receipt]:
        [(trace_id, events)] = self._intake.admit(transcript_events(transcript)).items()
        return grade_trace(Trace(trace_id, events), self._intake.policy, NoTurns(), self._agent).receipts()

    @cached_property
    def _turns(self) -> Spool:
        """The turns that this job has graded."""
        return Spool()


def in_order(spool: Spool, policy: Policy, agent: str | None, jobs: Jobs | None = None) -> Iterator[Receipt]:
    """A conversation's traces go to one job. A trace is graded here after all if its job lacked an earlier turn."""
    waiting: list[tuple[int, str, Receipt]] = []
    holders: dict[str, int] = {}
    """By conversation, the job that has all its turns so far."""
    jobs = jobs or Jobs(id, 1)
    for one, job, done in jobs.ahead(spool.traces(), lambda one: Task(one, one.events, one.conversation)):
        while waiting and waiting[0][0] < one.start:
            yield heappop(waiting)[2]
        receipts = _RECEIPTS.decode(done[0]) if done else []
        if done is None or any(holders.get(key, job) != job for key in done[1]):
            holders.update((key, HERE) for receipt in receipts for key in keys_of_turn(receipt))
            job, receipts = HERE, grade_trace(one.trace(), policy, spool, agent).receipts()
        for receipt in receipts:
            holders.update(
                (key, job if holders.get(key, job) == job else HERE) for key in keys_of_turn(receipt)
            )
            spool.remember(receipt)
            heappush(waiting, (receipt.start_ns, receipt.run_id, receipt))
    while waiting:
        yield heappop(waiting)[2]
