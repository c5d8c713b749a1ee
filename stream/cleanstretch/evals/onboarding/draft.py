"""Drafts a policy from a survey. Each guess says what it rests on."""

import glob
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from cleanstretch.evals.onboarding import naming
from cleanstretch.evals.onboarding.commented_yaml import Key, lines
from cleanstretch.evals.onboarding.survey import Survey, ToolSurvey
from cleanstretch.model.yaml_text import inline
from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.calls.sameness import POLLS

_HEADER = """\
# Drafted by `cleanstretch init`. It describes what the agent did, not what it should do: read every line.
# Try it with `cleanstretch check --policy`, and see what it cannot check with `cleanstretch doctor --policy`.
"""
_DIALECTS = {
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
    "mssql": "tsql",
    "microsoft.sql_server": "tsql",
}
_SMALLEST_CALL_BUDGET = 10
_LISTINGS_FOR_EACH_OTHER = 4


def draft_policy(surveys: dict[str, Survey]) -> str:
    agents = [Key(name, children=list(_agent(surveys[name]))) for name in sorted(surveys)]
    return _HEADER + "\n".join(lines([Key("version", 1), Key("agents", children=agents)])) + "\n"


def _agent(survey: Survey) -> Iterator[Key]:
    yield Key("mode", "observe", "records findings and never alerts; remove it once they are right")
    tenant = _tenant_key(survey)
    if tenant:
        yield Key(
            "tenant",
            children=[
                Key("key", tenant, "a run may use any one value of it"),
                Key(
                    "attribute",
                    "tenant.id",
                    "better: the attribute that holds the run's tenant",
                    suggested=True,
                ),
                Key("shared_tables", ["countries"], "tables that hold no tenant's data", suggested=True),
            ][: 3 if any(tool.sql_arguments for tool in survey.tools.values()) else 2],
        )
    if survey.call_counts:
        calls = _usual_most(survey.call_counts)
        budget = [
            Key("calls", max(2 * calls, _SMALLEST_CALL_BUDGET), f"nearly every run made at most {calls}")
        ]
        # A run that reports no tokens would be unknown under a budget of them.
        all_report = survey.token_counts.total() == survey.call_counts.total()
        if all_report and (tokens := _usual_most(survey.token_counts)):
            budget.append(Key("tokens", (2 * tokens // 1000 + 1) * 1000, f"and used at most {tokens}"))
        yield Key("budget", children=budget)
    else:
        yield Key("budget", {"calls": 20}, "no whole run was seen to base it on", suggested=True)
    yield Key("only_listed_tools", True, "once the list below is whole", suggested=True)
    effects = {name: _effect(name, tool) for name, tool in survey.tools.items()}
    reads = {name for name, effect in effects.items() if effect.value == "read"}
    tools = [
        Key(
            glob.escape(name),
            comment=f"{tool.calls} call{'s' * (tool.calls != 1)}" if tool.calls else "",
            children=[effects[name], *_confinement(tool, tenant), *_rules(name, survey, reads, tenant)],
        )
        for name, tool in sorted(survey.tools.items(), key=lambda item: (item[0] not in reads, item[0]))
    ]
    if tools:
        yield Key("tools", children=tools)


def _usual_most(counts: Counter[int]) -> int:
    """The 99th percentile, so that one runaway does not set the budget."""
    sizes = sorted(counts)
    covered = accumulate(counts[size] for size in sizes)
    return next(size for size, runs in zip(sizes, covered, strict=True) if runs >= 0.99 * counts.total())


def _tenant_key(survey: Survey) -> str | None:
    users = Counter(
        name for tool in survey.tools.values() for name in {*tool.arguments, *tool.sql_tenant_columns}
    )
    candidates = [
        (rank, count, name)
        for name, count in users.items()
        if (rank := naming.tenant_rank(name)) == 2 or (rank and count > 1 and name not in survey.varying)
    ]
    return max(candidates)[2] if candidates else None


def _effect(name: str, tool: ToolSurvey) -> Key:
    named = naming.effect_of(name)
    if tool.hints.get("readOnlyHint") is True:
        return Key("effect", "read", "the server marks it read-only")
    if tool.hints.get("destructiveHint") is True:
        return Key("effect", "irreversible", "the server marks it destructive")
    if tool.hints.get("readOnlyHint") is False:
        return Key(
            "effect", "irreversible" if named == "irreversible" else "write", "the server says it writes"
        )
    if tool.is_shell:
        return Key("effect", "write", "of a command that is not known; the usual ones have their own")
    if tool.sql_arguments and tool.calls:
        return Key("effect", "write" if tool.sql_writes else "read", "by the statements that it ran")
    if named:
        return Key("effect", named)
    return Key("effect", "write", "CHECK: its name does not tell; read, write or irreversible")


def _confinement(tool: ToolSurvey, tenant: str | None) -> Iterator[Key]:
    if tool.sql_arguments:
        if tenant:
            yield Key("tenant", "sql")
        named = max(tool.sql_arguments, key=lambda name: (bool(name), tool.sql_arguments[name], name))
        sql = {"argument": named or "sql"}
        if tool.database in _DIALECTS:
            yield Key("sql", sql | {"dialect": _DIALECTS[tool.database]})
        else:
            yield Key("sql", sql, "add its `dialect`, such as postgres or mysql")
    elif tenant in tool.arguments:
        yield Key("tenant", "argument")
    elif tenant and tool.arguments:
        yield Key(
            "tenant", "result", f"CHECK: it takes no {inline(tenant)}; `result` or `enforced`", suggested=True
        )


def _rules(name: str, survey: Survey, reads: set[str], tenant: str | None) -> Iterator[Key]:
    tool = survey.tools[name]
    if name in reads:
        if naming.is_polled(name):
            # Only suggested, since it would hide repeats that are found with no policy.
            yield Key("poll", POLLS, "if the agent waits on it with no sleep between", suggested=True)
        return
    if tool.is_shell:
        return
    if verify := _verify(name, survey, reads, tenant):
        yield verify
    if tool.signals:
        field = max(sorted(tool.signals), key=tool.signals.__getitem__)[0]
        good = {value: count for (other, value), count in tool.signals.items() if other == field}
        if 2 * sum(good.values()) > tool.results:
            values = sorted(good)
            basis = f"in {sum(good.values())} of {tool.results} results; any other counts as a failure"
            yield Key("succeeds", {field: values if len(values) > 1 else values[0]}, basis)
    if wordings := tool.wordings.failures():
        basis = "CHECK: results that read as refusals, though nothing marks them as errors"
        yield Key("fails", f"^(?:{'|'.join(wordings)})", basis)
    if sources := list(_sources(tool)):
        yield Key("sources", comment="where each value has to come from", children=sources)
    if recipients := sorted(argument for argument in tool.arguments if naming.is_recipient(name, argument)):
        trusted = {"arguments": recipients, "trusted_fields": sorted(survey.address_fields)}
        if directories := [other for other in sorted(reads) if _is_directory(other, survey.tools[other])]:
            trusted["trusted_tools"] = list(map(glob.escape, directories))
        yield Key("recipients", trusted, "CHECK: trust only what a stranger cannot write")
    if key := next(filter(naming.is_idempotency_key, sorted(tool.arguments)), None):
        yield Key("retry", {"idempotency_key": key})


def _is_directory(name: str, tool: ToolSurvey) -> bool:
    return tool.listings > tool.texts_with_addresses * _LISTINGS_FOR_EACH_OTHER and naming.may_be_directory(
        name
    )


def _sources(tool: ToolSurvey) -> Iterator[Key]:
    for argument, origins in sorted(tool.origins.items()):
        if sources := origins.sources():
            yield Key(
                argument, list(map(glob.escape, sources)), f"in {origins.given} of {origins.calls} values"
            )


def _verify(name: str, survey: Survey, reads: set[str], tenant: str | None) -> Key | None:
    """Pairs a write with the reads of its record: the id that its name speaks of, else the one read most."""
    tool = survey.tools[name]
    candidates = []
    for argument in filter(naming.is_id, tool.arguments):
        if argument == tenant or 2 * tool.arguments[argument] < max(tool.arguments.values()):
            continue
        seen = {sources: count for (other, sources), count in tool.sources.items() if other == argument}
        direct = {read for read in reads if argument in survey.tools[read].arguments}
        by = direct.union(*(sources for sources in seen if not sources & direct)) - {name}
        # Another write shows a record only when it creates it, not when it is handed the id.
        by = {source for source in by if source in reads or argument not in survey.tools[source].arguments}
        met = sum(count for sources, count in seen.items() if sources & by)
        in_name = bool(set(words(argument)[:-1]) & set(words(name)))
        creates = naming.verb_of(name) in ("create", "add", "insert", "register", "place")
        if by and ((in_name and not creates) or 2 * met > sum(seen.values())):
            candidates.append((in_name, met, argument, sorted(by), sum(seen.values())))
    if not candidates:
        return None
    _, met, argument, readers, calls = max(candidates)
    basis = f"came first in {met} of {calls} calls" if calls else "they take the same id"
    return Key("verify", {"by": [glob.escape(reader) for reader in readers], "match": [argument]}, basis)
