"""What `cleanstretch hook` adds to each call of a coding agent."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.speed.checks import require, require_equal
from benchmarks.speed.report import Table, Target, times
from tests.support.hooks import runtime_folder

_CALLS = 200
_BARE = [sys.executable, "-c", "pass"]
_HOOK = [Path(sys.executable).with_name("cleanstretch"), "hook", "claude-code", "--no-record"]


def _timed(command, env, event):
    started = time.perf_counter()
    done = subprocess.run(command, input=json.dumps(event).encode(), env=env, capture_output=True, check=True)
    return 1000 * (time.perf_counter() - started), done.stdout


def hook(scale):
    """A coding agent's hook, from start to exit, beside a Python that does nothing."""
    spent = {"A bare Python": [], "Before a call": [], "After a call": []}
    with runtime_folder() as folder:
        env = os.environ | {"XDG_RUNTIME_DIR": str(folder)}
        first, _ = _timed(_HOOK, env, {"hook_event_name": "UserPromptSubmit", "prompt": "Tidy up."})
        for number in range(max(10, round(_CALLS * scale))):
            line = (
                f"git push --force origin b{number}" if number % 10 == 9 else f"grep -n a{number} a.py | head"
            )
            call = {"tool_name": "Bash", "tool_input": {"command": line}, "tool_use_id": f"c{number}"}
            spent["A bare Python"].append(_timed(_BARE, env, call)[0])
            before, answer = _timed(_HOOK, env, {"hook_event_name": "PreToolUse", **call})
            require_equal(f"whether `{line}` was asked about", b'"ask"' in answer, "push" in line)
            result = {"tool_response": {"stdout": f"line {number}\n" * 100}}
            spent["Before a call"].append(before)
            spent["After a call"].append(
                _timed(_HOOK, env, {"hook_event_name": "PostToolUse", **call, **result})[0]
            )
        require(any(folder.glob("*/*.pid")), "no background process answered")
    medians = {name: median(all_spent) for name, all_spent in spent.items()}
    bare = medians["A bare Python"]
    rows = [
        [name, one, times(one / bare)]
        for name, one in (medians | {"The first, which starts it": first}).items()
    ]
    target = Target("A hook against a bare Python's start", max(medians.values()) / bare, "x", 3)
    return Table("A coding agent's hook", ["Process", "Median ms", "Against a bare Python"], rows, [target])
