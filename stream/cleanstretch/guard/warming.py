"""Does, when a guard is made, whatever the first call would otherwise wait for."""

from cleanstretch_detectors.languages.language import codes, language, signature
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.shell import read_line
from cleanstretch_detectors.sql import read
from cleanstretch_detectors.sql.reading import NO_TENANCY

_QUERY = "SELECT a FROM t JOIN u ON t.b = u.b WHERE t.c = 1"


def warm_readers(rubric: Rubric) -> None:
    """Any agent may have a shell, listed or not, and a command may hold SQL in its client's dialect."""
    read_line(f"sudo git status && psql -c '{_QUERY}' && mysql -e '{_QUERY}' && sqlite3 db '{_QUERY}'")
    for code in codes():
        signature(code)
        language(code)
    layout = rubric.tenant.layout if rubric.tenant else NO_TENANCY
    declared = {tool.sql.dialect or "" for tool in rubric.tools.values() if tool.sql}
    for dialect in {"", "postgres", "mysql", "sqlite", *declared}:
        read(_QUERY, dialect, layout)


def rehearsal(rubric: Rubric) -> list[dict[str, object]]:
    """A conversation that calls every tool, and ends with a reply."""
    names = [*rubric.tools, "send_message"]
    messages: list[dict[str, object]] = [
        {"role": "system", "content": "Help the user."},
        {"role": "user", "content": "Please update order A-100, and tell kim@example.com."},
    ]
    for number, name in enumerate(names):
        call = {"id": str(number), "name": name, "arguments": {"order_id": "A-100"}}
        result = "Error: that did not work." if number % 2 else '{"status": "ok", "total": 12.5}'
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": str(number), "content": result},
        ]
    return [*messages, {"role": "assistant", "content": "I have updated order A-100, and sent 12.50."}]
