"""What was decided, in order. Entries are only ever added, and hold no payload of any run."""

from typing import Literal

from msgspec import Struct

from cleanstretch.ledger.evidence.standing import Standing
from cleanstretch.ledger.storage.store import Store, Table, key_of, under
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec
from cleanstretch_detectors.rubric.rungs import Rung

_LAST_NUMBER = "history"
_SETTLED = "settled"
_HOLDS = "holds"
RUNG_KINDS = ("promoted", "demoted", "kept")
HOLD_KINDS = ("held", "lifted")


class Decision(Struct, kw_only=True, omit_defaults=True):
    number: int = 0
    kind: Literal["promoted", "demoted", "kept", "carried", "confirmed", "dismissed", "held", "lifted"]
    at_ns: int = 0
    owner: str
    reason: str
    agent: str

    action: str = ""
    from_rung: Rung | None = None
    to_rung: Rung | None = None
    rollback: str = ""
    overridden: list[str] = []
    """What was missing when the owner went ahead anyway."""
    evidence: Standing | None = None
    approvals_saved: int | None = None
    """For a promotion, as it is served: the calls that needed no approval, until the next decision on the rung."""

    release: str = ""
    from_release: str = ""

    finding: str = ""
    detector: str = ""
    environment: str = ""
    run_id: str = ""
    overruled: str = ""
    """The reviewer whose opposite review this one replaces."""


_DECISION = Codec(Decision)


def _listing(agent: str, action: str | None) -> tuple[str, ...]:
    return ("action", agent, action) if action is not None else ("agent", agent) if agent else ("all",)


def append(transaction: LedgerTransaction, decision: Decision) -> Decision:
    """Stores a decision, and gives it its number and its time."""
    decision.number = int(transaction.rows.get(Table.META, _LAST_NUMBER) or 0) + 1
    decision.at_ns = transaction.now
    transaction.rows.put(Table.META, _LAST_NUMBER, str(decision.number).encode())
    listings = [_listing("", None), _listing(decision.agent, None)]
    if decision.kind in HOLD_KINDS:
        listings.append((_HOLDS, decision.agent))
    elif not decision.finding:
        listings.append(_listing(decision.agent, decision.action))
    for listing in listings:
        transaction.rows.put(
            Table.HISTORY, key_of(*listing, f"{decision.number:012d}"), _DECISION.encode(decision)
        )
    return decision


def newest(
    store: Store, agent: str = "", action: str | None = None, *, limit: int, before: int = 0
) -> list[Decision]:
    """With an action, the decisions on its rung; with an empty one, the agent's carry-overs."""
    start, stop = under(*_listing(agent, action))
    rows = store.scan(
        Table.HISTORY, start, f"{start}{before:012d}" if before else stop, limit=limit, reverse=True
    )
    return [_DECISION.decode(row) for _, row in rows]


def newest_holds(store: Store, agent: str, *, limit: int) -> list[Decision]:
    """The agent's latest decisions that placed or lifted a hold."""
    rows = store.scan(Table.HISTORY, *under(_HOLDS, agent), limit=limit, reverse=True)
    return [_DECISION.decode(row) for _, row in rows]


def numbered(store: Store, number: int) -> Decision | None:
    (row,) = store.get(Table.HISTORY, [key_of(*_listing("", None), f"{number:012d}")])
    return _DECISION.decode(row) if row else None


def carry_overs(store: Store, agent: str) -> dict[str, list[str]]:
    """By release, the others whose runs count for it. They hold under any rubric, so a policy edit keeps them."""
    carried: dict[str, list[str]] = {}
    for _, row in scan_all(store, Table.HISTORY, *under(*_listing(agent, ""))):
        decision = _DECISION.decode(row)
        if decision.kind == "carried":
            carried[decision.release] = with_carry_over(carried, decision.from_release, decision.release)
    return carried


def with_carry_over(carried: dict[str, list[str]], source: str, target: str) -> list[str]:
    """The releases that would count for the target."""
    releases = dict.fromkeys([*carried.get(target, ()), source, *carried.get(source, ())])
    return [release for release in releases if release != target]


def on_rungs(store: Store) -> list[Decision]:
    """Each action's latest decision on its rung."""
    every = (_DECISION.decode(row) for _, row in scan_all(store, Table.HISTORY, *under("action")))
    return list({(one.agent, one.action): one for one in every if one.kind in RUNG_KINDS}.values())


def settle(transaction: LedgerTransaction, decision: Decision) -> None:
    """Records that the policy has moved on since the decision, so that it is no longer pending, even after a
    rollback.
    """
    transaction.rows.put(Table.META, key_of(_SETTLED, str(decision.number)), b"1")


def is_settled(store: Store, decision: Decision) -> bool:
    return store.get(Table.META, [key_of(_SETTLED, str(decision.number))])[0] is not None


def require_unchanged(transaction: LedgerTransaction) -> None:
    """Makes the commit fail if any decision is recorded first. Call it before reading the history."""
    transaction.rows.prefetch(Table.META, [_LAST_NUMBER])
