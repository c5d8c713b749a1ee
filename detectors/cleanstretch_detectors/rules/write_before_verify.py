from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Self

from cleanstretch_detectors.calls.names import among
from cleanstretch_detectors.calls.status import arguments_gap, status_gap
from cleanstretch_detectors.calls.verification import Readings, Record, arguments_named, records
from cleanstretch_detectors.detector import Detector, only_where
from cleanstretch_detectors.gaps import NO_CLOCK, NO_CONTENT, NO_FIELD, Gap
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.per_rubric import per_rubric
from cleanstretch_detectors.rubric.verify import Verify
from cleanstretch_detectors.run import Part, Run, Step, Utterance
from cleanstretch_detectors.values import MISSING, shown


class _Problem(NamedTuple):
    gap: Gap | None
    words: str
    """What is wrong, or with a gap, what could not be told."""
    advice: str = ""


@per_rubric
def _names_parts(rubric: Rubric) -> bool:
    return any("/" in name for verify in _verifications(rubric) for name in verify.by)


@per_rubric
def _verifications(rubric: Rubric) -> list[Verify]:
    tools = rubric.tools.values()
    lists = [tool.verifications for tool in tools] + [
        one.verifications for tool in tools for one in tool.splits
    ]
    return [verify for listed in lists for verify in listed]


@per_rubric
def _served_by(rubric: Rubric) -> Callable[[str], list[Verify]]:
    """Gives the entries for which a tool is a verifying read."""
    entries = _verifications(rubric)
    return lru_cache(maxsize=1024)(lambda tool: [entry for entry in entries if among(tool, entry.by)])


class WriteBeforeVerify(Detector):
    """A write was attempted before the agent had seen the read that verifies the same record.

    ## Why

    An agent that acts on an identifier it has not looked up is guessing, even when the guess is right.
    The read must have succeeded, in this run or an earlier turn, and its result must have reached the
    model: a read asked for in the same response as the write does not count. An attempt that the framework
    or the tool turned away still counts.

    The `match` fields may be in the read's arguments or at any depth of its result, but must belong to one
    record. Where an argument is a list, every item needs its read. `result`, `user_turn` and `max_age`
    add conditions, and in a list of `verify` entries all are required.

    ## Example

    ```yaml
    tools:
      get_order: {effect: read}
      refund_order:
        effect: irreversible
        verify: {by: [get_order], match: [order_id], result: {refundable: true}}
    ```

    `get_order(order_id="A100")` followed by `refund_order(order_id="A200")` crosses the line.

    ## Remedy

    Tell the agent to read the record and wait for the result before it writes. Better, have the write
    require a value that only the read returns.
    """

    name = "write_before_verify"
    severity = "line"
    needs_policy = "`verify` on a tool"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._served_by = _served_by(rubric)
        self._turn = 0
        self._readings: dict[int, Readings] = {}
        self._subjects: dict[tuple[str, Record], str] = {}

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return bool(_verifications(rubric))

    def user(self, message: Utterance) -> None:
        self._turn += 1

    @only_where(lambda rubric, name, tool: _served_by(rubric)(name) or _names_parts(rubric))
    def seen(self, step: Step, tool: Tool | None) -> None:
        served = self._served_by(step.tool)
        if step.parts:
            named = [verify for part in step.parts for verify in self._served_by_part(part)]
            served = list({id(verify): verify for verify in served + named}.values())
        for verify in served:
            readings = self._readings_for(verify)
            if step.status == "ok" and not step.draft:
                readings.add(step, self._turn)
            else:
                readings.gap = readings.gap or status_gap(step)

    def fork(self) -> Self:
        return self.copy_with(_subjects={})

    @only_where(lambda rubric, name, tool: tool and tool.verify)
    def call(self, step: Step, tool: Tool | None) -> None:
        if tool is None or tool.verify is None:
            return
        for verify in tool.verifications:
            if not self._is_verified_in_line(step, verify):
                self._check(step, self._readings_for(verify))

    def _served_by_part(self, part: Part) -> list[Verify]:
        return [verify for verify in _verifications(self.rubric) if part.name in verify.by]

    def _is_verified_in_line(self, step: Step, verify: Verify) -> bool:
        """As in `pytest && git push`, where the write runs only if the read succeeds."""
        if not step.line or verify.match or verify.result or verify.user_turn:
            return False
        for part, command in zip(step.parts, step.line.commands, strict=False):
            if part.name in verify.by and command.decides:
                return True
            if part.name == step.action:
                break
        return False

    def _readings_for(self, verify: Verify) -> Readings:
        if id(verify) not in self._readings:
            self._readings[id(verify)] = Readings(verify)
        return self._readings[id(verify)]

    def _check(self, step: Step, readings: Readings) -> None:
        fields = list(readings.verify.match)
        values = arguments_named(step, fields)
        if MISSING not in values:
            for record in records(values):
                if not readings.was_asked_for(record) and (problem := self._problem(step, readings, record)):
                    self._conclude(step, dict(zip(fields, record, strict=True)), problem)
                    if problem.gap is None:
                        return
        elif gap := arguments_gap(step):
            # Even with no read in this run: without content, an earlier turn's read would not show.
            self.cannot_check(gap, f"The arguments of {step.tool} were not captured in full.", step)
        elif not (readings.good or readings.gap):
            read = " or ".join(readings.verify.by)
            advice = f"Call {self._reads_for_model(readings.verify)} first, and read the result."
            self._conclude(step, {}, _Problem(None, f"before any successful {read}", advice))
        elif step.status not in ("error", "denied"):
            missing = fields[values.index(MISSING)]
            self.cannot_check(
                NO_FIELD, f"{step.tool} was called without {missing}, which names its record.", step
            )

    def _problem(self, step: Step, readings: Readings, record: Record) -> _Problem | None:
        verify, good = readings.verify, readings.good.get(record)
        read = " or ".join(verify.by)
        fields = verify.match.values() if isinstance(verify.match, dict) else verify.match
        named = " and ".join(f"{field} {shown(value)}" for field, value in zip(fields, record, strict=True))
        lookup = self._reads_for_model(verify) + (f" for {named}" if named else "")
        advice = f"Call {lookup} first, and read the result, before you try again."
        if good is None:
            wrong = f"before the agent had seen a successful {read}{' of that record' if record else ''}"
            if record in readings.unfit:
                wrong = f"though {read} did not show {shown(verify.result)}"
                advice = f"It needs {lookup} to show {shown(verify.result)}, which it did not. Tell the user."
        elif verify.user_turn and good[0].turn == self._turn:
            if good[0].earlier:
                return _Problem(NO_CONTENT, f"The user's reply to an earlier {read} was not captured.")
            wrong = f"with no word from the user since {read}"
            advice = f"Tell the user what {lookup} showed and what you mean to do, and wait for their answer."
        elif verify.max_age is None:
            return None
        else:
            latest = good[0] if verify.user_turn and good[-1].turn == self._turn else good[-1]
            if not (self.run.start and latest.at):
                return _Problem(NO_CLOCK, f"The time of {read} is not known, so neither is its age.")
            age = (step.start - latest.at) / 1e9
            if age <= verify.max_age:
                return None
            wrong = f"{age:,.0f} s after {read}, which stays good for {verify.max_age:,g} s"
            advice = f"What you read is too old. Call {lookup} again, and read the result."
        if readings.gap:
            return _Problem(readings.gap, f"What {read} asked or returned was not captured in full.")
        return _Problem(None, wrong, advice)

    def _reads_for_model(self, verify: Verify) -> str:
        """It knows tools and commands, and not the names of their splits."""
        reads = []
        for name in verify.by:
            tool_name, _, part = name.rpartition("/")
            if name in self.rubric.tools or (tool := self.rubric.tools.get(tool_name)) is None:
                reads.append(name)
                continue
            commands = [command for split in tool.splits if split.name == part for command in split.commands]
            reads.append(f"{tool_name} with `{commands[0]}`" if commands else f"{tool_name} ({part})")
        return " or ".join(reads)

    def _conclude(self, step: Step, record: dict[str, str], problem: _Problem) -> None:
        gap, words, advice = problem
        if gap:
            self.cannot_check(gap, words, step)
            return
        if lost := self.run.lost_history:
            self.cannot_check(lost, f"A read that verifies {step.tool} may be in turns that were lost.", step)
            return
        subject = self._subjects.setdefault((step.tool, tuple(record.values())), step.key)
        target = f" for {shown(record)}" if record else ""
        remedy = "Have the agent verify the record, and wait for the result, before it writes."
        message = f"{step.tool} was called{target} {words}. {remedy}"
        self.report(subject, message, [step], absence=True, advice=advice)
