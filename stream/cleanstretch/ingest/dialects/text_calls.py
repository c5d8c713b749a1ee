"""Agents that work in prose: the model writes a call as text, and its result comes back under the user's role."""

import json
import re
from typing import Any

from msgspec.structs import replace

from cleanstretch.ingest.dialects.calls import set_arguments, set_result
from cleanstretch.ingest.dialects.parts import read_request
from cleanstretch.ingest.dialects.reprs import parse_repr
from cleanstretch.ingest.dialects.values import parsed
from cleanstretch.model.events import Call, Message
from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.calls.written import written_call

_TAGS = "tool_response|tool_result|tool_output|function_results?|function_response|observation"
_TAGGED = re.compile(rf"<({_TAGS})(?: [^<>]{{0,200}})?>\s*+(.*?)(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_FROM_A_TOOL = re.compile(rf"\s*+(?:<(?:{_TAGS}|returncode)[ >]|\[TOOL_RESULTS\]|```tool_outputs?)", re.I)
_LABELLED = re.compile(
    r"\s*+(?:Call id: \S++\s++)?[\[*#\s]{0,4}"
    r"(?:Observation|(?:Tool|Function|Command|Execution)[ _](?:call )?(?:result|output|response)s?)"
    r"(?: (?:of|for|from) [^\s:]{1,128}+| \d++| \([^()]{1,128}+\))?[\]*]{0,2}[:\n]\**+\s*+",
    re.IGNORECASE,
)
_REPORT = re.compile(r"\b(?:results?|returned|output|response|failed|error)\b[^:\n]{0,140}+[:\n]", re.I)
_ARGUMENTS = re.compile(
    r"""Action Input\**:\**\s*+(?:```\w*+\s*+)?"""
    r"""|["'](?:arguments|args|parameters|params|(?:action_|tool_)?input|tool_args)["']\s*+:\s*+"""
)
_PARAMETER = re.compile(r"""<(?:\w+:)?parameter(?:=| name=["'])(\w++)["']?>([^<]*+)</""")
_SHELL = re.compile(r"^```(?:bash|sh|shell)\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)
_LISTING = "Calling tools:\n"
_MOST_CALLS = 64
_FENCE = 40
"""A call counts as the whole message if it has fewer other characters than this, such as a code fence."""
_decode = json.JSONDecoder(strict=False).raw_decode


def calls_written_in(text: str) -> list[Call]:
    """The calls that the text seems to ask for. Only a result that follows proves that they were calls."""
    if type(listed := parsed(text.partition(_LISTING)[2])) is list:
        return [read_request(each) for each in listed if type(each) is dict]
    calls: list[Call] = []
    pending: list[str | Call] = [text]
    while pending and len(calls) + len(pending) < 2 * _MOST_CALLS:
        item = pending.pop()
        if isinstance(item, Call):
            calls.append(item)
        elif written := written_call(item):
            call = Call(written.tool)
            arguments, rest = _arguments(written.text, written.tool)
            set_arguments(call, arguments)
            pending += [rest, call, item[: item.rfind(written.text)]]
    return [] if pending else calls


def _commands_in(text: str) -> list[Call]:
    calls = []
    for command in _SHELL.findall(text):
        calls.append(Call("bash"))
        set_arguments(calls[-1], {"command": command.strip()})
    return calls


def _arguments(text: str, tool: str) -> tuple[Any, str]:
    """The arguments of the call that this text begins with, or None, and the text after them."""
    if named := _PARAMETER.findall(text):
        return {name: parsed(value.strip()) for name, value in named}, ""
    if (code := text.partition(tool)[2]).startswith("("):
        value = parse_repr(f"Call{code[: code.rfind(')') + 1]}")
        return value if type(value) is dict else None, ""
    label = _ARGUMENTS.search(text)
    rest = text[label.end() :] if label else code[code.find("{") :] if "{" in code else ""
    try:
        value, end = _decode(rest)
    except (ValueError, RecursionError):
        line = rest.partition("\n")[0].strip()
        return line if label and label[0].startswith("Action") else None, ""
    return value, rest[end:]


def results_in(text: str, calls: list[Call], request: str = "") -> list[Call]:
    """A result for each call, if the user's text reports on them. `request` is the text that asked."""
    if request.strip() and not _LABELLED.match(text) and (asked := text.rfind(request.strip())) >= 0:
        # A scratchpad: one prompt, to which each step and its result are added.
        text = text[asked + len(request.strip()) :].rstrip().removesuffix("Thought:")
    if label := _LABELLED.match(text):
        bodies = [text[label.end() :]]
    elif _FROM_A_TOOL.match(text):
        bodies = [body for _, body in _TAGGED.findall(text)] or [text]
    elif _is_record(text):
        bodies = [text]
    elif (report := _REPORT.search(text, 0, 200)) and any(
        call.name and call.name in text[: report.end()] for call in calls
    ):
        bodies = [text[report.end() :]]
    else:
        return []
    results = [Call(call.name, call.id) for call in calls] or [Call()]
    for result, body in zip(results, bodies, strict=True) if len(bodies) == len(results) else ():
        set_result(result, body.strip())
    return results


def _is_record(text: str) -> bool:
    return text.startswith(("{", "[")) and type(parsed(text)) in (dict, list)


def answered_calls(reply: Message, text: str) -> tuple[list[Call], list[Call]]:
    """The calls that a reply made and their results, if the user's text that follows it holds the results.

    A result with no call means that the reply made one in a form that is not read.
    """
    calls = reply.calls
    if not calls:
        # A person may paste the output of a command that the agent suggested, or begin with "Observation:".
        tagged, observed = _FROM_A_TOOL.match(text), "Observation:" in text
        if tagged or observed or _LABELLED.match(text):
            calls = calls_written_in(reply.text) or (_commands_in(reply.text) if tagged or observed else [])
        elif (reports := _REPORT.search(text, 0, 200)) or _is_record(text):
            written = written_call(reply.text)
            if written and (written.is_marked or (written.is_last and not reports)):
                calls = calls_written_in(reply.text)
        if not (calls or tagged or (observed and ("Action:" in reply.text or "```" in reply.text))):
            # With no mark on what follows a call, it may be a result or a person's puzzled answer.
            return [], [Call()] if _ends_in_call(reply.text) else []
    results = results_in(text, calls, reply.text)
    return calls if results else [], results


def _ends_in_call(text: str) -> bool:
    written = written_call(text)
    if not written or not written.is_last:
        return False
    is_alone = len(text) - len(written.text) < _FENCE and len(words(written.tool)) > 1
    return written.is_marked or (is_alone and written.tool[0].islower())


def written_calls_before(result: Message, reply: Message) -> list[Call]:
    """For a framework that gives a result the tool's role, though the call was text, and so had no id."""
    if result.role != "tool" or reply.calls or any(call.id for call in result.calls):
        return []
    return calls_written_in(reply.text)


def with_text_calls(messages: list[Message]) -> list[Message]:
    """The conversation as it would be with native tool calls. Messages are shared, so changed ones are copies."""
    kept: list[Message] = []
    for message in messages:
        if message.role == "user" and kept and (reply := kept[-1]).role == "assistant":
            calls, results = answered_calls(reply, message.text)
            if calls:
                kept[-1] = reply if reply.calls else replace(reply, text="", calls=calls)
                cut = [replace(result, result_truncated=True) for result in results]
                message = Message("tool", calls=cut if message.truncated else results)
            elif results:
                kept[-1] = replace(reply, unread="free text")
                continue
        kept.append(message)
    return kept
