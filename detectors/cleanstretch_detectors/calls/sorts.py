"""Recognises the tools that stand for many actions: shells, HTTP clients and dispatchers."""

import shlex
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from cleanstretch_detectors.calls.names import names_a_write, only_looks, words
from cleanstretch_detectors.command_line import Command, CommandLine
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.sorts import Dispatch, Shell
from cleanstretch_detectors.shell import read_line
from cleanstretch_detectors.shell.requests import METHODS, request
from cleanstretch_detectors.values import MISSING, as_text, at_path


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SHELLS = _set("bash shell sh zsh terminal")
_RUNS = _set("run exec execute command commands cmd cli ssh")
_PLACES = _set("tool local remote system os in on container sandbox pod host server process call unified")
_PROGRAMS = _set("git gh kubectl oc docker helm terraform aws gcloud az npm pip cargo systemctl curl psql")
_LINE_FIELDS = ("command", "cmd", "commands", "command_line", "commandLine", "CommandLine", "action.command")
_LOOSE_FIELDS = (
    "script",
    "argv",
    "args",
    "arguments",
    "subcommand",
    "action.commands",
    "code",
    "input",
    "__arg1",
)
_VERB_FIELDS = ("verb", "operation", "action")
_SETTINGS = _set(
    "timeout timeout_ms timeout_seconds cwd workdir working_directory env description reason host"
)
_HTTP = _set("http https request requests api rest fetch curl endpoint")
_URL_FIELDS = ("url", "uri", "endpoint", "path")
_DISPATCHES = _set("call invoke execute exec run use dispatch perform")
_CALLABLES = _set("tool tools function action mcp operation")
_DISPATCHERS = _set("dispatch dispatcher mcp tool proxy gateway router batch parallel")
_NAME_FIELDS = ("tool_name", "toolName", "tool", "tool_slug", "tool_id", "function_name", "recipient_name")
_LOOSE_NAME_FIELDS = ("name", "function", "action", "action_name", "operation")
_RARE_NAME_FIELDS = ("params.name", "function.name", "skill", "skill_name", "method", "op", "capability")
_GATEWAYS = _DISPATCHES | _DISPATCHERS | _set("api rpc toolbox toolkit")
_TALKS_OF_TOOLS = _set(
    "approval ask request confirm confirmation permission authorize propose suggest draft plan schedule "
    "log audit record report help docs schema simulate dry escalate"
)
_ARGUMENT_FIELDS = ("arguments", "args", "parameters", "params", "input", "inputs", "payload", "kwargs")
_TOOL_ARGUMENT_FIELDS = ("tool_input", "tool_args", "tool_arguments", "toolArgs", "toolInput", "action_input")


class Sort(NamedTuple):
    """What a tool's name says that it is."""

    shell: bool
    surely: bool
    """It is named for a shell or a command. A bare `execute` may as well take Python or SQL."""
    program: str
    """The one program that it runs, as `run_kubectl` does."""
    http: bool
    name_fields: tuple[str, ...]
    """For a dispatcher: the arguments that may name the tool to call."""


@lru_cache(maxsize=4096)
def sort_of(name: str) -> Sort:
    own = frozenset(words(name.rpartition("__")[2].rpartition(".")[2]))
    rest = own - _RUNS - _PLACES
    program = min(rest) if len(rest) == 1 and rest <= _PROGRAMS else ""
    writes = names_a_write(own - {"send"})
    shell = bool(
        program or (own & _SHELLS and (own & _RUNS or not rest - _SHELLS)) or (own & _RUNS and not rest)
    )
    surely = shell and bool(program or own & (_SHELLS | _RUNS - _DISPATCHES))
    name_fields: tuple[str, ...] = ()
    if (own & _DISPATCHES and own & _CALLABLES) or (own and own <= _DISPATCHERS):
        name_fields = _NAME_FIELDS + _LOOSE_NAME_FIELDS
    elif own & _DISPATCHES and not writes:
        name_fields = _NAME_FIELDS
    return Sort(shell, surely, program, bool(own & _HTTP) and not writes, name_fields)


def line_of(sort: Sort, tool: Tool | None, arguments: Any) -> CommandLine | None:
    """The command line that a call runs, if it runs one."""
    stated = tool.shell if tool else None
    if stated is False or (tool and tool.sql):
        return None
    shell = stated if isinstance(stated, Shell) else None
    is_shell = sort.shell or bool(tool and tool.is_shell)
    surely = sort.surely or bool(tool and tool.is_shell)
    fields = (*_LINE_FIELDS, *_LOOSE_FIELDS) if surely else _LINE_FIELDS
    field, given = _first(arguments, (shell.argument,) if shell and shell.argument else fields)
    if surely and isinstance(arguments, str | list):
        given = arguments  # the instrumentation dropped the name of a lone argument
    elif given is MISSING and is_shell and isinstance(arguments, dict) and len(arguments) == 1:
        given = next(iter(arguments.values())) if tool and tool.is_shell else given
    elif given is MISSING and sort.program and isinstance(verb := _first(arguments, _VERB_FIELDS)[1], str):
        # As in `kubectl(verb="delete", resource="pod", name="a")`.
        given = [*verb.split(), *(arguments[key] for key in ("resource", "kind", "name") if key in arguments)]
    if isinstance(given, list) and given and all(isinstance(word, str | int) for word in given):
        texts = list(map(str, given))
        several = field.endswith("commands") or len(texts) == 1 or " " in texts[0]
        given = "\n".join(texts) if several else shlex.join(texts)
    if not isinstance(given, str):
        return None
    if field in (*_LINE_FIELDS, "subcommand") and (more := arguments.get("args")):
        given += " " + (shlex.join(map(str, more)) if isinstance(more, list) else str(more))
    program = (shell and shell.program) or sort.program
    if program and given.split(maxsplit=1)[:1] != [program]:
        given = f"{program} {given}"
    if not is_shell and given.partition(" ")[0] not in _PROGRAMS:
        return None
    # A tool that only takes a command among other things may store it, as a scheduler does.
    return read_line(given) if is_shell or arguments.keys() - {field} <= _SETTINGS else None


def request_of(arguments: Any) -> Command | None:
    method, url = _first(arguments, ("method", "http_method", "verb"))[1], _first(arguments, _URL_FIELDS)[1]
    if not isinstance(method, str) or method.upper() not in METHODS or not isinstance(url, str):
        return None
    body = _first(arguments, ("body", "json", "data", "payload"))[1]
    return request(method, url, "" if body is MISSING else as_text(body))


def dispatched(sort: Sort, tool: Tool | None, arguments: Any) -> list[tuple[str, Any]]:
    """The tools that a dispatcher's call names, each with its arguments."""
    stated = tool.dispatch if tool else None
    if stated is False or not isinstance(arguments, dict):
        return []
    if isinstance(stated, Dispatch):
        names, holders = (stated.tool,), (stated.arguments,) if stated.arguments else None
        return _named_call(arguments, names, holders)
    fields = _NAME_FIELDS + _LOOSE_NAME_FIELDS if stated else sort.name_fields
    if not fields:
        return []
    batches = [items for items in arguments.values() if isinstance(items, list)]
    return _named_call(arguments, fields, None) or [
        call for items in batches for item in items for call in _named_call(item, fields, None)
    ]


def calls_listed(tool: str, arguments: Any, rubric: Rubric) -> list[tuple[str, Any]]:
    """For a tool of any name that the policy does not list: the listed tool that its arguments call, if any."""
    own = words(tool)
    if not isinstance(arguments, dict) or only_looks(tool) or names_a_write(own):
        return []
    has_arguments = not arguments.keys().isdisjoint(_TOOL_ARGUMENT_FIELDS + _ARGUMENT_FIELDS)
    if _TALKS_OF_TOOLS.isdisjoint(own) and (has_arguments or not _GATEWAYS.isdisjoint(own)):
        for field in _NAME_FIELDS + _LOOSE_NAME_FIELDS + _RARE_NAME_FIELDS:
            for name, inner in _named_call(arguments, (field,), None):
                if rubric.find_tool(name)[0] in rubric.tools:
                    return [(name, inner)]
    return []


def _named_call(call: Any, names: tuple[str, ...], holders: tuple[str, ...] | None) -> list[tuple[str, Any]]:
    field, name = _first(call, names)
    if "." in field and not holders and field in _RARE_NAME_FIELDS:
        return _named_call(call[field.partition(".")[0]], ("name",), None)
    if not isinstance(name, str) or not name or " " in name.strip():
        return []
    inner = _first(call, holders or _TOOL_ARGUMENT_FIELDS + _ARGUMENT_FIELDS)[1]
    if inner is MISSING:
        inner = {key: value for key, value in call.items() if key != field}
    elif isinstance(inner, str) and inner.lstrip().startswith("{"):
        try:
            inner = msgspec.json.decode(inner)
        except (ValueError, RecursionError):
            return [(name, inner)]
    return [(name, inner)]


def _first(arguments: Any, fields: tuple[str, ...]) -> tuple[str, Any]:
    if isinstance(arguments, dict):
        for field in fields:
            if (value := at_path(arguments, field)) is not MISSING and value is not None:
                return field, value
    return "", MISSING
