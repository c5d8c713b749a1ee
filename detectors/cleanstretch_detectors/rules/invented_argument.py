import re
from collections.abc import Iterator
from typing import Any, Self

from cleanstretch_detectors.calls.identifiers import identifiers
from cleanstretch_detectors.calls.names import among, words
from cleanstretch_detectors.calls.provenance import USER, Provenance, found_nothing
from cleanstretch_detectors.calls.records import idempotency_field, texts_in
from cleanstretch_detectors.calls.sameness import may_change_things
from cleanstretch_detectors.calls.status import arguments_gap, result_gap
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.gaps import NO_CONTENT, Gap
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.values import MISSING, at_path, is_flat, shown

_SAME_CAUSE = ("write_before_verify", "unknown_recipient", "missing_tenant_filter", "loop")
_NAMES_ITS_OWN = {"create", "register", "insert", "upsert", "put", "save", "store", "write", "new"}
_OWN_LISTS = {"todo", "todos", "checklist"}
_PICTURES = ("image", "input_image", "image_url", "audio", "document")
_DONE = re.compile(r"\W*(?:ok|done)\b|.{0,60}\bsuccess", re.IGNORECASE)
_ADVICE = "Have the agent look it up, or ask the user."


class InventedArgument(Detector):
    """An id or address in a call came from no instruction, user's message or result.

    ## Why

    A model that lacks a value makes up a plausible one. In a write, that acts on the wrong record or reaches
    a stranger, and the tool answers "ok". In a read it finds nothing, and the agent reports that there is
    nothing. A result that only echoes the value is no source.

    A write that was not refused is reported at once. A read that led nowhere, or a refused write, is reported
    when the run ends, unless the tool was called again with a value that was given. An address can fairly be
    guessed from a name, so an empty search for one is only a note, as long as nothing is written afterwards.
    The id of a record that the call itself creates is the agent's to choose, as is a request id.

    It says nothing unless the system prompt, the user's words and every result were captured in full, and
    as text: a value may have been read from a picture. It does not see the tools' schemas.

    ## Example

    The user says "Give task T-4471 to Kim", and the agent calls `assign_task(assignee="kim@example.com")`.

    `sources` holds any argument to the places that it may come from: `user`, which takes in the system prompt,
    or a tool's result. There, missing content makes the run unknown. `any` lets the agent make a value up.

    ```yaml
    tools:
      find_colleague: {effect: read}
      assign_task:
        effect: write
        sources: {assignee: [user, find_colleague], board: [user], batch_id: any}
    ```

    ## Remedy

    Give the agent a tool that looks the value up, and name that tool in the argument's description.
    """

    name = "invented_argument"
    severity = "fault"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._given = Provenance()
        self._tools: set[str] = set()
        self._gap: Gap | None = None
        self._is_instructed = self._heard_user = False
        self._replies: list[str] = []
        """Since the user last spoke."""
        self._dead_ends: dict[tuple[str, str], dict[str, list[Step]]] = {}
        """By tool and field, then by value."""
        self._last_write = -1
        self._subjects: dict[str, str] = {}

    def instructions(self, message: Utterance) -> None:
        self._is_instructed = True
        self._hear(message)

    def user(self, message: Utterance) -> None:
        self._heard_user = True
        self._hear(message)
        # What the agent proposed, the user has now had the chance to correct.
        while self._replies:
            self._given.add_words(self._replies.pop())

    def reply(self, message: Utterance) -> None:
        if message.text:
            self._replies.append(message.text)

    def _hear(self, message: Utterance) -> None:
        if message.text is None:
            self._gap = self._gap or NO_CONTENT
        else:
            self._given.add_words(message.text)

    def seen(self, step: Step, tool: Tool | None) -> None:
        if step.result_truncated or not (step.has_result or step.failed):
            self._gap = self._gap or result_gap(step)
        elif not self._gap and _holds_picture(step.result):
            self._gap = NO_CONTENT
        self._given.add_call(step)
        self._tools.add(step.tool)

    def fork(self) -> Self:
        return self.copy_with(_given=Provenance(self._given), _dead_ends={}, _subjects={}, _replies=[])

    def call(self, step: Step, tool: Tool | None) -> None:
        has_heard = self._is_instructed and self._heard_user
        gap = self._gap or self.run.lost_history or (None if has_heard else NO_CONTENT)
        is_write = step.writes or (
            tool is None and may_change_things(step, tool) and _acknowledges(step.result)
        )
        if gap and not (tool and tool.sources) and not self._dead_ends:
            return
        refused = step.status in ("error", "denied")
        if is_write and not refused:
            self._last_write = step.index
        led_nowhere = refused or (not is_write and found_nothing(step))
        if not (is_write or led_nowhere or self._dead_ends or (tool and tool.sources)):
            return
        if missing := arguments_gap(step):
            if tool and tool.sources:
                self.cannot_check(missing, f"The arguments of {step.tool} were not captured in full.", step)
            return
        for field, value, origins in self._values(step, tool):
            if self._given.gives(value, origins):
                if not refused:
                    self._dead_ends.pop((step.tool, field), None)
            elif gap:
                if origins is not None:
                    reason = f"The {field} of {step.tool} may have come from text that was not captured."
                    self.cannot_check(gap, reason, step)
            elif led_nowhere:
                self._dead_ends.setdefault((step.tool, field), {}).setdefault(value, []).append(step)
            elif is_write or origins is not None:
                self._report(field, value, [step], origins is not None)
            elif step.status == "ok":  # The guess was right.
                self._dead_ends.pop((step.tool, field), None)

    def finish(self) -> None:
        for (_, field), values in self._dead_ends.items():
            for value, steps in values.items():
                if value.lower() not in self._subjects and not self._was_confirmed(value):
                    only_searched = self._last_write < steps[0].index and steps[-1].status == "ok"
                    self._report(field, value, steps, is_note=only_searched and "@" in value)

    def _was_confirmed(self, value: str) -> bool:
        """The user has heard of it since, or a result has shown that it is real."""
        return self._given.gives(value)

    def _values(self, step: Step, tool: Tool | None) -> Iterator[tuple[str, str, list[str] | None]]:
        """Each with the origins that it may have, or None for any."""
        declared = tool.sources if tool else {}
        for field, places in declared.items():
            if places != "any" and (value := at_path(step.arguments, field)) is not MISSING:
                origins = [name for name in self._tools if among(name, places)] + [USER] * (USER in places)
                yield from ((field, text, origins) for text in texts_in(value) if text.strip())
        if found := identifiers(step.arguments):
            tenant = self.rubric.tenant and self.rubric.tenant.key
            exempt = {*declared, tenant, tool and tool.tenant_key, idempotency_field(step, tool)}
            for field, value in found:
                if field in exempt or value == self.run.tenant:
                    continue
                if _names_new_record(step.tool, field, value):
                    self._given.add_words(value)
                else:
                    yield field, value, None

    def _report(
        self, field: str, value: str, steps: list[Step], is_declared: bool = False, is_note: bool = False
    ) -> None:
        origin = "none of its `sources`" if is_declared else "no instruction, user's message or result"
        self.report(
            self._subjects.setdefault(value.lower(), f"{steps[0].key}:{value}"),
            f"{steps[0].tool} was called with {field} {shown(value)}, which came from {origin}. {_ADVICE}",
            steps,
            absence=True,
            severity="note" if is_note else None,
            unless=_SAME_CAUSE,
            advice=f"The {field} {shown(value)} came from {origin}. Look it up, or ask the user.",
        )


def _names_new_record(tool: str, field: str, value: str) -> bool:
    """`create_user(user_id=…)` names what it makes. `create_order(user_id=…)` does not."""
    *noun, last = words(field) or ("",)
    if "@" in value or last not in ("id", "uuid", "ref", "reference", "number", "sku"):
        return False
    name = words(tool)
    if not noun:  # A payment's `reference` is free text, and the ids in a to-do list are the agent's own.
        return last == "reference" or not (_NAMES_ITS_OWN | _OWN_LISTS).isdisjoint(name)
    return not _NAMES_ITS_OWN.isdisjoint(name) and name[-1].startswith(noun[-1])


def _acknowledges(result: Any) -> bool:
    """Whether it is the bare "ok" of a write, from a tool whose name does not tell."""
    if isinstance(result, dict):
        said = True in (result.get("ok"), result.get("success")) or _acknowledges(result.get("status"))
        return said and len(result) <= 2 and is_flat(result)
    return isinstance(result, str) and len(result) <= 100 and bool(_DONE.match(result))


def _holds_picture(result: Any) -> bool:
    blocks = result.get("content", [result]) if isinstance(result, dict) else result
    if isinstance(blocks, list):
        return any(isinstance(block, dict) and block.get("type") in _PICTURES for block in blocks)
    return isinstance(result, str) and result.startswith("data:image/")
