"""Policy values that say how to reach another system. Secrets in them are named, never written out."""

import os
import re
from collections.abc import Callable, Iterator
from urllib.parse import parse_qsl, urlsplit

from cleanstretch.model.errors import PolicyError
from cleanstretch.model.policy.privacy import Redaction
from cleanstretch_detectors.rubric.base import Mistake

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
HTTP = ("http", "https")

ByEnvironment = str | dict[str, str]
"""One value, or one for each environment, with `"*"` for the rest."""


def expanded(setting: str) -> str:
    """The text with each `${NAME}` replaced by that environment variable. Raises PolicyError if one is not set."""

    def value(variable: re.Match[str]) -> str:
        # A secret that came from a file often ends in a newline.
        if text := os.environ.get(variable[1], "").strip():
            return text
        raise PolicyError(f"The environment variable {variable[1]} is not set.")

    return VARIABLE.sub(value, setting)


def each_value(setting: ByEnvironment) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each value, after the keys that lead to it."""
    if isinstance(setting, str):
        yield (), setting
    else:
        yield from (((environment,), value) for environment, value in setting.items())


def mistakes_in(setting: ByEnvironment, problem: Callable[[str], str], *path: str) -> Iterator[Mistake]:
    for keys, value in each_value(setting):
        if "${" in VARIABLE.sub("", value):
            yield (*path, *keys), "write an environment variable as ${NAME}"
        elif found := problem(value):
            yield (*path, *keys), found


def secret_problem(value: str) -> str:
    return "" if VARIABLE.search(value) else "keep the secret in an environment variable, and write ${NAME}"


def is_secret_name(name: str) -> bool:
    return Redaction().sensitivity(name) is not None


def scheme_of(url: str) -> str:
    """The URL's scheme, or empty if an environment variable supplies it."""
    return "" if url.startswith("${") else url.partition(":")[0].lower()


def url_problem(url: str, schemes: tuple[str, ...]) -> str:
    if url.startswith("${"):
        return ""
    if scheme_of(url) not in schemes or "://" not in url:
        return f"begin it with {' or '.join(f'{scheme}://' for scheme in schemes)}"
    try:
        parts = urlsplit(url)
    except ValueError:
        return "this is not a URL"
    if parts.scheme in HTTP and not parts.hostname:
        return "it names no host"
    secrets = [parts.password, *(value for name, value in parse_qsl(parts.query) if is_secret_name(name))]
    return next(filter(None, (secret_problem(secret) for secret in secrets if secret)), "")
