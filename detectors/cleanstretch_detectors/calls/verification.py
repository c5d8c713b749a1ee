"""What the reads of a run have shown, for one `verify` entry."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cleanstretch_detectors.calls.status import arguments_gap, is_one_of, result_gap
from cleanstretch_detectors.gaps import Gap
from cleanstretch_detectors.rubric.verify import Verify
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import MISSING, as_text, at_path, objects_in

Record = tuple[str, ...]
"""The values of the matched fields."""


class Reading(NamedTuple):
    turn: int
    """How often the user had spoken."""
    at: int
    earlier: bool


class Readings:
    def __init__(self, verify: Verify) -> None:
        self.verify = verify
        self.gap: Gap | None = None
        """Set once a read may have shown a record that the trace does not."""
        self._fields = list(verify.match.values() if isinstance(verify.match, dict) else verify.match)
        self._is_unconditional = not (verify.result or verify.user_turn or verify.max_age)
        self._asked: set[Record] = set()
        # Results are searched only when a write needs more than the reads' arguments, and then only once.
        self._unread: list[tuple[Step, int]] = []
        self._good: dict[Record, list[Reading]] = {}
        self._unfit: set[Record] = set()

    @property
    def good(self) -> dict[Record, list[Reading]]:
        """The last reading in each of the last two turns that had one."""
        self._catch_up()
        return self._good

    @property
    def unfit(self) -> set[Record]:
        """The records that were read, but whose result did not meet the condition."""
        self._catch_up()
        return self._unfit

    def was_asked_for(self, record: Record) -> bool:
        """Whether a read's arguments named it, where the policy asks for no more than that."""
        return record in self._asked

    def add(self, step: Step, turn: int) -> None:
        """Takes a read that succeeded."""
        if self._fields:
            self.gap = self.gap or arguments_gap(step)
        if self._fields or self.verify.result:
            self.gap = self.gap or result_gap(step)
        if self._is_unconditional and MISSING not in (asked := arguments_named(step, self._fields)):
            self._asked.update(records(asked))
        self._unread.append((step, turn))

    def _catch_up(self) -> None:
        for step, turn in self._unread:
            self._read(step, turn)
        self._unread.clear()

    def _read(self, step: Step, turn: int) -> None:
        shown: dict[Record, bool] = {}
        for values, fit in self._shown_by(step):
            for record in records(values):
                shown[record] = fit or shown.get(record, False)
        reading = Reading(turn, step.end, step.earlier)
        for record, fit in shown.items():
            if fit:
                before = [other for other in self._good.get(record, ()) if other.turn < turn]
                self._good[record] = [*before[-1:], reading]
            else:
                self._good.pop(record, None)
                self._unfit.add(record)

    def _shown_by(self, step: Step) -> Iterator[tuple[list[Any], bool]]:
        """Each record in the call, and whether it meets the condition.

        An object takes the fields that it lacks from those around it and from the arguments, never from
        its neighbours, so two records cannot pass for one.
        """
        fields, wanted = self._fields, self.verify.result
        asked = arguments_named(step, fields)
        if MISSING not in asked and not (wanted and step.result_truncated):
            yield asked, not wanted
        if not fields and not wanted:
            return
        pending: list[tuple[Any, list[Any], dict[str, Any]]] = [(step.result, asked, {})]
        if not wanted and fields:
            pending.append((step.arguments, [MISSING] * len(fields), {}))
        while pending:
            body, values, facts = pending.pop()
            if isinstance(body, dict):
                own = [at_path(body, field) for field in fields]
                names_record = any(value is not MISSING for value in own)
                if names_record:
                    if any(map(_differ, own, values)):
                        values, facts = asked, {}
                    values = [old if new is MISSING else new for new, old in zip(own, values, strict=True)]
                said = {field: fact for field in wanted if (fact := at_path(body, field)) is not MISSING}
                facts = facts | said if names_record else said | facts
                if (names_record or said) and MISSING not in values:
                    yield values, all(is_one_of(facts.get(field, MISSING), wanted[field]) for field in wanted)
                body = list(body.values())
            if isinstance(body, list):
                pending += [(item, values, facts) for item in body if isinstance(item, dict | list)]


def arguments_named(step: Step, fields: list[str]) -> list[Any]:
    """These arguments of a call, at any depth; MISSING for each that it lacks."""
    if arguments_gap(step):
        return [MISSING] * len(fields)
    if len(fields) == 1 and isinstance(step.arguments, str | int):
        return [step.arguments]  # the instrumentation dropped the name of a lone argument
    return [_argument(step.arguments, field) for field in fields]


def records(values: list[Any]) -> list[Record]:
    """One record, or one for each item where a single field is a list of identifiers."""
    if len(values) == 1 and isinstance(values[0], str):
        return [(values[0],)]
    lists = [place for place, value in enumerate(values) if isinstance(value, list)]
    if len(lists) != 1:
        return [tuple(map(as_text, values))]
    place = lists[0]
    return [tuple(map(as_text, (*values[:place], item, *values[place + 1 :]))) for item in values[place]]


def _argument(arguments: Any, field: str) -> Any:
    value = at_path(arguments, field)
    if value is not MISSING:
        return value
    nested = [body[field] for body in objects_in(arguments) if field in body]
    return nested[0] if len(nested) == 1 else nested or MISSING


def _differ(one: Any, other: Any) -> bool:
    if one is MISSING or other is MISSING:
        return False
    return not isinstance(other, list) and as_text(one) != as_text(other)
