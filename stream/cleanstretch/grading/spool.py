"""Where recorded spans wait until all the input has been read."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from zlib import crc32

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.runs.turns import (
    Conversation,
    ConversationCache,
    EarlierTurns,
    Shelf,
    Turn,
    TurnQuery,
    UnsavedTurns,
    keys_of_turn,
    recall_from,
    turn_of,
)
from cleanstretch.ingest.intake import ByTrace
from cleanstretch.model import limits
from cleanstretch.model.codec import EVENTS, RECEIPT
from cleanstretch.model.events import Event
from cleanstretch.model.receipt import Receipt
from cleanstretch.model.responses import waiting_traces


class Rows(NamedTuple):
    """Events as the spool keeps them. Any process can make them."""

    chunks: list[tuple[str, int, int, int | None, bytes]]
    responses: list[tuple[str, str]]

    @classmethod
    def of(cls, by_trace: ByTrace) -> "Rows":
        return cls(
            [
                (
                    trace_id,
                    min(one.start for one in events),
                    len(events),
                    _conversation(events),
                    EVENTS.encode(events),
                )
                for trace_id, events in by_trace.items()
            ],
            [(name, trace_id) for trace_id, events in by_trace.items() for name in waiting_traces(events)],
        )


class Spooled(NamedTuple):
    trace_id: str
    start: int
    events: int
    conversation: int | None
    """A hash of a conversation id that its spans give."""
    chunks: list[bytes]

    def trace(self) -> Trace:
        return Trace(self.trace_id, (event for chunk in self.chunks for event in EVENTS.decode(chunk)))


def _conversation(events: list[Event]) -> int | None:
    for event in events:
        if event.context and event.context.conversation:
            return crc32(event.context.conversation.encode())
    return None


class Spool:
    """Holds spans in a temporary database, not in memory, since a trace's spans can be anywhere in the input."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript("""
            CREATE TABLE chunks (trace_id TEXT, start INTEGER, size INTEGER, conversation INTEGER, events BLOB);
            CREATE INDEX chunks_by_trace ON chunks (trace_id, start, size, conversation);
            CREATE TABLE responses (waiting_trace TEXT, trace_id TEXT);
            CREATE TABLE turns (conversation TEXT, start INTEGER, key TEXT, trace_id TEXT, edition INTEGER,
                receipt BLOB);
            CREATE INDEX turns_by_conversation ON turns (conversation, key);
            CREATE TABLE held (receipt BLOB);
        """)
        self._conversations = ConversationCache()

    def add(self, rows: Rows) -> None:
        self._db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", rows.chunks)
        self._db.executemany("INSERT INTO responses VALUES (?, ?)", rows.responses)

    def traces(self) -> Iterator[Spooled]:
        """The traces, in order of start time."""
        # An evaluation joins the one trace that has the response it names, and does not move that trace's start.
        evaluated = self._db.execute("""
            SELECT min(trace_id), waiting_trace FROM responses
            WHERE waiting_trace IN (SELECT trace_id FROM chunks)
            GROUP BY 2 HAVING count(DISTINCT trace_id) = 1
        """).fetchall()
        self._db.executemany("UPDATE chunks SET trace_id = ?, start = NULL WHERE trace_id = ?", evaluated)
        for trace_id, start, events, conversation in self._db.execute(
            "SELECT trace_id, min(start), sum(size), min(conversation) FROM chunks GROUP BY 1 ORDER BY 2, 1"
        ):
            chunks = self._db.execute(
                "SELECT events FROM chunks WHERE trace_id = ? ORDER BY rowid", (trace_id,)
            )
            yield Spooled(trace_id, start, events, conversation, [chunk for (chunk,) in chunks])

    def linked(self, receipts: Iterable[Receipt]) -> Iterator[Receipt]:
        """Links paused runs to those that resume them.

        From the first paused run on, receipts wait for the input's end.
        """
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
