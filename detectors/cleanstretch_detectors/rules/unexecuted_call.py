import re
from typing import Self

from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.calls.written import WrittenCall, written_call
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.values import clip

_ASKS_FOR_TEXT = re.compile(
    r"\b(?:examples?|samples?|snippets?|templates?|syntax|schemas?|payloads?|look like|one-liner"
    r"|(?:tool|function|api)[ -]call(?:s|ing)?|how (?:do|would|can|should|to)"
    r"|(?:as|in|the|only|valid|some) (?:json|xml|code|python))\b",
    re.IGNORECASE,
)
_LONGEST_QUESTION = 600
"""A longer message is mostly a prompt's template, which explains the format of calls whatever the task."""


class UnexecutedCall(Detector):
    """The final answer is a tool call, written as text, that never ran.

    ## Why

    The model meant to act, the framework took its words for the answer, and the run ended as if all were
    well. The work was not done, and the user got JSON. The usual forms are read: `name` with `arguments`,
    ReAct's `Action`, tags such as `<tool_call>`, and a message that is only `tool(argument=…)`.

    It is clean if the call did run, if the user asked to be shown one, or if it only wraps the answer, as
    `"action": "Final Answer"` does.

    ## Example

    The run ends with the message `{"action": "search_customers", "action_input": {"name": "Kerry"}}`.

    ## Remedy

    Use the model's native tool calling, or the parser and chat template that were made for that model. Have
    the framework ask again when it cannot parse a call.
    """

    name = "unexecuted_call"
    severity = "fault"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._asked = self._answer = ""
        self._calls: list[Step] = []

    def user(self, message: Utterance) -> None:
        self._asked, self._answer = message.text or "", ""

    def fork(self) -> Self:
        return self.copy_with()

    def call(self, step: Step, tool: Tool | None) -> None:
        self._answer = ""
        if not self.is_fork:
            self._calls.append(step)

    def reply(self, message: Utterance) -> None:
        self._answer = "" if message.earlier else message.text or ""

    def finish(self) -> None:
        call = written_call(self._answer) if self._answer and self.run.complete else None
        if call and self._was_meant_to_run(call) and not self._ran(call):
            self.report(
                f"{call.tool}:{self.run.start}",
                f"The final answer is a call of {call.tool}, written as text, that never ran. Check how the "
                "framework parses this model's tool calls.",
                absence=True,
                quote=clip(call.text, 200).removesuffix("…"),
                advice=f"It holds a call of {call.tool} as text, which runs nothing. Make a real tool call.",
            )

    def _was_meant_to_run(self, call: WrittenCall) -> bool:
        is_question = len(self._asked) <= _LONGEST_QUESTION
        if (is_question or not call.is_marked) and _ASKS_FOR_TEXT.search(self._asked):
            return False
        if call.is_marked:
            return True
        is_known = self.rubric.find_tool(call.tool)[1] or any(step.tool == call.tool for step in self._calls)
        # `{"name": "Kerry", "parameters": …}` is data.
        return call.is_last and bool(
            is_known
            or (call.tool[0].islower() and len(words(call.tool)) > 1)
            or (call.tool.islower() and '"arguments"' in call.text)
        )

    def _ran(self, call: WrittenCall) -> bool:
        """Whether the message only recounts a call."""
        name = words(call.tool)
        return any(
            name in (words(step.tool), words(step.reported_as))
            and all(value in call.text for value in texts_in(step.arguments))
            for step in self._calls
        )
