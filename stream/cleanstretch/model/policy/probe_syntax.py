"""The three small notations of a probe: references to a run's values, `{name}` in a path, `:name` in SQL."""

import re
from typing import NamedTuple

PATH_PARAMETER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")
_PATH = re.compile(r"/(?:[A-Za-z0-9._~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*")
_SQL_PIECE = re.compile(
    r"""(?<!\w)[eE]'(?:[^'\\]|\\.|'')*+'|'[^']*+'|"[^"]*+"|--[^\n]*+|/\*.*?\*/|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"""
    r"|::|:(?P<parameter>[A-Za-z_][A-Za-z0-9_]*)",
    re.DOTALL,
)
_OF_RUN = re.compile(r"run\.((?:trace_id|tenant|conversation|job|case)|labels\..+)")
_OF_CALL = re.compile(r"(?:(.+?)\.)??(arguments|result)(?:\.(.+))?")


class Reference(NamedTuple):
    tool: str
    """Empty for the call that the probe follows, and for the run."""
    part: str
    """`arguments`, `result` or `run`."""
    path: str


def parse_reference(text: str) -> Reference:
    if of_run := _OF_RUN.fullmatch(text):
        return Reference("", "run", of_run[1])
    if of_call := _OF_CALL.fullmatch(text):
        return Reference(of_call[1] or "", of_call[2], of_call[3] or "")
    raise ValueError(
        f"{text!r} names no value of the run; write it like arguments.id, result.id, get_order.result.total "
        "or run.tenant (also trace_id, conversation, job, case and labels.NAME). A constant goes under `equals`"
    )


def path_problem(template: str) -> str:
    if template.startswith("//") or not _PATH.fullmatch(PATH_PARAMETER.sub("x", template)):
        return (
            "write a path under the target's URL, like /tickets/{id}, with other characters percent-encoded"
        )
    return ""


def sql_parameters(statement: str) -> list[str]:
    return list(dict.fromkeys(filter(None, (piece["parameter"] for piece in _SQL_PIECE.finditer(statement)))))


def with_numbered_parameters(statement: str) -> str:
    """`$1` for the first of `sql_parameters`, and so on."""
    numbers = {name: f"${at}" for at, name in enumerate(sql_parameters(statement), 1)}
    return _SQL_PIECE.sub(lambda piece: numbers.get(piece["parameter"], piece[0]), statement)


def sql_problem(statement: str) -> str:
    """Catches a mistake early. What keeps a probe from writing is its read-only connection."""
    bare = _SQL_PIECE.sub(" ", statement).strip().rstrip(";")
    if ";" in bare or not re.match(r"(?i)[(\s]*(?:select|with)\b", bare):
        return "a probe only reads: write one SELECT statement"
    if PATH_PARAMETER.search(bare):
        return "write a parameter in SQL as :name"
    return ""
