"""Programs whose effect is in what they are given: a request, SQL or a script."""

import re
from collections.abc import Callable

from cleanstretch_detectors.command_line import Command
from cleanstretch_detectors.shell.catalog import Arguments, as_read
from cleanstretch_detectors.shell.parsing import is_file
from cleanstretch_detectors.shell.requests import METHODS, request
from cleanstretch_detectors.sql import read
from cleanstretch_detectors.sql.reading import NO_TENANCY

Reader = Callable[[Command, Arguments, str | None], Command]
"""Refines what the catalog says of a command, given its arguments and its input."""

SQL_ACTIONS = ("sql-write", "sql-delete")
_DIALECTS = {"psql": "postgres", "mysql": "mysql", "sqlite3": "sqlite", "duckdb": "duckdb"}
_SHOWS = re.compile(
    r"^[ \t]*(?:\\(?:d\w*|l|x|c|conninfo|timing|pset|q)\+?|\.(?:tables|schema|headers?|mode|indexes|dump|quit))"
    r"(?:[ \t].*)?$",
    re.MULTILINE,
)
_CLIENT_COMMAND = re.compile(r"^[ \t]*[\\.][a-z!]", re.MULTILINE)
_DESTROYS = ("DELETE", "DROP", "TRUNCATE")
_SED_ACTS = re.compile(r"(?:^|[;{\n\d$/])[ \t]*[gpiI]*(?:[wW] +[\w/.~$-]+\s*(?:$|[;}\n])|e(?:$|[ ;]))")
_AWK_ACTS = re.compile(r"""system\s*\(|\|\s*getline|\bprintf?\b[^;{}]{0,200}(?:>|\|)\s*["$a-zA-Z]""")
_AWK_STRING = re.compile(r'"[^"\n]*"')
_CURL_BODIES = ("--data", "--data-raw", "--data-binary", "--data-urlencode", "--json", "--form")


def _unknown(command: Command) -> Command:
    return command._replace(effect="write", action="", kind="", guessed=True, opaque=True)


def _as_request(command: Command, method: str, urls: list[str], body: list[str]) -> Command:
    if method.upper() not in METHODS:
        return _unknown(command)
    sent = request(method, " ".join(urls), " ".join(body))
    return command._replace(
        effect=sent.effect,
        action=f"{command.action}-{sent.action}",
        verbs=sent.verbs,
        guessed=sent.guessed,
        opaque=sent.opaque,
    )


def _saving(command: Command, saves: bool) -> Command:
    if saves and command.effect == "read":
        verbs = frozenset({"download", "save", "fetch"})
        return command._replace(effect="write", action="download", verbs=verbs, kind="edit")
    return command


def _curl(command: Command, arguments: Arguments, stdin: str | None) -> Command:
    if arguments.has("--config"):
        return _unknown(command)
    body = arguments.values(*_CURL_BODIES)
    implied = (
        "PUT" if arguments.has("--upload-file") else "POST" if body and not arguments.has("--get") else "GET"
    )
    method = (arguments.values("--request") or [implied])[-1]
    command = _as_request(command, method, arguments.operands + arguments.values("--url"), body)
    return _saving(command, arguments.has("--remote-name") or any(map(is_file, arguments.values("--output"))))


def _wget(command: Command, arguments: Arguments, stdin: str | None) -> Command:
    body = arguments.values("--post-data", "--post-file", "--body-data")
    method = (arguments.values("--method") or ["POST" if body else "GET"])[-1]
    saves = not arguments.has("--spider") and all(map(is_file, arguments.values("--output-document")))
    return _saving(_as_request(command, method, arguments.operands, body), saves)


def _httpie(command: Command, arguments: Arguments, stdin: str | None) -> Command:
    operands = arguments.operands
    stated = bool(operands) and operands[0].upper() in METHODS
    url, items = operands[stated : stated + 1], operands[stated + 1 :]
    body = [item for item in items if "==" not in item and ("=" in item or "@" in item)]
    body += [stdin] if stdin else []
    return _as_request(command, operands[0] if stated else "POST" if body else "GET", url, body)


def _forge_api(command: Command, arguments: Arguments, stdin: str | None) -> Command:
    body = arguments.values("-f", "-F", "--field", "--raw-field", "--input")
    method = (arguments.values("-X", "--method") or ["POST" if body else "GET"])[-1]
    return _as_request(command, method, list(command.operands), body)


def _sql(command: Command, arguments: Arguments, stdin: str | None) -> Command:
    dialect = _DIALECTS[command.name]
    if arguments.has("--list"):
        return as_read(command)
    texts = arguments.values("--command", "--execute", "-cmd")
    texts += arguments.operands[1:] if dialect in ("sqlite", "duckdb") else []
    texts = texts or ([stdin] if stdin else [])
    if not texts or arguments.has("--file", "-init"):
        return _unknown(command)
    statements = tuple(filter(None, (_SHOWS.sub("", text).strip().removesuffix("\\G") for text in texts)))
    if any(map(_CLIENT_COMMAND.search, statements)):
        return _unknown(command)
    command = command._replace(sql=statements, dialect=dialect)
    readings = [read(text, dialect, NO_TENANCY) for text in statements]
    if writes := {write.split()[0].upper() for reading in readings for write in reading.writes}:
        destroys = not writes.isdisjoint(_DESTROYS)
        return command._replace(
            effect="irreversible" if destroys else "write",
            action=SQL_ACTIONS[destroys],
            verbs=frozenset(map(str.lower, writes)),
            guessed=False,
        )
    return _unknown(command) if any(one.unread or one.doubt for one in readings) else as_read(command)


def _sed(command: Command, arguments: Arguments, stdin: str | None) -> Command:
    scripts = arguments.values("--expression") or arguments.operands[:1]
    acts = arguments.has("--file") or any(map(_SED_ACTS.search, scripts))
    return _unknown(command) if acts and command.effect == "read" else command


def _awk(command: Command, arguments: Arguments, stdin: str | None) -> Command:
    script = _AWK_STRING.sub('""', "".join(arguments.operands[:1]))
    acts = arguments.has("-f") or _AWK_ACTS.search(script)
    return _unknown(command) if acts and command.effect == "read" else command


def _tee(command: Command, arguments: Arguments, stdin: str | None) -> Command:
    return command if any(map(is_file, arguments.operands)) else as_read(command)._replace(kind="filter")


REQUESTERS: dict[str, Reader] = {
    "curl": _curl,
    "wget": _wget,
    "http": _httpie,
    "gh api": _forge_api,
    "glab api": _forge_api,
}
READERS: dict[str, Reader] = {
    **REQUESTERS,
    **dict.fromkeys(_DIALECTS, _sql),
    "sed": _sed,
    "awk": _awk,
    "tee": _tee,
}
