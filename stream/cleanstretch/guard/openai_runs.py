"""Follows the history of an OpenAI Agents run, which the SDK shows to no hook of a tool."""

from collections.abc import Iterator, Sequence
from typing import Any

from cleanstretch.agent.errors import StoppedError
from cleanstretch.guard.adapting import Options, rejection_message
from cleanstretch.guard.decisions import Decision
from cleanstretch_detectors.calls.stopped import denial_of_call

_SENT_BACK = "[This reply was withheld.]"
"""What the run's items and its session keep of a false reply."""
_SERVER_HISTORY = ("previous_response_id", "auto_previous_response_id", "conversation_id")
"""With any of these the provider keeps the history, and the model is sent only what is new."""
_NOT_APPROVED = "Tool execution was not approved."
_ONE_AT_A_TIME = "It needs a person's approval of these arguments, and only a standing approval was given."


class Run:
    """One agent's share of a run. `items` are in the shape of the Responses API."""

    def __init__(self, options: Options, context: Any, entry: str | None, *, has_only_news: bool) -> None:
        self.context, self.entry = context, entry
        self.calls: dict[str, dict[str, Any]] = {}
        """Those of the latest response."""
        self._options, self._has_only_news = options, has_only_news
        self._conversation = options.conversation("", context, entry)
        self._items: list[Any] = []
        self._tools: dict[str, str] = {}
        self._paused: set[str] = set()
        self._decisions: dict[str, Decision] = {}
        self._sent_back: list[tuple[str, str]] = []
        self._unsent: list[Any] = []

    def resume(self, items: list[Any]) -> None:
        self._sync(items)
        self.calls = _unanswered(items)
        self._paused = set(self.calls)

    def before_model(self, instructions: str | None, items: list[Any]) -> None:
        """Puts into `items` each false reply of this run, and why it was not sent."""
        if self._has_only_news:
            items += self._unsent
            self._unsent = []
        else:
            marks = [n for n, item in enumerate(items) if _text(item) == _SENT_BACK]
            for n, (reply, reason) in zip(reversed(marks), reversed(self._sent_back), strict=False):
                items[n : n + 1] = [
                    {"role": "assistant", "content": reply},
                    {"role": "user", "content": reason},
                ]
        if instructions:
            self._conversation.instructions(instructions)
        self._sync([*self._items, *items] if self._has_only_news else list(items))
        if self._conversation.stopped_by:
            raise StoppedError(self._conversation.stopped_by)

    def after_model(self, response: Any, *, is_text: bool, streamed: bool) -> None:
        said = response.to_input_items()
        self._conversation.spent(response.usage.total_tokens)
        self.calls, self._decisions, self._paused = _unanswered(said), {}, set()
        parts = [
            part
            for item in response.output
            if item.type == "message"
            for part in item.content
            if part.type == "output_text"
        ]
        text = "".join(part.text for part in parts)
        decision = (
            self._conversation.check_reply(text, streamed=streamed)
            if text.strip() and not self.calls
            else Decision()
        )
        self._sync([*self._items, *said])
        if decision.allowed:
            return
        sends_back = len(self._sent_back) < self._options.retries
        if not (sends_back or is_text):
            raise StoppedError(decision)
        # The SDK has made its items of these objects already, so they are changed in place.
        for part in parts:
            part.text = ""
        parts[-1].text = _SENT_BACK if sends_back else self._options.withheld
        if sends_back:
            self._sent_back.append((text, decision.reason))
            self._unsent = [{"role": "user", "content": decision.reason}]
            response.end_turn = False

    def decision(self, call_id: str) -> Decision:
        if call_id not in self._decisions:
            call = self.calls[call_id]
            self._decisions[call_id] = self._conversation.check_call(call["name"], call["arguments"], call_id)
        return self._decisions[call_id]

    def denial(self, call_id: str) -> str:
        """What to tell the model in the place of running the call, if anything."""
        answer = self._answer(call_id)
        if answer and call_id in self._paused:
            self._paused.remove(call_id)
            self._decisions[call_id] = self._conversation.approve(self._asked(call_id))
        decision = self.decision(call_id)
        if decision.decision == "ask" and answer:  # After `always_approve`, the SDK pauses no more.
            return denial_of_call(decision.tool, _ONE_AT_A_TIME)
        return decision.reason if decision.decision == "deny" else ""

    def record_rejections(self, interruptions: Sequence[Any]) -> None:
        """A rejected call reaches no hook. It gets the guard's words, by which a later turn knows that it never ran."""
        for call_id in [one for one in self.calls if one in self._paused and self._answer(one) is False]:
            self._paused.remove(call_id)
            words = self.context.get_rejection_message(self._tools[call_id], call_id)
            denial = self._conversation.reject(self._asked(call_id), reason=words or "")
            for item in interruptions:
                if item.call_id == call_id:
                    self.context.reject_tool(item, rejection_message=denial.reason)

    def _answer(self, call_id: str) -> bool | None:
        tool = self._tools.get(call_id)
        return self.context.is_tool_approved(tool, call_id) if tool else None

    def _asked(self, call_id: str) -> Decision:
        call = self.calls[call_id]
        return Decision(call_id=call_id, tool=call["name"], arguments=call["arguments"])

    def _sync(self, items: list[Any]) -> None:
        self._items = items
        self._conversation.sync(items, self._read)

    def _read(self, item: Any) -> list[Any]:
        kind, call_id = item.get("type"), item.get("call_id", "")
        if kind == "function_call":
            self._tools[call_id] = ".".join(filter(None, (item.get("namespace"), item["name"])))
        elif kind == "function_call_output":
            if call_id not in self._tools and self._has_only_news:
                return []  # Its call is in the history that the provider keeps.
            if item["output"] == _NOT_APPROVED or self._answer(call_id) is False:
                return [rejection_message(call_id, self._tools[call_id], item["output"])]
        return [item]


class Runs:
    """What one call of the runner covers: a run, and those of the agents that it uses as tools."""

    def __init__(
        self, options: Options, first: Any, state: Any, run_options: dict[str, Any], *, streamed: bool
    ) -> None:
        """`state` is the `RunState` that is resumed, if one is."""
        saved = state.to_json(context_serializer=lambda _: {}) if state else {}
        self.interruptions = state.get_interruptions() if state else []
        self._options, self._first, self._streamed = options, first, streamed
        self._has_only_news = any(run_options.get(key) or saved.get(key) for key in _SERVER_HISTORY)
        self._saved = list(_saved_histories(saved))
        self._runs: dict[tuple[int, int], Run] = {}
        self._entry = options.agent or options.entry_for(first.name)

    def of(self, context: Any, agent: Any) -> Run:
        """An agent that the policy does not list goes by the entry of the one with which the run began."""
        key = id(context), id(agent)
        if key not in self._runs:
            own = None if agent is self._first else self._options.entry_for(agent.name)
            is_outermost = self._is_outermost(context)
            run = self._runs[key] = Run(
                self._options, context, own or self._entry, has_only_news=self._has_only_news and is_outermost
            )
            if saved := next((one for one in self._saved if one[0] == agent.name), None):
                self._saved.remove(saved)
                run.resume(saved[1])
        return self._runs[key]

    def is_streamed(self, context: Any) -> bool:
        """What an agent says as a tool goes only to its caller."""
        return self._streamed and self._is_outermost(context)

    def _is_outermost(self, context: Any) -> bool:
        return not self._runs or next(iter(self._runs))[0] == id(context)

    def holding(self, call_id: str) -> Run:
        return next(run for run in reversed(self._runs.values()) if call_id in run.calls)


def _saved_histories(value: Any) -> Iterator[tuple[str, list[Any]]]:
    """The agent and the items of a saved run, and of each run that waits inside it."""
    if isinstance(value, dict):
        if "original_input" in value and "generated_items" in value:
            first = value["original_input"]
            items = [{"role": "user", "content": first}] if isinstance(first, str) else first
            later = [
                one["raw_item"] for one in value["generated_items"] if one["type"] != "tool_approval_item"
            ]
            yield value["current_agent"]["name"], [*items, *later]
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _saved_histories(inner)


def _unanswered(items: list[Any]) -> dict[str, dict[str, Any]]:
    calls = {}
    for item in items:
        if item.get("type") == "function_call":
            calls[item["call_id"]] = item
        elif item.get("type") == "function_call_output":
            calls.pop(item["call_id"], None)
    return calls


def _text(item: Any) -> str:
    content = item.get("content") if item.get("role") == "assistant" else None
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""
