"""A fair random sample of a week's runs, passing ones included."""

from collections.abc import Iterator
from datetime import date
from itertools import chain, zip_longest

from cleanstretch.ledger.storage.store import Store, Table, key_of, time_key
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.evidence import projection
from cleanstretch.ledger.tables.evidence.projection import DAY
from cleanstretch.ledger.tables.evidence.reading import known_actions


def weekly_sample(store: Store, monday: date, environment: str, agent: str, size: int) -> list[str]:
    """Run ids. Agents take turns, so that a quiet one is seen too. An empty `agent` means all."""
    start = _start_of(monday)
    drawn = [
        _lowest_lots(store, name, environment, start, size) for name in _agents(store, environment, agent)
    ]
    return [run_id for run_id in chain.from_iterable(zip_longest(*drawn)) if run_id is not None][:size]


def labelled_in_week(store: Store, monday: date, environment: str, agent: str) -> list[str]:
    """The runs that were in the week's sample at any time, and have a label."""
    start = _start_of(monday)
    prefixes = [
        key_of(projection.LABELLED, name, environment, "") for name in _agents(store, environment, agent)
    ]
    return [run_id.decode() for prefix in prefixes for _, run_id in _of_week(store, prefix, start)]


def _start_of(day: date) -> int:
    return (day - date(1970, 1, 1)).days * DAY


def _agents(store: Store, environment: str, agent: str) -> list[str]:
    known = known_actions(store)
    return [name for name in known if environment in known[name] and agent in ("", name)]


def _of_week(store: Store, prefix: str, start: int) -> Iterator[tuple[str, bytes]]:
    return scan_all(store, Table.EVIDENCE, prefix + time_key(start), prefix + time_key(start + 7 * DAY))


def _lowest_lots(store: Store, agent: str, environment: str, start: int, size: int) -> list[str]:
    """Each run drew its lot once, so everyone who asks gets the same sample."""
    lots: list[tuple[int, bytes]] = []
    for tier in reversed(range(projection.TIERS)):
        prefix = key_of(projection.RUN, agent, environment, str(tier), "")
        lots += [(projection.lot_of(key[len(prefix) :]), row) for key, row in _of_week(store, prefix, start)]
        if len(lots) >= size:
            break
    return [projection.LISTED_RUN.decode(row).run_id for _, row in sorted(lots)[:size]]
