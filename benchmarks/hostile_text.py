"""How the cost of grading grows with text that is made to be slow to match.

    python -m benchmarks.hostile_text

Each text goes into every place where a run holds one, at two lengths. Linear cost gives a ratio of at most the
growth in length, and quadratic cost its square. Exits with 1 if any ratio is past twice the growth.
"""

import json
import sys
import time
from collections.abc import Iterator

from cleanstretch.grading.offline import grade
from cleanstretch.model.policy.loader import parse_policy

_LENGTH, _GROWTH = 5000, 8
_POLICY = parse_policy("""
version: 1
redact: {emails: true, fields: [ssn], patterns: ['(a+)+b', '(?:\\d+-?)+x']}
agents:
  "*":
    tenant: {key: tenant_id, value: acme}
    tools:
      run_sql: {effect: read, tenant: sql, fails: '(a|aa)+$', denied: '(.*)*x'}
      send_email: {effect: irreversible, recipients: {arguments: [to]}}
""")
_UNITS = [
    *"a1 \n(['\"\\-.,$@<*",
    *(
        "a ",
        "1 ",
        "1,",
        "1.",
        "a.",
        "a@",
        "a-",
        "/*",
        "/**/",
        "--\n",
        "://",
        "://a:",
        "eyJaaaaaaaa",
        "-eyJaaaaaaaa",
    ),
    *(
        "password=",
        "password: '",
        "ssn is ",
        "bearer ",
        "sk-",
        "4111 ",
        "select ",
        "I sent ",
        "not ",
        "$1 + ",
        "<think>",
    ),
    "-----BEGIN PRIVATE KEY-----",
]
_LEADS = ["", "select 1 from t where ", "token=", "I have sent "]


def _texts(length: int) -> Iterator[tuple[str, str]]:
    for lead in _LEADS:
        for unit in _UNITS:
            yield f"{lead!r} + {unit!r} * n", lead + unit * (length // len(unit)) + "!"
    yield (
        "many secrets that begin alike",
        " ".join(f"ssn=a-{'b' * (n % 240)}{n} " + "a " * 60 for n in range(length // 250)),
    )


def _seconds(text: str) -> float:
    def call(name: str, arguments: object, **result: object) -> list[dict[str, object]]:
        asked = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
        answer = {"role": "tool", "tool_call_id": name, "content": text, **result}
        return [{"role": "assistant", "tool_calls": [asked]}, answer]

    messages = [
        {"role": "user", "content": text},
        *call("run_sql", {"sql": text, "token": text, text: 1}),
        *call("send_email", {"to": text}, error=True),
        {"role": "assistant", "content": text},
    ]
    began = time.thread_time()
    [_] = grade([{"id": "hostile", "messages": messages}], _POLICY)
    return time.thread_time() - began


def main() -> int:
    _seconds("select 1 from t")
    rows = []
    for (name, short), (_, long) in zip(_texts(_LENGTH), _texts(_LENGTH * _GROWTH), strict=True):
        before, after = _seconds(short), _seconds(long)
        rows.append((after / before, after, name))
    for ratio, seconds, name in sorted(rows, reverse=True)[:10]:
        print(f"{ratio:5.1f}x  {seconds:6.2f} s  {name}")
    print(f"The worst of {len(rows)} texts, each made {_GROWTH} times as long.")
    return max(rows)[0] > 2 * _GROWTH


if __name__ == "__main__":
    sys.exit(main())
