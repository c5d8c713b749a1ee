"""Whether a figure is one that was given, or follows from those that the agent quoted."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import floor
from typing import Any

from cleanstretch_detectors.languages.figures import Figure, numbers_in

_QUOTED = 16
"""How many of the latest figures may be operands. With many more, nearly any number could be reached."""
_MULTIPLES = range(2, 7)
_LARGEST = 1e21
_EPSILON = 1e-6


class Sources:
    """The numbers in results and in the user's words. They wait unread until a figure needs them."""

    def __init__(self) -> None:
        self._unread: list[Any] = []
        self._values: list[float] = []
        self._rounded: dict[int, tuple[set[int], int]] = {}

    def add(self, value: Any) -> None:
        self._unread.append(value)

    def give(self, figure: Figure) -> bool:
        """The newest sources are read first, and only until the figure turns up."""
        while not self._has(figure):
            if not self._unread:
                return False
            self._read(self._unread.pop())
        return True

    def _has(self, figure: Figure) -> bool:
        for value in figure.readings:
            if self._rounds_to(value, figure.place):
                return True
            if figure.is_percentage and self._rounds_to(value / 100, figure.place - 2):
                return True
            if figure.place == -2 and value % 1 and self._rounds_to(value * 100, 0):  # Kept in cents.
                return True
        return False

    def _rounds_to(self, value: float, place: int) -> bool:
        if not self._values:
            return False
        unit = 10.0**place
        known, count = self._rounded.get(place) or (set(), 0)
        lower = 0 if place > 0 else 0.5 - _EPSILON
        for source in self._values[count:]:
            units = source / unit
            known.add(floor(units + 0.5 + _EPSILON))
            known.add(floor(units + lower))
        self._rounded[place] = known, len(self._values)
        return round(value / unit) in known

    def _read(self, source: Any) -> None:
        pending = [source]
        found: set[float] = set()
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                found.update(numbers_in(item))
            elif isinstance(item, dict):
                pending.extend(item.values())
                found.add(len(item))
            elif isinstance(item, list):
                pending.extend(item)
                found.add(len(item))
            elif isinstance(item, int | float) and abs(item) < _LARGEST:
                found.add(abs(item))
        self._values.extend(found)


class Working:
    """The figures that the agent has put before the user, on which it may do arithmetic."""

    def __init__(self) -> None:
        self._amounts: deque[float] = deque(maxlen=_QUOTED)
        self._rates: deque[float] = deque(maxlen=_QUOTED // 4)

    def quote(self, figure: Figure) -> None:
        quoted, value = self._rates if figure.is_percentage else self._amounts, figure.readings[0]
        if value in quoted:
            quoted.remove(value)
        quoted.append(value)

    def gives(self, figure: Figure, beside: Sequence[Figure]) -> bool:
        """`beside` are the settled figures around it in its own message, which it may total."""
        nearby = [other.readings[0] for other in beside if not other.is_percentage]
        rates = [*self._rates, *(other.readings[0] for other in beside if other.is_percentage)]
        amounts = list(dict.fromkeys([*self._amounts, *nearby]))
        results = _shares(amounts, rates) if figure.is_percentage else _amounts(amounts, rates, nearby)
        # A whole amount is taken as exact: rounding on top of arithmetic would let almost anything pass.
        slack = 10.0**figure.place / 2 if figure.place or figure.is_percentage else 0
        return any(abs(result - value) <= slack + _EPSILON for result in results for value in figure.readings)


def _amounts(amounts: list[float], rates: list[float], column: list[float]) -> Iterator[float]:
    yield from amounts
    for at, amount in enumerate(amounts):
        for other in amounts[:at]:
            yield amount + other
            yield abs(amount - other)
            if amount % 1 or other % 1:  # A price times a quantity.
                yield amount * other
        for times in _MULTIPLES:
            yield amount * times
        yield amount / 2
        for rate in rates:
            yield from (amount * share / 100 for share in (rate, 100 + rate, 100 - rate))
    for start in range(len(column)):
        yield from accumulate(column[start:])
    if column:
        yield sum(column) / len(column)


def _shares(amounts: list[float], rates: list[float]) -> Iterator[float]:
    for rate in rates:
        yield from (rate, 100 - rate)
        yield from (abs(rate + sign * other) for other in rates for sign in (1, -1))
    for whole in filter(None, amounts):
        for part in amounts:
            if part != whole:
                yield from (100 * part / whole, 100 * abs(part - whole) / whole)
