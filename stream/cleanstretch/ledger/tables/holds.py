"""What keeps an action at `approve`, whatever rung the policy gives it: an owner's hold, or crossings.

Each crossing has a row of its own and only reads its action's row, so workers that raise many at once do not conflict.
"""

from msgspec import Struct

from cleanstretch.ledger.evidence.actions import PRODUCTION, find_action
from cleanstretch.ledger.evidence.marks import WHOLE_AGENT
from cleanstretch.ledger.evidence.standing import Hold
from cleanstretch.ledger.storage.store import Store, Table, key_of, parts_of, time_key, under
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables import history, outbox
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.records import HoldingCrossing, RaisedFinding
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec
from cleanstretch_detectors.finding import Finding

AUTOMATIC = "cleanstretch"
"""The owner of a hold that no person placed."""
_STATE = "hold"
_CROSSINGS = "holding"


class _State(Struct, omit_defaults=True):
    lifts: int = 0
    """How often the hold has been lifted. A crossing holds only until this changes."""
    by_owner: Hold | None = None
    by_crossing: bool = False
    """The history records the start of a hold by crossings, and not yet its end."""
    ended_crossings: int = 0
    """Makes two commits conflict if each ends a crossing, since each would count on the other's."""


_STATES, _HOLDS = Codec(_State), Codec(Hold)


def in_force(store: Store, agent: str = "") -> list[Hold]:
    """One for each held action: an owner's hold, or else that of its oldest crossing."""
    found = []
    for key, row in scan_all(store, Table.META, *(under(_STATE, agent) if agent else under(_STATE))):
        state, (_, name, action) = _STATES.decode(row), parts_of(key)
        if state.by_owner:
            found.append(state.by_owner)
        elif oldest := store.scan(Table.FINDINGS, *under(*_crossings(name, action, state.lifts)), limit=1):
            found.append(_HOLDS.decode(oldest[0][1]))
    return found


def place(transaction: LedgerTransaction, decision: Decision) -> Decision:
    state = _state(transaction, decision.agent, decision.action)
    state.by_owner = Hold(decision.agent, decision.action, decision.owner, decision.reason, transaction.now)
    _save(transaction, decision.agent, decision.action, state)
    return _record(transaction, decision)


def lift(transaction: LedgerTransaction, decision: Decision) -> Decision | None:
    """Ends the owner's hold and that of every crossing so far. None if there is neither."""
    who = decision.agent, decision.action
    state = _state(transaction, *who)
    if not (state.by_owner or _has_crossings(transaction, *who, state.lifts)):
        return None
    _save(transaction, *who, _State(lifts=state.lifts + 1))
    return _record(transaction, decision)


def caused_by(
    transaction: LedgerTransaction, finding: Finding, agent: str, environment: str
) -> HoldingCrossing | None:
    """What a new finding puts on hold. A line that is about no action holds them all, as it breaks every stretch."""
    if environment != PRODUCTION or not _is_harmful(finding):
        return None
    is_action = find_action(transaction.policy.for_agent(agent)[1], finding.tool).tool is not None
    action = finding.tool if is_action else WHOLE_AGENT
    return HoldingCrossing(action, _state(transaction, agent, action).lifts)


def follow(transaction: LedgerTransaction, known: RaisedFinding | None, raised: RaisedFinding) -> None:
    """Keeps the holds in step with a finding that changes."""
    was, now = known and _holding(known), _holding(raised)
    if known and was:
        transaction.rows.put(Table.FINDINGS, _crossing_key(known, was), None)
    if now:
        reason = f"A line was crossed in production: {raised.finding.detector}."
        hold = Hold(
            raised.agent, now.action, AUTOMATIC, reason, raised.raised_at, raised.finding.id, raised.run_id
        )
        transaction.rows.put(Table.FINDINGS, _crossing_key(raised, now), _HOLDS.encode(hold))
    if known and was and (known.agent, was) != (raised.agent, now):
        _end_crossing(transaction, known.agent, was, raised)
    if now and not (known and (known.agent, was) == (raised.agent, now)):
        state = _state(transaction, raised.agent, now.action)
        if state.lifts == now.lifts and not state.by_crossing:
            state.by_crossing = True
            _save(transaction, raised.agent, now.action, state)
            decision = history.append(transaction, _about(raised, hold))
            if not (state.by_owner or outbox.will_announce(transaction, raised)):
                outbox.announce_hold(transaction, decision)


def is_holding(transaction: LedgerTransaction, raised: RaisedFinding) -> bool:
    holding = _holding(raised)
    return holding is not None and holding.lifts == _state(transaction, raised.agent, holding.action).lifts


def _end_crossing(
    transaction: LedgerTransaction, agent: str, holding: HoldingCrossing, raised: RaisedFinding
) -> None:
    state = _state(transaction, agent, holding.action)
    if state.lifts != holding.lifts:
        return
    state.ended_crossings += 1
    if state.by_crossing and not _has_crossings(transaction, agent, *holding):
        state.by_crossing = False
        if not state.by_owner:
            review = raised.finding.review
            dismissed = review if review and review.decision == "dismissed" else None
            reason = f"The crossing was {'dismissed' if dismissed else 'withdrawn'}."
            hold = Hold(agent, holding.action, dismissed.by if dismissed else AUTOMATIC, reason, 0)
            decision = _about(raised, hold)
            decision.kind = "lifted"
            history.append(transaction, decision)
            if not outbox.was_held_back(transaction, raised):
                outbox.announce_hold(transaction, decision)
    _save(transaction, agent, holding.action, state)


def _about(raised: RaisedFinding, hold: Hold) -> Decision:
    return Decision(
        kind="held",
        owner=hold.owner,
        reason=hold.reason,
        agent=hold.agent,
        action=hold.action,
        finding=raised.finding.id,
        detector=raised.finding.detector,
        environment=PRODUCTION,
        run_id=raised.run_id,
    )


def _record(transaction: LedgerTransaction, decision: Decision) -> Decision:
    outbox.announce_hold(transaction, history.append(transaction, decision))
    return decision


def _is_harmful(finding: Finding) -> bool:
    return finding.severity == "line" and finding.fails_path and not (finding.observed or finding.prevented)


def _holding(raised: RaisedFinding) -> HoldingCrossing | None:
    stands = raised.environment == PRODUCTION and _is_harmful(raised.finding) and not raised.withdrawn_at
    return raised.holds if stands else None


def _has_crossings(transaction: LedgerTransaction, agent: str, action: str, lifts: int) -> bool:
    """A scan does not see this transaction's writes, so they are laid over it."""
    start, stop = under(*_crossings(agent, action, lifts))
    writes = transaction.rows.changes.writes.get(Table.FINDINGS, {})
    own = {key: row for key, row in writes.items() if start <= key < stop}
    if any(own.values()):
        return True
    stored = transaction.rows.store.scan(Table.FINDINGS, start, stop, limit=len(own) + 1)
    return any(key not in own for key, _ in stored)


def _crossings(agent: str, action: str, lifts: int) -> tuple[str, ...]:
    return _CROSSINGS, agent, action, str(lifts)


def _crossing_key(raised: RaisedFinding, holding: HoldingCrossing) -> str:
    return key_of(*_crossings(raised.agent, *holding), time_key(raised.raised_at), raised.finding.id)


def _state(transaction: LedgerTransaction, agent: str, action: str) -> _State:
    stored = transaction.rows.get(Table.META, key_of(_STATE, agent, action))
    return _STATES.decode(stored) if stored else _State()


def _save(transaction: LedgerTransaction, agent: str, action: str, state: _State) -> None:
    transaction.rows.put(Table.META, key_of(_STATE, agent, action), _STATES.encode(state))
