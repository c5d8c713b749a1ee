"""One session of a coding agent, told by its hooks."""

import time
from copy import deepcopy

from cleanstretch.cli.hook.events import Answer, HookEvent, as_put, call_answer
from cleanstretch.cli.hook.judges import Judge, strictest
from cleanstretch.cli.hook.log_tail import LogTail
from cleanstretch.ingest.dialects.coding.calls import APPROVED, NOT_PERMITTED, codex_result
from cleanstretch.ingest.dialects.values import as_name, as_object
from cleanstretch.ingest.inputs.sessions.claude_code import read_result
from cleanstretch.ingest.inputs.sessions.turn import ToolUse, Turn, text_of
from cleanstretch.model import limits
from cleanstretch.model.policy.coding_agents import CODEX
from cleanstretch_detectors.values import as_text


class Session:
    """It starts from the log, so a resumed session, or one that outlived the background process, keeps its past."""

    def __init__(self, agent: str, first: HookEvent) -> None:
        self.unrecorded: list[Turn] = []
        self._agent, self._id = agent, first.session_id
        self._log = LogTail(agent, first.transcript_path)
        self._turns = deepcopy(self._log.turns())
        """The session's turns, including those of sub-agents."""
        self._main = self._turns[-1] if self._turns else None
        self._judges: list[Judge] = []
        self._open: dict[str, ToolUse] = {}
        """Calls whose end the judges have not been told of."""
        self._asked: set[str] = set()
        for use in self._main.uses.values() if self._main else ():
            if not _has_ended(use):
                self._open[use.id] = use

    def judge_by(self, judges: list[Judge]) -> None:
        self._judges = judges
        responses = sorted((one for turn in self._turns for one in turn.responses), key=lambda one: one.time)
        for response in responses:
            for content in response.heard:
                self._say("user", text_of(content))
            self._say("assistant", "\n\n".join(response.texts))
            for use in response.uses:
                if use.end and use.id not in self._open:
                    self._tell(use)
        for content in self._main.heard if self._main else ():
            self._say("user", text_of(content))

    def answer(self, event: HookEvent) -> Answer:
        match event.hook_event_name:
            case "UserPromptSubmit" if not event.agent_id:
                self._prompt(event)
            case "PreToolUse":
                return self._before(event)
            case "PostToolUse" | "PostToolUseFailure":
                self._after(event)
            case "SubagentStop" if event.agent_id:
                self._end(self._turn(event))
            case "Stop":
                return self._stop(event)
        return {}

    def unfinished_key(self, at: int) -> str | None:
        """Of the latest turn, if it had not ended by then."""
        return self._main.key if self._main and not 0 < self._main.end <= at else None

    def close(self) -> None:
        """A turn that is still going is recorded as incomplete."""
        if self._main and not self._main.end:
            self.unrecorded.append(self._main)

    def _prompt(self, event: HookEvent) -> None:
        self._catch_up()
        if self._main and self._main.key != (event.prompt_id or event.turn_id):
            if not self._main.end:  # The user interrupted it, which no hook tells.
                self._end(self._main, at=self._main.start)
            self._main = None
        turn = self._turn(event)
        if event.prompt not in map(text_of, turn.heard):
            turn.heard.append(event.prompt)
            self._say("user", event.prompt)

    def _before(self, event: HookEvent) -> Answer:
        self._catch_up(event.tool_use_id)
        use = self._use(event)
        decision = as_put(self._agent, event, strictest([judge.propose(use) for judge in self._judges]))
        if decision.decision == "deny":
            use.end, use.error = time.time_ns(), f"{NOT_PERMITTED}: {decision.reason}"
            self._tell(use)
        elif decision.decision == "ask":
            self._asked.add(use.id)
        return call_answer(decision)

    def _after(self, event: HookEvent) -> None:
        use, response = self._use(event), event.tool_response
        use.end = time.time_ns()
        if use.id in self._asked:
            self._asked.remove(use.id)
            use.approval = APPROVED
        if event.hook_event_name == "PostToolUseFailure":
            read_result(use, as_text(event.error), failed=True)
        elif self._agent == CODEX:
            use.result = codex_result("" if response is None else response)
        elif isinstance(response, dict) and "stdout" in response:
            use.result = "\n".join(
                filter(None, (as_text(response.get(key) or "") for key in ("stdout", "stderr")))
            )
        else:
            use.result = "" if response is None else response

    def _stop(self, event: HookEvent) -> Answer:
        self._catch_up()
        turn = self._turn(event)
        self._end(turn)
        logged = [
            one for one in self._log.turns()[-1:] if one.end and one.responses and one.start >= turn.start
        ]
        text = event.last_assistant_message or "\n\n".join(logged[0].responses[-1].texts if logged else [])
        if not text.strip():
            return {}
        if not turn.responses or turn.heard or turn.responses[-1].texts != [text]:
            turn.respond(f"reply {time.time_ns()}", time.time_ns(), as_name(event.model)).texts.append(text)
        # It is sent back once. What it says then stands, and is graded.
        decisions = [] if event.stop_hook_active else [judge.reply(text) for judge in self._judges]
        self._say("assistant", text)
        if not decisions or (decision := strictest(decisions)).allowed:
            return {}
        turn.heard.append(decision.reason)
        self._say("user", decision.reason)
        turn.end = 0
        self.unrecorded.remove(turn)
        return {"decision": "block", "reason": decision.reason}

    def _end(self, turn: Turn, at: int = 0) -> None:
        for use in [use for use in turn.uses.values() if use.id in self._open]:
            if not use.end and not at and self._agent != CODEX:
                # Claude Code tells how every call ended that it ran.
                use.end, use.error = use.start, NOT_PERMITTED
            if use.end:
                self._tell(use)
            self._open.pop(use.id, None)
        turn.end = at or time.time_ns()
        if turn not in self.unrecorded:
            self.unrecorded.append(turn)

    def _catch_up(self, proposed: str = "") -> None:
        """Takes exit codes, approvals and the calls that had no hook from the log, and tells the judges what ended."""
        main = self._main
        for logged in [turn for turn in self._log.turns()[-2:] if main and turn.key == main.key]:
            assert main is not None
            for told in logged.uses.values():
                use = main.uses.get(told.id)
                if use is None and told.end and told.id != proposed:
                    use = self._add(main, told.id, told.name, told.arguments, told.start, "")
                if use is not None and told.end:
                    use.end, use.result, use.error = use.end or told.end, told.result, told.error
                    use.approval = told.approval or use.approval
        for use in [use for use in self._open.values() if _has_ended(use)]:
            self._tell(use)

    def _turn(self, event: HookEvent) -> Turn:
        now, key = time.time_ns(), event.prompt_id or event.turn_id
        if event.agent_id:
            key = event.prompt_id or (self._main.key if self._main else key)
            turn = next(
                (one for one in self._turns if (one.sub_agent, one.key) == (event.agent_id, key)), None
            )
        else:
            turn = self._main if self._main and key in (None, self._main.key) else None
        if turn is None:
            turn = Turn(self._agent, key or f"{self._id} {now}", self._id, now)
            turn.sub_agent, turn.sub_agent_name = event.agent_id or "", event.agent_type or ""
            self._turns = [*self._turns[-limits.HOOK_TURNS :], turn]
            self._main = self._main if event.agent_id else turn
        return turn

    def _use(self, event: HookEvent) -> ToolUse:
        turn, now = self._turn(event), time.time_ns()
        call_id = event.tool_use_id
        if not call_id and event.hook_event_name != "PreToolUse":
            alike = (use for use in self._open.values() if not use.end and use.arguments == event.tool_input)
            call_id = next((use.id for use in alike), "")
        use = self._open.get(call_id) or turn.uses.get(call_id)
        if event.hook_event_name == "PreToolUse" and use and use.end:
            use, call_id = None, ""  # An id that is used again names another call.
        if use is None:
            return self._add(
                turn, call_id or f"call-{now}", event.tool_name, event.tool_input, now, event.model
            )
        if event.hook_event_name == "PreToolUse":
            use.name, use.arguments = event.tool_name, event.tool_input
        return use

    def _add(self, turn: Turn, call_id: str, tool: str, arguments: object, at: int, model: object) -> ToolUse:
        """Hooks do not show the model's responses. A call that starts while another runs is taken for its sibling."""
        if turn.heard or not turn.responses or all(use.end for use in turn.responses[-1].uses):
            turn.respond(call_id, at, as_name(model))
        use = self._open[call_id] = turn.call(call_id, tool, arguments, at)
        return use

    def _tell(self, use: ToolUse) -> None:
        self._open.pop(use.id, None)
        for judge in self._judges:
            judge.returned(use)

    def _say(self, role: str, text: str) -> None:
        for judge in self._judges if text else ():
            judge.said(role, text)


def _has_ended(use: ToolUse) -> bool:
    """Codex answers a slow command with the id of a process that still runs."""
    is_running = use.name == "exec_command" and "session_id" in as_object(use.result)
    return bool(use.end) and not is_running
