"""Each conversation's turns, for runs whose model input does not show them.

One row holds the latest turns, and every writer reads it, so two writers conflict and neither misses the other.
Older turns are in pages of their own, which a second row lists.
"""

import threading
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count, islice
from weakref import WeakKeyDictionary
from zlib import crc32

from msgspec import Struct

from cleanstretch.grading.runs.turns import (
    Conversation,
    ConversationCache,
    EarlierTurns,
    Shelf,
    Turn,
    TurnQuery,
    UnsavedTurns,
    choose,
    edition_of,
    keys_of_turn,
    mark_of,
    recall_from,
)
from cleanstretch.ledger.storage.store import Store, Table, key_of
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.model import limits
from cleanstretch.model.codec import RECEIPT, Codec
from cleanstretch.model.receipt import Receipt

_PAGE_TURNS = 32
_HEAD = -1


class Page(Struct, array_like=True, frozen=True, gc=False):
    first: Turn
    number: int
    turns: int
    checksum: int


_TURNS = Codec(list[Turn])
_PAGES = Codec(list[Page])


@lru_cache(maxsize=16)
def _pages_in(row: bytes | None) -> tuple[Page, ...]:
    return tuple(_PAGES.decode(row)) if row else ()


class _Copy(Conversation):
    """A conversation cached in memory. Each use first brings it into line with the rows that the caller sees."""

    def __init__(self) -> None:
        super().__init__()
        self.pages: dict[int, tuple[int, list[Turn]]] = {}
        """By number, with their checksums."""

    def replace_pages(self, new: dict[int, bytes | None]) -> None:
        old = {turn for number in new for turn in self.pages.pop(number, (0, []))[1]}
        read = {number: (crc32(row), _TURNS.decode(row)) for number, row in new.items() if row}
        self.pages |= read
        kept = {turn for _, turns in read.values() for turn in turns}
        for turn in old - kept:
            self.remove(turn)
        for turn in kept - old:
            self.add(turn)


_copies: WeakKeyDictionary[Store, tuple[threading.Lock, ConversationCache]] = WeakKeyDictionary()


class Conversations:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def prefetch(self, queries: Iterable[TurnQuery]) -> None:
        self._transaction.prefetch(Table.CONVERSATIONS, {query.conversation_key for query in queries})

    def recall(self, query: TurnQuery, unsaved: UnsavedTurns | None = None) -> EarlierTurns:
        others = unsaved.shelves(query.conversation_key) if unsaved else []
        with self._shelves(query, unsaved or ()) as shelves:
            return recall_from(query, shelves + others)

    def still_true(self, recalled: dict[TurnQuery, tuple[int, ...]]) -> bool:
        for query, mark in recalled.items():
            with self._shelves(query) as shelves:
                if mark_of(choose(query, shelves)[0]) != mark:
                    return False
        return True

    def add(
        self, receipt: Receipt, receipt_key: str, *, recalls: bool, regrade_later_turns: bool = True
    ) -> None:
        turn = Turn(receipt.start_ns, receipt_key, receipt.trace_id, edition_of(receipt), recalls)
        for key in keys_of_turn(receipt):
            self._replace(key, turn, [turn], regrade_later_turns)

    def remove(self, receipt: Receipt, receipt_key: str, *, regrade_later_turns: bool = True) -> None:
        turn = Turn(receipt.start_ns, receipt_key, receipt.trace_id, 0)
        for key in keys_of_turn(receipt):
            self._replace(key, turn, [], regrade_later_turns)

    def has(self, receipt: Receipt, receipt_key: str) -> bool:
        place = Turn(receipt.start_ns, receipt_key, receipt.trace_id, 0)
        pages = (self._page_for(key, place)[1] for key in keys_of_turn(receipt))
        return any(turn.receipt_key == receipt_key for turns in pages for turn in turns)

    @contextmanager
    def _shelves(self, query: TurnQuery, hidden: Container[str] = ()) -> Iterator[list[Shelf]]:
        key = query.conversation_key
        head = self._row(key, _HEAD)
        if head is None:
            yield []
            return
        lock, cache = _copies.get(self._transaction.store) or _copies.setdefault(
            self._transaction.store, (threading.Lock(), ConversationCache())
        )
        pages = self._pages(key)
        with lock:
            copy = cache.get(key)
            copy = copy if isinstance(copy, _Copy) else _Copy()
            self._update(copy, key, head, pages, query.before)
            yield [Shelf(copy, self._receipts, hidden)]
            if len(copy.turns) > 1:
                cache.keep(key, copy)

    def _update(self, copy: _Copy, key: str, head: bytes, pages: tuple[Page, ...], before: int) -> None:
        wanted, turns = {}, -2 * _PAGE_TURNS
        for page in reversed(pages):
            if page.first.start < before:
                wanted[page.number] = page.checksum
                if (turns := turns + page.turns) >= limits.REMEMBERED_TURNS:
                    break
        if len(copy.turns) <= 2 * limits.REMEMBERED_TURNS:  # There is room for the others that it has.
            wanted |= {page.number: page.checksum for page in pages if page.number in copy.pages}
        wanted[_HEAD] = crc32(head)
        changes: dict[int, bytes | None] = dict.fromkeys(copy.pages.keys() - wanted.keys())
        for number, checksum in wanted.items():
            if number not in copy.pages or copy.pages[number][0] != checksum:
                changes[number] = self._row(key, number)
        if changes:
            copy.replace_pages(changes)

    def _receipts(self, turns: list[Turn]) -> list[Receipt | None]:
        unwritten = self._transaction.changes.writes.get(Table.RECEIPTS, {})
        keys = [turn.receipt_key for turn in turns if turn.receipt_key not in unwritten]
        stored = (
            dict(zip(keys, self._transaction.store.get(Table.RECEIPTS, keys), strict=True)) if keys else {}
        )
        rows = (unwritten.get(turn.receipt_key) or stored.get(turn.receipt_key) for turn in turns)
        return [RECEIPT.decode(row) if row else None for row in rows]

    def _replace(self, key: str, place: Turn, new: list[Turn], regrade: bool) -> None:
        number, turns = self._page_for(key, place)
        is_latest = number == _HEAD and (not turns or turns[-1].start <= place.start)
        self._write(
            key, number, sorted([turn for turn in turns if turn.receipt_key != place.receipt_key] + new)
        )
        if regrade and not is_latest:
            for turn in islice(self._after(key, place.start), limits.REMEMBERED_TURNS):
                if turn.recalls and turn.trace_id != place.trace_id:
                    self._transaction.put(Table.STALE, turn.trace_id, b"")

    def _page_for(self, key: str, turn: Turn) -> tuple[int, list[Turn]]:
        head = self._turns(key, _HEAD)
        if not head or _position(head[0]) <= _position(turn) or not (pages := self._pages(key)):
            return _HEAD, head
        page = pages[max(bisect_right(pages, _position(turn), key=lambda page: _position(page.first)) - 1, 0)]
        return page.number, self._turns(key, page.number)

    def _write(self, key: str, number: int, turns: list[Turn]) -> None:
        """Splits a page that is full. The first row is empty only when all are."""
        if number == _HEAD and 0 < len(turns) <= 2 * _PAGE_TURNS:
            self._put(key, _HEAD, turns)
            return
        pages = [page for page in self._pages(key) if page.number != number]
        self._put(key, number, [])
        if number == _HEAD and not turns and pages:
            turns = self._turns(key, (last := pages.pop()).number)
            self._put(key, last.number, [])
        unused = count(max((page.number for page in pages), default=0) + 1)
        while turns:
            size = _PAGE_TURNS if len(turns) > 2 * _PAGE_TURNS else len(turns)
            part, turns = turns[:size], turns[size:]
            if number == _HEAD and not turns:
                self._put(key, _HEAD, part)
            else:
                pages.append(Page(part[0], (new := next(unused)), len(part), self._put(key, new, part)))
        if pages or self._pages(key):
            pages.sort(key=lambda page: page.first)
            self._transaction.put(
                Table.CONVERSATIONS, key_of(key, "pages"), _PAGES.encode(pages) if pages else None
            )

    def _after(self, key: str, start: int) -> Iterator[Turn]:
        pages = self._pages(key)
        first = max(bisect_right(pages, start, key=lambda page: page.first.start) - 1, 0)
        for number in (*(page.number for page in pages[first:]), _HEAD):
            yield from (turn for turn in self._turns(key, number) if turn.start > start)

    def _pages(self, key: str) -> tuple[Page, ...]:
        return _pages_in(self._transaction.get(Table.CONVERSATIONS, key_of(key, "pages")))

    def _row(self, key: str, number: int) -> bytes | None:
        return self._transaction.get(Table.CONVERSATIONS, _row_key(key, number))

    def _turns(self, key: str, number: int) -> list[Turn]:
        row = self._row(key, number)
        return _TURNS.decode(row) if row else []

    def _put(self, key: str, number: int, turns: list[Turn]) -> int:
        row = _TURNS.encode(turns)
        self._transaction.put(Table.CONVERSATIONS, _row_key(key, number), row if turns else None)
        return crc32(row)


def _row_key(key: str, number: int) -> str:
    return key if number == _HEAD else key_of(key, str(number))


def _position(turn: Turn) -> tuple[int, str]:
    return turn.start, turn.receipt_key
