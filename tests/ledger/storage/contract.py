"""What every `Store` must do. A subclass gives the fixture `open_store`, whose calls all open one database."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

import cleanstretch
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import (
    END,
    Changes,
    ConflictError,
    Table,
    Tally,
    key_of,
    time_key,
    under,
)
from cleanstretch.ledger.storage.transaction import scan_all, transact
from tests.support.pipeline import DATA, Pipeline

META, EVENTS, COUNTERS = Table.META, Table.EVENTS, Tally.COUNTERS
AWKWARD_KEYS = [
    "",
    " ",
    "(",
    "[a",
    "+",
    "-",
    "0",
    "00",
    "1e3",
    "A",
    "a",
    "a\x00b",
    "a\x1fb",
    "é",
    "\uffff",
    "😀",
]
LONG_KEYS = [
    "k" * length + end
    for length in (1023, 1024, 1025)
    for end in ("", "\x00", "a", "b", "é", random.Random(1).randbytes(5000).hex())
]
"""Around the length at which PostgreSQL's store stops indexing, and past what any index takes."""


def write(store, rows, table=META):
    store.commit(Changes(writes={table: rows}))


def add(store, amounts):
    store.commit(Changes(additions={COUNTERS: amounts}))


class StoreContract:
    @pytest.fixture
    def store(self, open_store):
        return open_store()

    def test_a_row_is_read_as_written_and_an_empty_one_is_not_an_absent_one(self, store):
        write(store, {"bytes": bytes(range(256)), "empty": b"", "large": b"x" * 3_000_000})
        assert store.get(META, ["empty", "absent", "bytes", "empty"]) == [b"", None, bytes(range(256)), b""]
        assert store.get(META, ["large"]) == [b"x" * 3_000_000]
        assert store.get(META, []) == []

    @pytest.mark.parametrize("after", [None, b"", b"new"])
    @pytest.mark.parametrize("before", [None, b"", b"old"])
    def test_any_value_replaces_any_other(self, store, before, after):
        write(store, {"key": before})
        write(store, {"key": after})
        assert store.get(META, ["key"]) == [after]
        assert store.scan(META, limit=5) == ([] if after is None else [("key", after)])

    def test_every_table_and_tally_is_its_own(self, store):
        writes = {table: {time_key(1): table.encode()} for table in Table}
        store.commit(Changes(writes, {tally: {"key": number} for number, tally in enumerate(Tally, 1)}))
        assert [store.scan(table, limit=5) for table in Table] == [
            list(rows.items()) for rows in writes.values()
        ]
        assert [store.totals(tally) for tally in Tally] == [{"key": n} for n, _ in enumerate(Tally, 1)]

    def test_keys_are_ordered_by_their_utf8_bytes(self, store):
        write(store, dict.fromkeys(reversed(AWKWARD_KEYS), b"v"))
        add(store, dict.fromkeys(reversed(AWKWARD_KEYS), 1))
        ordered = sorted(AWKWARD_KEYS, key=str.encode)
        assert [key for key, _ in store.scan(META, limit=99)] == ordered
        assert [key for key, _ in store.scan(META, limit=99, reverse=True)] == ordered[::-1]
        assert list(store.totals(COUNTERS)) == ordered

    @pytest.mark.parametrize(
        ("start", "stop", "limit", "reverse", "expected"),
        [
            ("b", "d", 9, False, "bc"),
            ("b", "d", 9, True, "cb"),
            ("", END, 2, False, "ab"),
            ("", END, 2, True, "dc"),
            ("", END, 0, False, ""),
            ("b", "b", 9, False, ""),
            ("c", "b", 9, True, ""),
            ("", "", 9, False, ""),
        ],
    )
    def test_a_range_holds_its_start_and_not_its_stop(self, store, start, stop, limit, reverse, expected):
        write(store, {key: key.encode() for key in "abcd"})
        rows = store.scan(META, start, stop, limit=limit, reverse=reverse)
        assert rows == [(key, key.encode()) for key in expected]

    def test_a_part_does_not_run_into_a_longer_one(self, store):
        keys = [key_of("1", "😀"), key_of("10", "a"), key_of("1", "a")]
        write(store, dict.fromkeys(keys, b""))
        add(store, dict.fromkeys(keys, 2))
        assert [key for key, _ in store.scan(META, *under("1"), limit=9)] == [keys[2], keys[0]]
        assert store.totals(COUNTERS, *under("10")) == {keys[1]: 2}

    def test_totals_add_as_doubles_and_leave_out_zero(self, store):
        add(store, {"whole": 2**53 - 2, "part": 0.1, "gone": 3, "below": -1, "none": 0, "tiny": 1e-300})
        add(store, {"whole": 1, "part": 0.2, "gone": -3})
        assert store.totals(COUNTERS) == {"below": -1, "part": 0.1 + 0.2, "tiny": 1e-300, "whole": 2**53 - 1}
        add(store, {"below": 1, "gone": 1})
        assert store.totals(COUNTERS, stop="p") == {"gone": 1}

    @pytest.mark.parametrize("expected", [None, b"", b"one", b"two"])
    @pytest.mark.parametrize("held", [None, b"", b"one"])
    def test_a_commit_is_whole_if_its_expectations_hold_and_else_nothing(self, store, held, expected):
        write(store, {"watched": held, "doomed": b"here"})
        changes = Changes(
            {EVENTS: {"new": b"row"}, META: {"doomed": None}},
            {COUNTERS: {"count": 1}},
            {EVENTS: {"new": None}, META: {"doomed": b"here", "watched": expected}},
        )
        if held == expected:
            store.commit(changes)
        else:
            with pytest.raises(ConflictError):
                store.commit(changes)
        state = store.get(EVENTS, ["new"]), store.get(META, ["doomed"]), store.totals(COUNTERS)
        assert state == (([b"row"], [None], {"count": 1}) if held == expected else ([None], [b"here"], {}))

    def test_a_commit_may_hold_many_rows(self, store):
        rows = {f"{number:05}": b"v" * (number % 3) for number in range(20_001)}
        store.commit(Changes({META: rows}, {COUNTERS: dict.fromkeys(rows, 1)}, {META: dict.fromkeys(rows)}))
        assert store.get(META, list(rows)) == list(rows.values())
        assert dict(store.scan(META, limit=30_000)) == dict(scan_all(store, META)) == rows
        assert store.totals(COUNTERS) == dict.fromkeys(rows, 1)
        with pytest.raises(ConflictError):
            store.commit(Changes({META: dict.fromkeys(rows)}, {}, {META: rows | {"20000": b"other"}}))
        store.commit(Changes({META: dict.fromkeys(rows)}, {}, {META: rows}))
        assert store.scan(META, limit=1) == []

    def test_writers_on_several_connections_lose_no_update(self, open_store):
        def increment(transaction):
            transaction.put(META, "count", b"%d" % (int(transaction.get(META, "count") or 0) + 1))
            transaction.add(COUNTERS, "count")

        stores = [open_store(), open_store()]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda number: transact(stores[number % 2], increment), range(60)))
        assert (stores[0].get(META, ["count"]), stores[1].totals(COUNTERS)) == ([b"60"], {"count": 60})

    def test_what_was_committed_is_there_after_closing(self, open_store):
        store = open_store()
        write(store, {"key": b"kept"})
        store.close()
        assert open_store().get(META, ["key"]) == [b"kept"]

    def test_a_long_key_is_counted_and_ordered_as_any_other(self, store):
        for _ in range(2):
            add(store, dict.fromkeys(LONG_KEYS, 1))
        assert list(store.totals(COUNTERS).items()) == [(key, 2) for key in sorted(LONG_KEYS)]

    @pytest.mark.parametrize("keys", [AWKWARD_KEYS, ["a", "z", *LONG_KEYS]], ids=["awkward", "long"])
    def test_it_behaves_as_a_sorted_dictionary_does(self, store, keys):
        chance, model = random.Random(5), {}
        for _ in range(100):
            rows = {key: chance.choice([None, b"", chance.randbytes(3)]) for key in chance.sample(keys, 4)}
            store.commit(Changes({META: rows}, {}, {META: {key: model.get(key) for key in rows}}))
            model = {key: value for key, value in (model | rows).items() if value is not None}
            start, stop = chance.sample(keys, 2)
            reverse, limit = chance.random() < 0.5, chance.randrange(1, 9)
            within = sorted((row for row in model.items() if start <= row[0] < stop), reverse=reverse)
            assert store.scan(META, start, stop, limit=limit, reverse=reverse) == within[:limit]

    def test_a_search_gives_what_a_scan_would(self, store):
        """Rows share an instant, or lie years apart. The last term also stands astride the first two."""
        chance, model = random.Random(7), {}
        terms = [b"\x00\x00ab", b"cd\xff\\", b"%s'\"", b"near", b"abcd"]
        times = [0, 2**64 - 1, *(18 * 10**17 - 7**power for power in range(21))]
        keys = [f"{time_key(time)}{name}" for time in times for name in ("a", "b-1", "c")]
        for _ in range(60):
            some = {key: sorted(chance.sample(terms, chance.randrange(5))) for key in chance.sample(keys, 6)}
            write(store, {key: b"".join(row) or None for key, row in some.items()}, Table.RUN_TERMS)
            model |= some
            wanted, limit = chance.sample(terms, chance.randint(1, 2)), chance.choice([1, 3, 99])
            start, stop = chance.choice(["", *keys[::9]]), chance.choice([END, END, "-", chance.choice(keys)])
            found = [key for key in model if start <= key < stop and {*wanted} <= {*model[key]}]
            assert store.search(wanted, start, stop, limit=limit) == sorted(found, reverse=True)[:limit]

    def test_a_search_goes_through_many_rows(self, store):
        keys = [time_key(18 * 10**17 + number * 10**8) for number in range(7000)]
        rows = {key: b"both" + (b"even", b"odd ")[number % 2] for number, key in enumerate(keys)}
        write(store, rows | {keys[0]: b"evenodd "}, Table.RUN_TERMS)
        assert store.search([b"even", b"odd "], limit=5) == keys[:1]
        assert store.search([b"both"], limit=7000) == keys[:0:-1]
        write(store, dict.fromkeys(keys), Table.RUN_TERMS)
        assert store.search([b"both"], limit=5) == []

    @pytest.mark.parametrize("limit", [5, 1500])
    def test_a_search_finds_the_newest_of_a_crowd_that_lies_far_back(self, store, limit):
        """Twenty days of rows, of which the first three days' match."""
        crowd = [time_key(18 * 10**17 + number * 10**11) for number in range(2600)]
        later = [time_key(18 * 10**17 + 3 * 10**14 + number * 10**13) for number in range(150)]
        write(store, dict.fromkeys(crowd, b"fail") | dict.fromkeys(later, b"pass"), Table.RUN_TERMS)
        assert store.search([b"fail"], limit=limit) == crowd[::-1][:limit]
        assert store.search([b"fail"], crowd[3], crowd[-3], limit=limit) == crowd[3:-3][::-1][:limit]

    def test_a_ledger_on_it_keeps_the_receipts_of_check_through_restarts(self, store):
        policy = DATA / "policies" / "support.yaml"
        captures = sorted((DATA / "traces" / "pydantic-ai").glob("*.otlp.jsonl.gz"))
        pipeline = Pipeline(LedgerContext(store, b"key", policy))
        for capture in captures:
            pipeline.send_file(capture)
            pipeline.restart()
        pipeline.settle()

        checked = [
            each for path in captures for each in cleanstretch.grade(path, policy, redaction_key=b"key")
        ]
        kept = {each.run_id: replace(each, revision=1, withdrawn=[]) for each in pipeline.receipts()}
        assert kept == {each.run_id: each for each in checked}
        assert sum(pipeline.counts(catalog.RUNS).values()) == len(checked)
        assert len(pipeline.receipts(path="fail")) == sum(each.path == "fail" for each in checked) > 0
