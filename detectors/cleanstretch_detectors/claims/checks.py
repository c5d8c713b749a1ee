"""Whether the tests, the build and the linter were run, and how they ended."""

import re
from functools import lru_cache

from cleanstretch_detectors.languages.language import ACTION
from cleanstretch_detectors.languages.stems import name_words
from cleanstretch_detectors.languages.words import words
from cleanstretch_detectors.limits import FAILURE_CHARACTERS
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text

TEST, BUILD = ACTION + "test", ACTION + "build"
_NAMED = {
    TEST: words("test tests pytest jest unittest unittests suite specs ci"),
    BUILD: words("build compile"),
    ACTION + "lint": words("lint linter linters typecheck mypy ruff eslint"),
}
_RUNNING = words(
    "run exec execute rerun unit integration e2e all project code app runner check checks pipeline smoke regression"
)
_FAILED = re.compile(
    r"\b[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?)\b|(?-i:\bFAIL(?:ED|URE)?\b)"
    r"|\b(?:failed|failures|errors|exit_?code|return_?code)\"?(?:: ?|=)(?:[1-9]|\[[^\]])"
    r"|\"(?:status|result|conclusion|outcome)\":\"(?:fail|error)|\"(?:passed|success|ok)\":false|no tests ran",
    re.IGNORECASE,
)
_BUILD_FAILED = re.compile(r"build fail|compilation (?:fail|error)|could not compile", re.IGNORECASE)
_PASSED = re.compile(r"\b[1-9]\d* (?:tests? )?pass(?:ed|ing)\b|^OK\b", re.MULTILINE)


@lru_cache(maxsize=4096)
def check_named_by(tool: str) -> str:
    """`run_tests` runs one, and `order_lab_test` does not."""
    own = set(name_words(tool.rpartition("__")[2].rpartition(".")[2]))
    for kind, names in _NAMED.items():
        if own & names and (own <= names | _RUNNING or (kind == TEST and {"run", "tests"} <= own)):
            return kind
    return ""


def checks_run_by(step: Step) -> list[str]:
    if step.line:
        return [ACTION + command.kind for command in step.line.commands if ACTION + command.kind in _NAMED]
    return [kind] if (kind := check_named_by(step.tool)) else []


class CheckRuns:
    """Of one kind."""

    def __init__(self) -> None:
        self.latest: Step | None = None
        self.has_passed = False
        self.failing: Step | None = None
        """The latest run, if it failed."""
        self.unrepaired: Step | None = None
        """A run that failed, with no write and no pass of the same run since. A narrower one may have passed."""

    @property
    def build_failed(self) -> bool:
        step = self.failing
        return step is not None and bool(
            _BUILD_FAILED.search(as_text([step.error, step.result])[-FAILURE_CHARACTERS:])
        )

    def add(self, step: Step) -> None:
        text = as_text(step.result)[-FAILURE_CHARACTERS:] if step.has_result else ""
        failed = bool(_FAILED.search(text))
        if step.failed or step.status in ("error", "denied"):
            is_compound = step.line is not None and len(step.line.commands) > 1
            failed = failed or not (is_compound and _PASSED.search(text))
        self.latest, self.failing = step, step if failed else None
        self.has_passed |= not failed
        if failed or (self.unrepaired and self.unrepaired.arguments_digest == step.arguments_digest):
            self.unrepaired = self.failing
