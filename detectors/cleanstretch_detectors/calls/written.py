"""A tool call that a model wrote out as text, in the forms that models and prompts use."""

import re
from typing import NamedTuple

from cleanstretch_detectors.calls.names import names_a_read, names_a_write, words

_NAME = r"(?P<name>[A-Za-z_][\w.:/-]{0,127})"
_ARGUMENTS = "arguments|args|parameters|params|input|action_input|tool_input|tool_args"
_NAMED = "name|action|tool|tool_name|function|function_name|recipient_name"
_MARKED = [
    rf"""["'](?:action|tool|tool_name|recipient_name)["']\s*:\s*["']{_NAME}["']\s*,\s*["'](?:{_ARGUMENTS})["']""",
    rf"""(?:<\|?(?:tool_?call|tool_use|function_call|python_tag)s?\|?>|\[TOOL_CALLS\]|```tool_(?:code|call))"""
    rf"""[\s\[{{]*(?:print\(|["']name["']\s*:\s*["']|<(?:tool_)?name>|<function=)?{_NAME}""",
    rf"""<(?:\w+:)?(?:function=|(?:invoke|function|tool) name=["']){_NAME}""",
    rf"(?m:^)\W{{0,4}}Action\W{{0,2}}:\W{{0,4}}{_NAME}\W{{0,8}}Action Input\W{{0,2}}:",
    rf"\bto=functions\.{_NAME}",
    rf"tool\u2581sep\uff5c>{_NAME}",
]
"""Syntax that is used for nothing else."""
_PLAIN = [
    rf"""["'](?:{_NAMED})["']\s*:\s*["']{_NAME}["']\s*,\s*(?:"id"\s*:\s*"[^"]*",\s*)?["'](?:{_ARGUMENTS})["']\s*:""",
    rf"""\A[\s\[]*(?:```\w*\s*)?\{{\s*"(?:{_ARGUMENTS})"\s*:(?s:.*)"(?:{_NAMED})"\s*:\s*"{_NAME}"\s*\}}""",
    rf"""\A[\s\[]*(?:```\w*\s*)?\{{\s*"(?:tool|tool_name|function_name)"\s*:\s*"{_NAME}"\s*,""",
    rf"""\A[\s\[`]*{_NAME}\((?:\w+\s*=|[{{"'])(?s:.*)\)[\s\]`]*\Z""",
    rf"(?m:^)\W{{0,4}}(?i:tool|function)(?i:[ _]name|[ _]call)?\W{{0,2}}:\W{{0,4}}{_NAME}\W{{0,8}}"
    rf"(?i:(?:tool )?(?:{_ARGUMENTS}))\W{{0,2}}:",
    rf"(?m:^)\W{{0,4}}(?:Action(?: \d+)?: |CALL:? ){_NAME} ?[\[({{]",
    r"(?m:^)<(?P<name>[a-z]+(?:_[a-z]+)+)>\s*<(?s:.{0,2000}?)</(?P=name)>\s*\Z",
]
"""Syntax that data or code may have too."""
_FORMS = [(re.compile(form), form in _MARKED) for form in (*_MARKED, *_PLAIN)]
_SIGN = re.compile(
    r"""[{<]|\((?:\w+\s*=|["'])|\[TOOL|Action[ :]|```tool_|(?i:(?:args|arguments|parameters|input)\W{0,2}:)"""
)
_ANSWER = re.compile(r"final.?answer|finish|answer|respond|response|reply|none|done", re.IGNORECASE)
_CLOSING = re.compile(r"[}>)\]]|```|Action Input.*")
_SENTENCE = re.compile(r"\w+(?: \w+){3}|[^\x00-\u2e7f]{6}")
_TAIL = 8_000


class WrittenCall(NamedTuple):
    tool: str
    text: str
    """From where the call begins."""
    is_marked: bool
    """In syntax that only a tool call has."""
    is_last: bool
    """No sentence follows it."""


def _has_verb(name: str) -> bool:
    """`<read_file>` is a call, and `<order_summary>` is data."""
    first = words(name)[:1]
    return names_a_read(first) or names_a_write(first) or first in (("execute",), ("run",), ("use",))


def written_call(message: str) -> WrittenCall | None:
    """The last one in the message. A wrapper around the final answer is no call."""
    message = message[-_TAIL:]
    if not _SIGN.search(message):
        return None
    for form, is_marked in _FORMS:
        calls = [match for match in form.finditer(message) if not _ANSWER.fullmatch(match["name"])]
        if calls and (is_marked or calls[-1][0][0] != "<" or _has_verb(calls[-1]["name"])):
            text = message[calls[-1].start() :].strip()
            ends = [match.end() for match in _CLOSING.finditer(text)]
            is_last = not ends or not _SENTENCE.search(text[ends[-1] :])
            return WrittenCall(calls[-1]["name"].removeprefix("functions."), text, is_marked, is_last)
    return None
