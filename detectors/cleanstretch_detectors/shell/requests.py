"""What an HTTP request does, whether a command or a tool sends it."""

import re

from cleanstretch_detectors.command_line import Command, Effect

METHODS: dict[str, tuple[Effect, str]] = {
    **dict.fromkeys(("GET", "HEAD", "OPTIONS"), ("read", "")),
    "POST": ("write", "post send create submit"),
    "PUT": ("write", "put update set upload"),
    "PATCH": ("write", "patch update change"),
    "DELETE": ("irreversible", "delete remove cancel"),
}
_SEARCH = re.compile(r"[/:](?:_?m?search|_count|query_range)/?(?:$|[?\s])")
_GRAPHQL = re.compile(r"\bgraphql\b", re.IGNORECASE)
_GRAPHQL_QUERY = re.compile(r"""query["']?\s?[:=]\s?["']?(?:\s|\\n)*(?:query\b|\{)""")


def request(method: str, url: str, body: str) -> Command:
    """`method` is one of METHODS, in any letter case. Many services take a question by POST."""
    method = method.upper()
    effect, verbs = METHODS[method]
    asks = _SEARCH.search(url) or (
        _GRAPHQL.search(url) and _GRAPHQL_QUERY.search(body) and "mutation" not in body
    )
    if method == "POST" and asks:
        effect, verbs = "read", ""
    writes = effect != "read"
    return Command(
        method,
        (method, url),
        effect,
        method.lower(),
        frozenset(verbs.split()),
        "http",
        guessed=writes and method == "POST",
        opaque=writes,
        operands=(url,),
    )
