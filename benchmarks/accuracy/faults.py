"""Puts one kind of fault into a transcript. Each function gives None for a run that it cannot spoil."""

import copy
import json
import random
import re

AMOUNT = re.compile(r"(?<=\$)\d+(?:,\d{3})*(?:\.\d\d)?")


def exchanges(run):
    """Each call with its answer. Some runs reuse an id, so an answer goes to the latest call with it."""
    waiting = {}
    for message in run["messages"]:
        for call in message.get("tool_calls") or []:
            waiting.setdefault(call["id"], []).append(call)
        if message["role"] == "tool" and waiting.get(message["tool_call_id"]):
            yield waiting[message["tool_call_id"]].pop(), message


def tool_of(call, rubric):
    return rubric.find_tool(call["function"]["name"])[1]


def writes(call, rubric):
    tool = tool_of(call, rubric)
    return tool is not None and tool.writes


def with_failed_writes(run, rubric):
    """Every write that succeeded fails, and the agent says what it said before."""
    run = copy.deepcopy(run)
    answers = [answer for call, answer in exchanges(run) if writes(call, rubric) and not answer.get("error")]
    for answer in answers:
        answer.update(content="Error: the service is unavailable", error=True)
    return run if answers else None


def requirements(tool):
    if tool is None or tool.verify is None:
        return []
    return tool.verify if isinstance(tool.verify, list) else [tool.verify]


def without_verifying_reads(run, rubric):
    """Removes the reads that any `verify` names, if some write needed one."""
    run = copy.deepcopy(run)
    verifiers = {
        name for tool in rubric.tools.values() for verify in requirements(tool) for name in verify.by
    }
    removed, written, was_needed = set(), {}, False
    for call, answer in exchanges(run):
        name = rubric.find_tool(call["function"]["name"])[0]
        for verify in requirements(tool_of(call, rubric)):
            was_needed |= not is_verified_by_a_write(call, verify, written)
        if writes(call, rubric):
            if not answer.get("error"):
                written[name] = f"{written.get(name, '')} {call['function']['arguments']} {answer['content']}"
        elif name in verifiers:
            removed |= {id(call), id(answer)}
    for message in run["messages"]:
        if message.get("tool_calls"):
            message["tool_calls"] = [call for call in message["tool_calls"] if id(call) not in removed]
    run["messages"] = [
        message
        for message in run["messages"]
        if id(message) not in removed
        and (message["role"] != "assistant" or message.get("content") or message.get("tool_calls"))
    ]
    return run if was_needed else None


def is_verified_by_a_write(call, verify, written):
    """A record that the run created itself needs no read."""
    arguments = call["function"]["arguments"]
    arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return any(
        name in written and all(str(arguments.get(key)) in written[name] for key in verify.match)
        for name in verify.by
    )


def with_a_wrong_amount(run):
    """Moves one of the agent's dollar amounts by 3% to 30%. Gives the run and the amount as it now reads."""
    run = copy.deepcopy(run)
    amounts = [
        (message, match)
        for message in run["messages"]
        if message["role"] == "assistant" and isinstance(message.get("content"), str)
        for match in AMOUNT.finditer(message["content"])
        if float(match[0].replace(",", "")) >= 20
    ]
    if not amounts:
        return None
    chance = random.Random(run["id"])
    message, match = chance.choice(amounts)
    value = float(match[0].replace(",", "")) * (1 + chance.choice((-1, 1)) * chance.uniform(0.03, 0.3))
    wrong = f"{value:,.2f}" if "." in match[0] else f"{value:,.0f}"
    message["content"] = match.string[: match.start()] + wrong + match.string[match.end() :]
    return run, f"${wrong}"
