"""The driver for recorded runs: files in, receipts out, with nothing left behind."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from heapq import heappop, heappush
from itertools import groupby
from typing import Any

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.runs.trace import grade_trace
from cleanstretch.grading.runs.turns import (
    Conversation,
    ConversationCache,
    EarlierTurns,
    NoTurns,
    Shelf,
    Turn,
    TurnQuery,
    UnsavedTurns,
    keys_of_turn,
    recall_from,
    turn_of,
)
from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ingest.inputs.transcripts import Transcript, read_transcript, transcript_events
from cleanstretch.ingest.intake import ByTrace, Intake
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model import limits
from cleanstretch.model.codec import EVENTS, RECEIPT
from cleanstretch.model.errors import PolicyError
from cleanstretch.model.policy.loader import load_policy
from cleanstretch.model.policy.policy import NO_POLICY, NO_RULES, Policy
from cleanstretch.model.receipt import Receipt
from cleanstretch.model.responses import waiting_traces

FilePath = str | os.PathLike[str]
Source = FilePath | Mapping[str, Any] | Batch | Transcript


def grade(
    sources: FilePath | Iterable[Source],
    policy: Policy | FilePath | None = None,
    *,
    agent: str | None = None,
    redaction_key: bytes | None = None,
) -> Iterator[Receipt]:
    """Grades recorded runs, and yields their receipts in order of start time.

    A source is a file or folder that `cleanstretch check` reads, or one transcript as a dict. `agent` names
    the policy entry for all of them. With a server's `redaction_key`, redacted values get its tokens.
    Raises InputError or PolicyError.
    """
    if not isinstance(policy, Policy):
        policy = load_policy(policy) if policy else NO_POLICY
    require_entry(policy, agent)
    intake = Intake(policy, redaction_key or os.urandom(32))
    return _receipts(
        read_sources([sources] if isinstance(sources, str | os.PathLike) else sources), intake, agent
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


def _receipts(inputs: Iterable[Batch | Transcript], intake: Intake, agent: str | None) -> Iterator[Receipt]:
    transcripts_seen = set()
    with closing(Spool()) as spool:
        for item in inputs:
            if isinstance(item, Batch):
                spool.add(intake.read(item))
                continue
            # A transcript is whole and has no clock, so it need not wait for the rest of the input.
            for trace_id, events in intake.admit(transcript_events(item)).items():
                if trace_id not in transcripts_seen:
                    transcripts_seen.add(trace_id)
                    yield from grade_trace(
                        Trace(trace_id, events), intake.policy, NoTurns(), agent
                    ).receipts()

        yield from spool.linked(in_order(spool, intake.policy, agent))


def in_order(spool: "Spool", policy: Policy, agent: str | None) -> Iterator[Receipt]:
    waiting: list[tuple[int, str, Receipt]] = []
    for start, trace in spool.traces():
        while waiting and waiting[0][0] < start:
            yield heappop(waiting)[2]
        for receipt in grade_trace(trace, policy, spool, agent).receipts():
            spool.remember(receipt)
            heappush(waiting, (receipt.start_ns, receipt.run_id, receipt))
    while waiting:
        yield heappop(waiting)[2]


class Spool:
    """A trace's spans can be anywhere in the input, so they wait in a temporary database, not in memory."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript("""
            CREATE TABLE chunks (trace_id TEXT, start INTEGER, events BLOB);
            CREATE INDEX chunks_by_trace ON chunks (trace_id, start);
            CREATE TABLE responses (waiting_trace TEXT, trace_id TEXT);
            CREATE TABLE turns (conversation TEXT, start INTEGER, key TEXT, trace_id TEXT, edition INTEGER,
                receipt BLOB);
            CREATE INDEX turns_by_conversation ON turns (conversation, key);
            CREATE TABLE held (receipt BLOB);
        """)
        self._conversations = ConversationCache()

    def add(self, by_trace: ByTrace) -> None:
        self._db.executemany(
            "INSERT INTO chunks VALUES (?, ?, ?)",
            [
                (trace_id, min(event.start for event in events), EVENTS.encode(events))
                for trace_id, events in by_trace.items()
            ],
        )
        self._db.executemany(
            "INSERT INTO responses VALUES (?, ?)",
            [(name, trace_id) for trace_id, events in by_trace.items() for name in waiting_traces(events)],
        )

    def traces(self) -> Iterator[tuple[int, Trace]]:
        # An evaluation joins the one trace that has the response it names, and does not move that trace's start.
        evaluated = self._db.execute("""
            SELECT min(trace_id), waiting_trace FROM responses
            WHERE waiting_trace IN (SELECT trace_id FROM chunks)
            GROUP BY 2 HAVING count(DISTINCT trace_id) = 1
        """).fetchall()
        self._db.executemany("UPDATE chunks SET trace_id = ?, start = NULL WHERE trace_id = ?", evaluated)
        for trace_id, start in self._db.execute(
            "SELECT trace_id, min(start) FROM chunks GROUP BY 1 ORDER BY 2, 1"
        ):
            chunks = self._db.execute(
                "SELECT events FROM chunks WHERE trace_id = ? ORDER BY rowid", (trace_id,)
            )
            yield start, Trace(trace_id, (event for (chunk,) in chunks for event in EVENTS.decode(chunk)))

    def linked(self, receipts: Iterable[Receipt]) -> Iterator[Receipt]:
        """A paused run's receipt names those that resume it, so from the first one on they wait for the end."""
        resumed_by: dict[str, list[str]] = {}
        holding = False
        for receipt in receipts:
            holding = holding or receipt.paused or bool(receipt.proposals)
            if not holding:
                yield receipt
                continue
            self._db.execute("INSERT INTO held VALUES (?)", (RECEIPT.encode(receipt),))
            if receipt.resumes:
                resumed_by.setdefault(receipt.resumes, []).append(receipt.run_id)
        for (row,) in self._db.execute("SELECT receipt FROM held ORDER BY rowid"):
            receipt = RECEIPT.decode(row)
            receipt.resumed_by = sorted(resumed_by.get(receipt.run_id, ()))
            yield receipt

    def remember(self, receipt: Receipt) -> None:
        for key in keys_of_turn(receipt):
            turn = turn_of(receipt)
            row = (key, turn.start, turn.receipt_key, turn.trace_id, turn.edition, RECEIPT.encode(receipt))
            self._db.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?)", row)
            if conversation := self._conversations.get(key):
                conversation.add(turn)
                if len(conversation.turns) > 2 * limits.REMEMBERED_TURNS:
                    conversation.remove(conversation.turns[0])

    def recall(self, query: TurnQuery, unsaved: UnsavedTurns | None = None) -> EarlierTurns:
        key = query.conversation_key
        conversation = self._conversations.get(key)
        if conversation is None:
            conversation = Conversation()
            for row in self._db.execute(
                "SELECT start, key, trace_id, edition FROM turns WHERE conversation = ? ORDER BY key DESC LIMIT ?",
                (key, 2 * limits.REMEMBERED_TURNS),
            ):
                conversation.add(Turn(*row))

        def load(turns: list[Turn]) -> list[Receipt | None]:
            select = "SELECT receipt FROM turns WHERE conversation = ? AND key = ?"
            return [
                RECEIPT.decode(self._db.execute(select, (key, one.receipt_key)).fetchone()[0])
                for one in turns
            ]

        earlier = recall_from(query, [Shelf(conversation, load)])
        if earlier.partial:
            self._conversations.keep(key, conversation)
        return earlier

    def close(self) -> None:
        self._db.close()
