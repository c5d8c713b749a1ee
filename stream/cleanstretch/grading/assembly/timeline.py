"""Feeds ("plays") a run's calls and messages to a grader, in the order in which the agent saw them."""

from collections.abc import Mapping, Sequence
from copy import copy

from cleanstretch.grading.assembly.decisions import Decisions
from cleanstretch.grading.assembly.dialogue import Dialogue
from cleanstretch.grading.assembly.history import Said, step_from
from cleanstretch.grading.assembly.pauses import Resumption, WaitingCalls
from cleanstretch.grading.assembly.requests import Requests
from cleanstretch.grading.assembly.text_results import Reported, reported_in_text
from cleanstretch.grading.assembly.unseen import UnseenSteps
from cleanstretch.grading.assembly.work import ModelWork, RunWork, ToolWork
from cleanstretch.model import limits
from cleanstretch.model.events import Call, Context, Event, Message
from cleanstretch.model.model_inputs import instructions_of, latest
from cleanstretch_detectors.calls.resolution import resolve
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.run import Step, Utterance
from cleanstretch_detectors.runtime.grader import Grader


def _agent_key(name: str) -> str:
    return name.lower().replace("-", "_").replace(" ", "_")


class Timeline:
    """Takes work in order, all at once or as it arrives, at a constant cost for each call."""

    def __init__(
        self, grader: Grader, rubric: Rubric, spans: Mapping[str, Event], decisions: Decisions
    ) -> None:
        self.grader = grader
        self.decisions = decisions
        self.dialogue = Dialogue(grader, spans)
        self.unanswered: list[Step] = []
        """Calls that the last response asked for, and that did not run."""
        self.last_request_id = ""
        """The id of the first call in the last response that asked for any."""
        self.overflowed = False
        self.lost_a_reply = False
        self.unread = ""
        """The name of the first part of an output that could be a call, but that we cannot parse."""
        self._rubric = rubric
        self._spans = spans
        self._opening_model: ModelWork | None = None
        self._resumption = Resumption([], WaitingCalls())
        self._agent_names: set[str] = set()
        self._has_tool_spans = False
        self._spanned_calls: set[str] = set()
        self._spanned_tools: set[str] = set()
        self._round = 0
        self._requests: dict[str, Requests] = {}
        self._last_model: dict[str, ModelWork] = {}
        self._unseen = UnseenSteps(grader)
        self._awaited: dict[str, list[int]] = {}
        """By lane: the steps that its last model call asked for, and whose results the model has not yet seen."""

    def open(self, resumption: Resumption, model: ModelWork | None) -> None:
        self._opening_model, self._resumption = model, resumption
        for moment in resumption.moments:
            if isinstance(moment, Said):
                self.dialogue.say(moment.by_user, moment.utterance)
            else:
                self.grader.seen(moment)

    def extend(self, work: RunWork) -> None:
        self._agent_names.update(_agent_key(agent.span.name) for agent in work.agents if agent.span.name)
        self._has_tool_spans = self._has_tool_spans or bool(work.tools)
        self._spanned_calls.update([tool.call.id for tool in work.tools])
        self._spanned_tools.update([tool.call.name for tool in work.tools])
        if work.decided or len(work.models) > 1:
            self.dialogue.withheld.note(work.decided, [model.exchange for model in work.models])
        for item in work.sequence:
            if isinstance(item, ToolWork):
                self._tool(item)
            else:
                self._model(item)

    def waited(self, until: int, begun: Sequence[Event]) -> None:
        """Tells the grader that time has passed.

        `begun` are the guard's decisions on the writes that have not ended.
        """
        self.grader.run.unfinished = [step_from(span.call, span.start) for span in begun if span.call]
        for step in self.grader.run.unfinished:
            resolve(self._rubric, self.grader.run, step)
        self.grader.waited(until)

    def close(
        self, work: RunWork, end: int, *, crashed: bool, paused: bool, died: bool, begun: Sequence[Event] = ()
    ) -> None:
        """Plays the end of a run whose top span has arrived, or that has gone idle."""
        self._show_withheld()
        if (
            not (work.sequence or self.decisions.resumes)
            and work.agents
            and (exchange := (top := work.agents[0].span).exchange)
        ):
            # A hosted agent reports one span, and its calls show only in its output.
            self._play_output(top, top.context, "", exchange.output or [])
        self._close_requests(work, paused=paused, died=died, begun=begun)
        self._unseen.show_all()

        outputs = [
            agent.span.exchange.output
            for agent in work.agents
            if not agent.lane and agent.span.exchange and agent.span.exchange.output is not None
        ]
        if not work.models:
            self.unread = next((one.unread for output in outputs for one in output if one.unread), "")
        last_model = self._last_model.get("")
        model_output = last_model.exchange.output if last_model else None
        answer = _last_reply(next(filter(None, outputs), []))
        for text in self.dialogue.withheld.left():  # No model span reported these.
            self.dialogue.reply(Message("assistant", text), end)
        if answer and not self.dialogue.already_said(answer.text):
            self.dialogue.reply(answer, end)
        elif not outputs and model_output is None and not crashed and not paused:
            self.grader.reply(Utterance(None, end))

    def _close_requests(self, work: RunWork, *, paused: bool, died: bool, begun: Sequence[Event]) -> None:
        # With only the model client instrumented, the call runs after the run's last span.
        rejected = work.grant is not None and work.grant.approval.decision == "rejected"
        ran = not (work.agents or self._has_tool_spans or paused or rejected)
        asked = [("", step) for step in self.decisions.unstarted()] if died else []
        for lane, requests in self._requests.items():
            requests.release()
            asked += [
                (lane, self._recovered(call, requests, requests.asker.end)) for call in requests.open.values()
            ]
        requested = {step.tool for _, step in asked}
        for span in begun:
            if span.call and span.call.name not in requested:
                self._unseen.show(self._unseen.ended_by(span.start))
                step = step_from(span.call, span.start, span.end)
                step.recovered, step.round = True, self._round + 1
                asked.append(("", step))
        for lane, step in asked:
            if ran and not lane:
                step.approval_unclear = died  # It may still wait, or its decision was on a span that is lost.
                self._call(step)
            elif died and self._writes(step):
                step.bounced = True  # A span is lost with its process, so the write may have happened.
                self._call(step)
            elif not lane:
                self.unanswered.append(step)

    def _writes(self, step: Step) -> bool:
        resolve(self._rubric, self.grader.run, resolved := copy(step))
        return resolved.writes and not self._is_delegation(step.tool)

    def _show_withheld(self) -> None:
        resumption = self._resumption
        if resumption.withheld or resumption.ran_unseen:
            for step in resumption.ran_unseen:
                step.start = step.end = self.grader.run.start
                self._awaited.setdefault("", []).extend(self._call(step))
            for step in resumption.withheld:
                self.grader.seen(step)
            resumption.withheld, resumption.ran_unseen = [], []

    def _model(self, model: ModelWork) -> None:
        span, exchange, lane = model.span, model.exchange, model.lane
        output = exchange.output
        self.dialogue.instruct(instructions_of(exchange, self._spans), span.start)
        converses = not model.within or model.within.delegates
        if model.grant:
            self.decisions.spent.add(model.grant.source)
        if converses:
            if not lane:
                self._show_withheld()
            if lane in self._requests:
                self._requests[lane].release()
            requests, reported = self._requests.pop(lane, None), self._reported_in_text(model)
            if reported and not requests and not self._has_tool_spans:
                requests = Requests(reported.asker.span, reported.asker.context, reported.calls, self._round)
                self.unread = self.unread or ("" if reported.calls else "free text")
            if requests and requests.open:
                self._recover_calls(model, requests, reported)
            self._unseen.show(self._awaited.pop(lane, []) + self._unseen.ended_by(span.start))
            self._round += 1
            if not lane and exchange.input is not None and model is not self._opening_model and not reported:
                self.dialogue.hear_user(model)
            self._last_model[lane] = model
        self.dialogue.count_tokens(model)
        if converses and output:
            self._play_output(span, model.context, lane, output)
        elif not lane and output is None and span.lossy:
            self.lost_a_reply = True
            self.grader.reply(Utterance(None, span.end))

    def _play_output(self, span: Event, context: Context | None, lane: str, output: list[Message]) -> None:
        """A result in an output is from a tool that the provider ran, before the words that follow it."""
        asked: list[Call] = []
        results: list[Message] = []
        for message in output:
            if message.role == "tool":
                results.append(message)
            elif message.role == "assistant":
                self.unread = self.unread or message.unread
                if results:
                    asked = self._play_results(Requests(span, context, asked, self._round), results)
                    results = []
                asked += message.calls
                if hosted := [call for call in message.calls if call.hosted]:
                    results = self._untold_results(hosted, output)
                if not lane and (message.text or (message.truncated and not message.calls)):
                    self.dialogue.reply(message, span.end)
        if results:
            asked = self._play_results(Requests(span, context, asked, self._round), results)
        if asked:
            self._requests[lane] = Requests(span, context, asked, self._round)
            self.last_request_id = self.last_request_id if lane else asked[0].id

    def _untold_results(self, hosted: list[Call], output: list[Message]) -> list[Message]:
        """Adds placeholder results for calls that the provider ran, and that nothing else will report."""
        told = {call.id for message in output if message.role == "tool" for call in message.calls}
        untold = [call for call in hosted if call.id not in told and call.name not in self._spanned_tools]
        return [Message("tool", calls=[Call(call.name, call.id)]) for call in untold]

    def _reported_in_text(self, model: ModelWork) -> Reported | None:
        asker = self._last_model.get(model.lane)
        if asker is None or not asker.exchange.output or model.exchange.input is None:
            return None
        return reported_in_text(asker, model, self._spans)

    def _play_results(self, requests: Requests, results: list[Message]) -> list[Call]:
        """Returns the requests that a span of their own, or a later input, must account for."""
        ran = [call for call in requests.answered_in(results) if call.id not in self._spanned_calls]
        steps = [self._recovered(call, requests, requests.asker.end, bounced=False) for call in ran]
        self._unseen.show([index for step in steps for index in self._call(step)])
        self._round += bool(ran)
        done = {(call.id, call.name) for call in ran}
        return [call for call in requests.open.values() if (call.id, call.name) not in done]

    def _recover_calls(self, model: ModelWork, requests: Requests, reported: Reported | None) -> None:
        """Recovers calls that have no span of their own from the next model input."""
        if reported:
            recent = [Message("tool", calls=reported.results)]
        else:
            recent = latest(model.exchange, self._spans, 2 * requests.count + 2)
        for call in requests.answered_in(recent):
            if not self._is_delegation(call.name):
                step = self._recovered(call, requests, model.span.start)
                if call.has_result or not self.decisions.still_waits(step):
                    self._awaited.setdefault(model.lane, []).extend(self._call(step, None, call))

    def _is_delegation(self, tool: str) -> bool:
        name = _agent_key(tool).removeprefix("transfer_to_")
        return name in self._agent_names and self._rubric.find_tool(tool)[1] is None

    def _recovered(self, call: Call, requests: Requests, end: int, *, bounced: bool = True) -> Step:
        step = step_from(call, requests.asker.end, max(end, requests.asker.end))
        step.recovered, step.bounced, step.round = True, bounced and self._has_tool_spans, requests.round
        if context := requests.context:
            step.draft = context.draft
        return step

    def _tool(self, tool: ToolWork) -> None:
        span, lane = tool.span, tool.lane
        requests = self._requests.get(lane)
        if requests and not tool.paused:
            requests.release()
        requested = requests.claim(tool.call) if requests else None
        step = step_from(requested or tool.call, span.start, span.end)
        if tool.delegates and self._rubric.find_tool(step.tool)[1] is None:
            return
        step.span_id, step.queries = span.span_id, tool.queries
        if context := tool.context:
            step.draft = context.draft
        if lane and tool.agent:
            step.agent = tool.agent.span.name
        model = self._last_model.get(lane)
        resumed = span.span_id in self._resumption.resumed
        if not (resumed or lane):
            self._show_withheld()
        asked = (
            requested
            or resumed
            or (model and model.exchange.output is None and model.exchange.asked_for_tools)
        )
        if not asked and (ended := self._unseen.ended_by(span.start)):
            self._unseen.show(ended)
            self._round += 1
        step.round = requests.round if requests and requested else self._round
        request = (requests.claimed or Call(step.tool)) if requests and requested else None
        if tool.paused:
            if requests and request:
                requests.hold()
                step.call_id = step.call_id or request.id
            self.decisions.hold(step, tool)
            return
        called = self._call(step, tool, request)
        if asked:
            self._awaited.setdefault(lane, []).extend(called)

    def _call(self, step: Step, tool: ToolWork | None = None, request: Call | None = None) -> list[int]:
        """Returns the step's index, or nothing if the run has no room for it."""
        if len(self.grader.steps) >= limits.STEPS_PER_RUN:
            self.overflowed = True
            return []
        self.decisions.decide(step, tool, request)
        self.grader.call(step)
        self._unseen.add(step)
        return [step.index]


def _last_reply(messages: list[Message]) -> Message | None:
    return next(
        (message for message in reversed(messages) if message.role == "assistant" and message.text), None
    )
