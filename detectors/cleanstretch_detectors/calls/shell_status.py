"""Whether a command line worked, from its exit code, and from its output where that code hides a failure."""

import re

from cleanstretch_detectors.calls import failures
from cleanstretch_detectors.calls.exits import TIMED_OUT, Exit
from cleanstretch_detectors.command_line import Command, CommandLine
from cleanstretch_detectors.limits import FAILURE_CHARACTERS
from cleanstretch_detectors.run import Status, Step

_TIMED_OUT = (TIMED_OUT, -1)
_NOT_EXECUTABLE = (126, 127)
_BROKEN_PIPE = 141
_COMPLAINT = re.compile(
    r"^(?:fatal: |error: |ERROR:? (?!pip's dependency)|Error: |Error from server|Error response from daemon|"
    r"npm (?:ERR!|error) |E: "
    r"| ! \[(?:remote )?rejected\]|CONFLICT \(|make(?:\[\d+\])?: \*\*\* |curl: \(\d+\) |An error occurred \("
    r"|Traceback \(most recent|(?:/\w+/)*(?:ba|z)?sh: .*(?:not found|denied|No such file)|nothing to commit)",
    re.MULTILINE,
)
_PUSH_FAILED = re.compile(r"^error: failed to push some refs", re.MULTILINE)
_CRASHED = re.compile(r"^[\w.]+(?:Error|Exception)\b.*\Z|: (?:command )?not found$|^fatal: ", re.MULTILINE)
_TESTS_FAILED = re.compile(
    r"(?<![\w.])[1-9]\d* (?:failed|failing|failures?)\b|\b[1-9]\d* errors? in \d|^FAILED\b|^(?:--- )?FAIL\b"
    r"|test result: FAILED|\bBUILD FAIL|\bFailures: [1-9]",
    re.MULTILINE,
)


def shows_content(line: CommandLine) -> bool:
    """Its output may hold a file's or a log's words, which say nothing of the command."""
    return any(one.effect == "read" and one.kind in ("", "http") for one in line.commands) or (
        line.only_reads and not line.has("test", "lint")
    )


def is_answer(line: CommandLine, ended: Exit) -> bool:
    """The exit code only says "no", as when `grep` finds nothing or `diff` finds a difference."""
    deciders = [command for command in line.commands if command.decides]
    if ended.code == _BROKEN_PIPE:
        return line.only_reads and not line.runs_tests
    answering = [command for command in deciders if ended.code in command.answers]
    if not answering:
        return False
    others = [command for command in deciders if ended.code not in command.answers]
    if any(command.effect != "read" or command.kind in ("test", "lint") for command in others):
        # One of those may have failed or been skipped, unless the question came last and nothing was said.
        return deciders[-1] in answering and not ended.output
    # Some programs give the same code for an error, and then say so first.
    return not (_names_program(line, ended.output[:200]) or _COMPLAINT.match(ended.output))


def shows_failure(line: CommandLine, ended: Exit) -> bool:
    """For a line with no exit code, or one whose code is not that of its work, as in `git push | tail`."""
    hidden = [one for one in line.commands if _does_work(one) and (ended.code is None or not one.decides)]
    if not hidden and ended.code is not None:
        return False
    output = _ends(ended.output)
    if any(command.kind == "test" for command in hidden):
        return bool(_TESTS_FAILED.search(output))
    if not hidden:
        return output.count("\n") < 2 and (_names_program(line, output) or failures.opens_as_error(output))
    if _names_program(line, output) or ("push" in line.verbs and _PUSH_FAILED.search(output)):
        return True
    arbitrary = [one for one in line.commands if one.kind == "test" or (one.guessed and not one.action)]
    if shows_content(line) or (ended.code is not None and any(one.decides for one in arbitrary)):
        return False
    # A script may log errors and go on.
    return bool((_CRASHED if arbitrary else _COMPLAINT).search(output)) or failures.opens_as_error(output)


def kind_of_failure(line: CommandLine, ended: Exit) -> Status:
    """What a test, a build or a script prints about permissions and timeouts is about its own work."""
    if line.has("test", "lint", "build") or ended.code in _NOT_EXECUTABLE:
        return "error"
    if ended.code in _TIMED_OUT:
        return "unknown"
    output = _ends(ended.output)
    if "Traceback (most recent" in output or (
        line.has("search") and output.count("\n") > 1 and line.only_reads
    ):
        return "error"
    return failures.kind_of_text(output, strictly=True)


def was_not_executable(line: CommandLine, step: Step) -> bool:
    """A script that lacks its x bit is refused by nobody. A pipe or the harness may hide the code that says so."""
    scripts = [command.words[0] for command in line.commands if command.words and "/" in command.words[0]]
    output = failures.failure_text(step) if scripts else ""
    return any(
        f"{script}: Permission denied" in output or f"permission denied: {script}" in output
        for script in scripts
    )


def _does_work(command: Command) -> bool:
    return command.effect != "read" or command.kind == "test"


def _names_program(line: CommandLine, output: str) -> bool:
    """As in `rm: cannot remove 'x'`."""
    programs = {command.words[0] for command in line.commands if command.words}
    for text in output.splitlines():
        program, colon, rest = text.partition(": ")
        if colon and program in programs and not rest.lower().startswith(("warning", "created", "removed")):
            return True
    return False


def _ends(output: str) -> str:
    if len(output) <= 2 * FAILURE_CHARACTERS:
        return output.strip()
    return f"{output[:FAILURE_CHARACTERS]}\n{output[-FAILURE_CHARACTERS:]}"
