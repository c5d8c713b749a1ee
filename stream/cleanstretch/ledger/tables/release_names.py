"""What it takes to name a run's release: the prompts seen so far, and the name from before an upgrade."""

from msgspec import Struct

from cleanstretch.ledger.evidence.prompts import Template
from cleanstretch.ledger.storage.store import Store, Table, key_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec


class KnownPrompts(Struct):
    """The prompts seen for one agent, under one model, version and set of tools. It holds hashes, and no text."""

    templates: list[Template] = []
    """Oldest first."""
    latest: dict[str, tuple[str, int]] = {}
    """By environment: the name of the template in use, and when that was noted."""


class Upgrade(Struct):
    """The release that an agent had in production when its ledger came from format 1."""

    release: str
    last_arrival: int
    """When format 1 took in its last trace. Traces that were still open then close under the old name."""
    renamed: str | None = None
    """The release of the agent's next run, if that only adds to the old name.

    Empty if not, and None until that run.
    """


_PROMPTS = Codec(KnownPrompts)
_UPGRADE = Codec(Upgrade)


def known_prompts(transaction: LedgerTransaction, agent: str, release: str) -> KnownPrompts:
    stored = transaction.rows.get(Table.META, key_of("prompts", agent, release))
    return _PROMPTS.decode(stored) if stored else KnownPrompts()


def save_prompts(transaction: LedgerTransaction, agent: str, release: str, known: KnownPrompts) -> None:
    """Every worker reads this row, so it is written only when it changes."""
    key, row = key_of("prompts", agent, release), _PROMPTS.encode(known)
    if row != transaction.rows.get(Table.META, key):
        transaction.rows.put(Table.META, key, row)


def upgrade_of(transaction: LedgerTransaction, agent: str) -> Upgrade | None:
    stored = transaction.rows.get(Table.META, key_of("upgrade", agent))
    return _UPGRADE.decode(stored) if stored else None


def save_upgrade(transaction: LedgerTransaction, agent: str, upgrade: Upgrade) -> None:
    transaction.rows.put(Table.META, key_of("upgrade", agent), _UPGRADE.encode(upgrade))


def former_names(store: Store, agent: str) -> dict[str, list[str]]:
    """By release, what format 1 called it, where that differs."""
    [stored] = store.get(Table.META, [key_of("upgrade", agent)])
    upgrade = _UPGRADE.decode(stored) if stored else None
    return {upgrade.renamed: [upgrade.release]} if upgrade and upgrade.renamed else {}
