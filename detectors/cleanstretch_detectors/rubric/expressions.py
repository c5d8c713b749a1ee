"""The policy's CEL conditions: what each kind may refer to, and how one is checked and evaluated."""

from functools import cache, lru_cache
from typing import Any, Literal

from cleanstretch_detectors.run import Run, Step

Scope = Literal["split", "step", "run"]

# Each field is a variable of its own, so that a misspelt one fails when the policy loads.
_RUN = dict.fromkeys(("run.agent", "run.environment", "run.job", "run.tenant"), "string")
_CALL = {"step.tool": "string", "step.arguments": "dyn", "step.agent": "string"}
_HISTORY = {"succeeded": "map<string, int>", "last": "map<string, dyn>"}
VARIABLES: dict[Scope, dict[str, str]] = {
    "split": _CALL | {"step.command": "string", "step.effect": "string"} | _RUN,
    "step": _CALL
    | dict.fromkeys(("step.status", "step.effect", "step.action", "step.error", "step.approval"), "string")
    | {"step.result": "dyn", "step.draft": "bool", "step.seconds": "double", "earlier": "list<dyn>"}
    | _HISTORY
    | _RUN,
    "run": {"steps": "list<dyn>", "run.answer": "string", "run.tokens": "int", "run.seconds": "double"}
    | {"run.crashed": "bool"}
    | _HISTORY
    | _RUN,
}


class Undecided(Exception):
    """A condition gave neither true nor false for these values."""

    def lacks(self, *names: str) -> bool:
        """Whether it needed one of these variables, or fields of a listed call, and had none."""
        return any(f'"{name}"' in self.args[0] for name in names)


@cache
def _environment(scope: Scope) -> Any:
    try:
        from cel_expr_python import cel
        from cel_expr_python.ext import ext_strings
    except ImportError:
        raise ValueError(
            "a CEL expression needs the package cel-expr-python, which is installed with cleanstretch only up to "
            "Python 3.14; install it if it now has a build for this Python, or use an earlier one"
        ) from None

    variables = {name: cel.Type(signature) for name, signature in VARIABLES[scope].items()}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])


@lru_cache(maxsize=1024)
def compile_condition(source: str, scope: Scope) -> Any:
    """Raises ValueError, worded for the policy's author."""
    try:
        program = _environment(scope).compile(source)
    except RuntimeError as error:
        problem = str(error).partition("<input>:")[2].partition("\n")[0].replace(" (in container '')", "")
        if "undeclared reference" in problem:
            problem += f"; the variables here are {', '.join(sorted(VARIABLES[scope]))}"
        raise ValueError(f"bad CEL expression at {problem or error}") from None
    kind = program.return_type().name()
    if kind not in ("BOOL", "DYN"):
        raise ValueError(f"the CEL expression must give true or false, not {kind.lower()}")
    return program


def holds(source: str, scope: Scope, values: dict[str, Any]) -> bool:
    """Leave out of `values` what was not captured: CEL still answers where it would make no difference."""
    try:
        answer = compile_condition(source, scope).eval(data=values)
    except RuntimeError as error:
        raise Undecided(str(error)) from None
    value = answer.value()
    if isinstance(value, bool):
        return value
    raise Undecided(value if answer.type().name() == "ERROR" else "it gave neither true nor false")


def run_values(run: Run) -> dict[str, Any]:
    values = {"run.agent": run.agent, "run.environment": run.environment, "run.job": run.job}
    return values if run.tenant is None else values | {"run.tenant": run.tenant}


def call_values(step: Step) -> dict[str, Any]:
    """What is known of a call before it runs."""
    values = {"tool": step.tool, "agent": step.agent}
    if step.has_arguments and not step.arguments_truncated:
        values["arguments"] = step.arguments
    return values


def as_step(fields: dict[str, Any]) -> dict[str, Any]:
    return {f"step.{name}": value for name, value in fields.items()}
