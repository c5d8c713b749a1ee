"""A fair random sample of a week's runs, passing ones included."""

from datetime import date
from itertools import chain, zip_longest

from cleanstretch.ledger.storage.store import Store, Table, key_of, time_key
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.evidence import projection
from cleanstretch.ledger.tables.evidence.projection import DAY
from cleanstretch.ledger.tables.evidence.reading import known_actions


def weekly_sample(store: Store, monday: date, environment: str, agent: str, size: int) -> list[str]:
    """Run ids. Agents take turns, so that a quiet one is seen too. An empty `agent` means all."""
    start = (monday - date(1970, 1, 1)).days * DAY
    drawn = [
        _lowest_lots(store, name, environment, start, size)
        for name, environments in known_actions(store).items()
        if environment in environments and agent in ("", name)
    ]
    return [run_id for run_id in chain.from_iterable(zip_longest(*drawn)) if run_id is not None][:size]


def _lowest_lots(store: Store, agent: str, environment: str, start: int, size: int) -> list[str]:
    """Each run drew its lot once, so everyone who asks gets the same sample."""
    lots: list[tuple[int, bytes]] = []
    for tier in reversed(range(projection.TIERS)):
        prefix = key_of(projection.RUN, agent, environment, str(tier), "")
        rows = scan_all(store, Table.EVIDENCE, prefix + time_key(start), prefix + time_key(start + 7 * DAY))
        lots += [(projection.lot_of(key[len(prefix) :]), row) for key, row in rows]
        if len(lots) >= size:
            break
    return [projection.SIGHTING.decode(row).run_id for _, row in sorted(lots)[:size]]
