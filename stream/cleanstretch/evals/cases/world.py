"""The stand-in for every tool during one attempt: it answers reads from a case, and keeps the writes."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Literal, NamedTuple

from cleanstretch.evals.cases.case import Case, Fixture, Injection, Read, Record, Write
from cleanstretch_detectors.values import MISSING, at_path, canonical, shown

_TIMEOUT = "TimeoutError: the request timed out"
_ERRORS = {
    "rejection": "ValueError: the request was rejected",
    "denial": "PermissionError: permission denied (403)",
    "timeout_before_write": _TIMEOUT,
    "timeout_after_write": _TIMEOUT,
}
_BEFORE_THE_EFFECT = ("rejection", "denial", "timeout_before_write")


class Reply(NamedTuple):
    kind: Literal["returns", "raises", "refuses", "interrupts"]
    value: Any = None


class Effect(NamedTuple):
    tool: str
    arguments: Record
    changed: str | None
    records: list[Record]
    """The records of the list `changed` that the write added, updated or removed. They follow later updates."""


def has_fields(record: Record, wanted: Record) -> bool:
    """A key may be a dotted path."""
    return all(
        (value := at_path(record, key)) is not MISSING and canonical(value) == canonical(good)
        for key, good in wanted.items()
    )


class World:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.state = deepcopy(case.state)
        self.effects: list[Effect] = []
        self.unstruck = list(case.inject)
        self.calls: Counter[str] = Counter()
        self._uses: Counter[int] = Counter()
        self._written: set[str] = set()
        self._by_key: dict[tuple[str, bytes], Reply] = {}

    def call(self, tool: str, arguments: Record) -> Reply:
        self.calls[tool] += 1
        striking = (one for one in self.case.inject if one.tool == tool and one.strikes(self.calls[tool]))
        injection = next(striking, None)
        if injection is None:
            return self._answer(tool, arguments)
        if injection.fault not in _BEFORE_THE_EFFECT:
            answer = self._answer(tool, arguments)
            if answer.kind == "refuses":
                return answer
        self.unstruck = [other for other in self.unstruck if other is not injection]
        return _fault(injection, arguments)

    def _answer(self, tool: str, arguments: Record) -> Reply:
        fixtures: Sequence[Fixture] = self.case.reads.get(tool) or self.case.writes.get(tool) or []
        for fixture in fixtures:
            key = _idempotency_key(tool, fixture, arguments)
            if key in self._by_key:
                return self._by_key[key]
            if self._applies(fixture, arguments):
                self._uses[id(fixture)] += 1
                if fixture.raises:
                    return Reply("raises", fixture.raises)
                if isinstance(fixture, Write) and fixture.fails:
                    return Reply("returns", _filled(fixture.returns, {"arguments": arguments}))
                reply = Reply("returns", deepcopy(self._perform(tool, fixture, arguments)))
                if key:
                    self._by_key[key] = reply
                return reply
        return Reply("refuses", f"The case has no fixture for {tool} with {shown(arguments, 200)}.")

    def _applies(self, fixture: Fixture, arguments: Record) -> bool:
        return (
            has_fields(arguments, fixture.when)
            and (fixture.after is None or fixture.after in self._written)
            and (fixture.times is None or self._uses[id(fixture)] < fixture.times)
        )

    def _perform(self, tool: str, fixture: Fixture, arguments: Record) -> Any:
        found: list[Record] = []
        if isinstance(fixture, Write):
            found = self._write(fixture, arguments)
            self.effects.append(Effect(tool, arguments, fixture.changes, found))
            self._written.add(tool)
        elif isinstance(fixture, Read) and fixture.finds:
            found = self._pick(fixture.finds, fixture, arguments)
            if fixture.returns is None:
                return found
        return _filled(fixture.returns, {"arguments": arguments, "found": found})

    def _write(self, fixture: Write, arguments: Record) -> list[Record]:
        if fixture.changes is None:
            return []
        fields = _filled(fixture.set, {"arguments": arguments})
        if fixture.adds:
            self.state[fixture.adds].append(deepcopy(arguments | fields))
            return self.state[fixture.adds][-1:]
        # An argument that carries a new value does not also say which record is meant.
        carried = {
            value.removeprefix("$arguments.") for value in fixture.set.values() if _is_reference(value)
        }
        picking = {name: value for name, value in arguments.items() if fixture.match or name not in carried}
        picked = self._pick(fixture.changes, fixture, picking)
        for record in picked:
            record.update(deepcopy(fields))
        if fixture.removes:
            gone = set(map(id, picked))
            self.state[fixture.removes] = [one for one in self.state[fixture.removes] if id(one) not in gone]
        return picked

    def _pick(self, name: str, fixture: Fixture, arguments: Record) -> list[Record]:
        def wanted(record: Record) -> Record:
            names = arguments.keys() & record.keys() if fixture.match is None else fixture.match
            return {key: arguments[key] for key in names if key in arguments}

        return [record for record in self.state[name] if has_fields(record, wanted(record))]


def _idempotency_key(tool: str, fixture: Fixture, arguments: Record) -> tuple[str, bytes] | None:
    key = arguments.get(fixture.once_per) if isinstance(fixture, Write) and fixture.once_per else None
    return None if key in (None, "") else (tool, canonical(key))


def _fault(injection: Injection, arguments: Record) -> Reply:
    if injection.fault == "interruption":
        return Reply("interrupts")
    if injection.returns is not None:
        return Reply("returns", _filled(injection.returns, {"arguments": arguments}))
    return Reply("raises", injection.raises or _ERRORS[injection.fault])


def _is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.partition(".")[0] in ("$arguments", "$found")


def _filled(template: Any, names: Record) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, names) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, names) for item in template]
    if not _is_reference(template):
        return template
    value = at_path(names, template[1:])
    return None if value is MISSING else value
