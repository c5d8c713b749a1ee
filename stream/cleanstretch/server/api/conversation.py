"""A conversation's turns, in order."""

from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables.receipts import key_for
from cleanstretch.ledger.tables.run_filter import RunFilter
from cleanstretch.ledger.tables.run_index import RunPage, find_runs
from cleanstretch.model.errors import InputError, NotFoundError
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.operation import Caller, operation

_TURNS_PER_PAGE = 30


class ConversationQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    run: Annotated[str, Meta(description="The id of any run in it.")] = ""
    id: Annotated[str, Meta(description="Its id. Of several that share one, the latest.")] = ""
    cursor: str = ""


class Conversation(Struct):
    id: str
    """Empty for a task that paused and went on with no conversation id."""
    turns: list[Receipt]
    """Oldest first."""
    next: str | None
    """The cursor for earlier turns."""
    latest: str
    """The id of its latest run."""


@operation("GET", "/api/conversation", "read")
def get_conversation(caller: Caller, query: ConversationQuery) -> Conversation:
    """The latest turns, or those up to `run` if it is older. They share an id, an environment and a tenant."""
    context = caller.context
    known = context.ledger.run(query.run) if query.run else _latest_run(context, query.id)
    if not known.conversation:
        turns = _task_of(context, known)
        return Conversation("", turns, None, turns[-1].run_id)
    wanted = RunFilter(conversation=known.conversation, environment=known.environment, tenant=known.tenant)

    def read(cursor: str) -> RunPage:
        page = find_runs(context.store, wanted, limit=_TURNS_PER_PAGE, cursor=cursor)
        return RunPage([run for run in page.runs if run.tenant == known.tenant], page.next)

    page = read("")
    if known.open:
        page.runs.insert(0, known)
    latest = (page.runs or [known])[0].run_id
    if query.cursor or known.run_id not in {run.run_id for run in page.runs}:
        page = read(query.cursor or key_for(known) + "\x01")
    return Conversation(known.conversation, page.runs[::-1], page.next, latest)


def _latest_run(context: LedgerContext, conversation: str) -> Receipt:
    if not conversation:
        raise InputError("Give a conversation's `id`, or the id of a `run` in it.")
    wanted = RunFilter(conversation=conversation)
    for run in find_runs(context.store, wanted, limit=1, redactor=context.intake.redactor).runs:
        return run
    raise NotFoundError(f"No closed run has the conversation id {conversation!r}.")


def _task_of(context: LedgerContext, run: Receipt) -> list[Receipt]:
    """This run, and the runs that are linked to it by pauses."""
    turns, seen = [run], {run.run_id, ""}
    for turn in turns:
        for run_id in (turn.resumes, *turn.resumed_by):
            if run_id not in seen and len(turns) < _TURNS_PER_PAGE:
                seen.add(run_id)
                with suppress(NotFoundError):  # It has passed its retention.
                    turns.append(context.ledger.run(run_id))
    return sorted(turns, key=key_for)
