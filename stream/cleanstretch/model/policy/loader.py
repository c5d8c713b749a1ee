"""Reads the policy, or any other YAML file, into its model. Every mistake is reported at once."""

import io
import json
from collections.abc import Iterator
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError, PolicyError
from cleanstretch.model.policy import yaml_tree
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.policy.yaml_tree import KeyPath, Node, Problem
from cleanstretch.model.policy.yaml_types import typed

M = TypeVar("M", bound=BaseModel)

_MOST_SHOWN = 100
_ABOUT_SHAPE = ("_type", "_parsing", "missing", "extra_forbidden", "literal_error", "enum", "none_required")
"""Endings of pydantic's error types that `typed` has reported, or that come from a union's other branches."""


def load_policy(path: str | PathLike[str]) -> Policy:
    return read_model(path, Policy)


def parse_policy(text: str, name: str = "policy") -> Policy:
    return parse_model(text, Policy, name)


def read_model(path: str | PathLike[str], model: type[M], error: type[CleanstretchError] = PolicyError) -> M:
    """Raises `error`, with a line of `file:line: key: message` for each mistake."""
    return parse_model(read_text(path, error), model, str(path), error)


def read_text(path: str | PathLike[str], error: type[CleanstretchError] = PolicyError) -> str:
    try:
        with (
            Path(path).open("rb") as raw,
            io.TextIOWrapper(raw, json.detect_encoding(raw.peek()[:4])) as file,
        ):
            return file.read(limits.POLICY_BYTES + 1)
    except OSError as cause:
        raise error(f"{path}: cannot be read: {cause.strerror}") from None
    except UnicodeError:
        raise error(f"{path}: is not UTF-8 or UTF-16 text; save it as UTF-8") from None


def parse_model(text: str, model: type[M], name: str, error: type[CleanstretchError] = PolicyError) -> M:
    if len(text) > limits.POLICY_BYTES:
        raise error(f"{name}: is larger than the limit of {limits.POLICY_BYTES // limits.MIB} MiB")
    try:
        root, problems = yaml_tree.parse(text)
    except yaml_tree.UnreadableError as cause:
        raise error(_report(name, [cause.problem])) from None
    schema = _schema(model)
    version = schema.get("properties", {}).get("version", {}).get("const")
    if root is None:
        raise error(f"{name}: is empty" + (f"; it must start with `version: {version}`" if version else ""))
    if version and (newer := _newer_version(root, version)):
        raise error(_report(name, [newer]))
    data, mistyped = typed(root, schema)
    problems += mistyped
    try:
        result = model.model_validate(data)
    except ValidationError as cause:
        problems += _broken_rules(cause, root, mistyped)
    if problems:
        raise error(_report(name, problems))
    return result


@cache
def _schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema()


def _newer_version(root: Node, known: int) -> Problem | None:
    """Reports a file from a newer version. Its unknown keys are not mistakes, so nothing else is reported."""
    node = root.value.get("version") if isinstance(root.value, dict) else None
    if node and isinstance(node.value, str) and node.value[:9].isdecimal() and int(node.value[:9]) > known:
        message = f"this release reads version {known}, not {node.value[:9]}; upgrade cleanstretch"
        return Problem(node.line, ("version",), message)
    return None


def _broken_rules(cause: ValidationError, root: Node, mistyped: list[Problem]) -> Iterator[Problem]:
    """The mistakes that the models' own bounds and validators found."""
    errors = cause.errors(include_url=False)
    reported = {problem.path for problem in mistyped}
    specific = [error for error in errors if not error["type"].endswith(_ABOUT_SHAPE)]
    for error in specific or ([] if mistyped else errors):
        line, path = _locate(root, error["loc"])
        if path not in reported:
            if error["type"].endswith("too_short") and error["ctx"]["min_length"] == 1:
                error["msg"] = "must not be empty"
            yield Problem(
                line, path, error["msg"].removeprefix("Value error, ").replace("Input should", "must")
            )


def _locate(node: Node, location: KeyPath) -> tuple[int, KeyPath]:
    """Follows a pydantic location through the file, passing over the names of union branches."""
    line, path = node.line, []
    for part in location:
        if isinstance(node.value, dict) and isinstance(part, str) and part in node.value:
            line, node = node.key_lines[part], node.value[part]
        elif isinstance(node.value, list) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = node.line
        else:
            continue
        path.append(part)
    return line, tuple(path)


def _report(name: str, problems: list[Problem]) -> str:
    # A mistake under an anchor is told once, however many aliases repeat it.
    distinct: dict[Problem, Problem] = {}
    for problem in problems:
        distinct.setdefault(problem._replace(path=problem.path[-2:]), problem)
    ordered = sorted(distinct.values(), key=lambda problem: problem.line)
    lines = [f"{name}:{line}: {_dotted(path)}{message}" for line, path, message in ordered[:_MOST_SHOWN]]
    if len(ordered) > _MOST_SHOWN:
        lines.append(f"{name}: and {len(ordered) - _MOST_SHOWN} more mistakes")
    return "\n".join(lines)


def _dotted(path: KeyPath) -> str:
    parts = (
        f"[{part}]" if isinstance(part, int) else f".{part[:80] if part.isprintable() else repr(part[:80])}"
        for part in path
    )
    return "".join(parts).removeprefix(".") + ": " if path else ""
