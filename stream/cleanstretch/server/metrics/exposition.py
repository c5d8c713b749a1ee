"""The ledger's metrics, read at each scrape from tallies and short index lookups, never from receipts."""

from bisect import bisect_left
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import accumulate, product

from cleanstretch.ledger.evidence.actions import PRODUCTION
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.tables import counters, findings
from cleanstretch.ledger.tables.counters import Labels
from cleanstretch.model.policy.policy import AgentPolicy, Policy
from cleanstretch.server.metrics import evidence
from cleanstretch_detectors import detector_severities
from cleanstretch_detectors.rubric import for_environment

_BASES = ("proof", "absence")
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def ledger_metrics(ledger: Ledger) -> bytes:
    """In Prometheus's text format. Blocks, and may raise StorageError."""
    declared = {metric.name: metric for metric in catalog.declared()}
    series: dict[Metric, dict[Labels, float]] = {}
    for name, labels, total in counters.every_series(ledger.store):
        if name in declared:
            series.setdefault(declared[name], {})[labels] = total
    with_findings = {labels[:2] for labels in series.get(catalog.FINDINGS, ())}
    at_work = with_findings | {labels[:2] for labels in series.get(catalog.RUNS, ())}
    for metric, labels in _expected(ledger.policy, at_work):
        series.setdefault(metric, {}).setdefault(labels, 0)
    _add_crossings(ledger, series)
    for metric, labels, value in evidence.samples(ledger, {agent for agent, _ in with_findings}):
        series.setdefault(metric, {})[labels] = value
    return "".join(line for metric, values in series.items() for line in _lines(metric, values)).encode()


def _add_crossings(ledger: Ledger, series: dict[Metric, dict[Labels, float]]) -> None:
    """Both gauges exist for each detector that has crossed a line. Alerts read their values, not their rise."""
    unreviewed = series.get(catalog.UNREVIEWED_CROSSINGS, {})
    counted = {
        labels[:3]: total
        for labels, total in series.get(catalog.FINDINGS, {}).items()
        if labels[3] == "line" and total
    }
    known = {(*who, basis) for who in counted for basis in _BASES}
    known.update(labels for labels in unreviewed if labels[3] in _BASES)
    prevented = {
        (*labels[:3], "prevented") for labels in series.get(catalog.FINDINGS, {}) if labels[3] == "prevented"
    }
    prevented.update(labels for labels in unreviewed if labels[3] == "prevented")
    known |= prevented
    series[catalog.UNREVIEWED_CROSSINGS] = {labels: unreviewed.get(labels, 0) for labels in sorted(known)}
    series[catalog.LAST_CROSSING] = {
        labels: findings.last_crossing(ledger.store, *labels) / 1e9
        if labels in prevented or counted.get(labels[:3]) or unreviewed.get(labels)
        else 0
        for labels in sorted(known)
    }


def _expected(policy: Policy, at_work: Container[Labels]) -> Iterator[tuple[Metric, Labels]]:
    """Counters that an alert may watch. They start at zero, since Prometheus sees no rise in one born at 1.

    `at_work` are the agents and environments that have had a run or a finding.
    """
    for metric in (catalog.SPANS, catalog.REVISIONS, catalog.OPEN_TRACES, catalog.POISON_MESSAGES):
        yield metric, ()
    yield catalog.EXPIRED_MESSAGES, ()
    for cause in ("expired", "replaced"):
        yield catalog.KAFKA_GAPS, (cause,)
    for reason in ("age", "size", "erasure"):
        yield catalog.REMOVED_RECEIPTS, (reason,)
    for reason in ("no_agent_work", "frozen"):
        yield catalog.DROPPED_SPANS, (reason,)
    for metric in (catalog.WAITING_PROBES, catalog.WAITING_WEBHOOKS, catalog.WEBHOOK_ERRORS):
        yield metric, ()
    for result in ("delivered", "cancelled", "expired", "overflowed", "gone"):
        yield catalog.WEBHOOK_MESSAGES, (result,)
    for (agent, rubric), environment in product(
        policy.agents.items(), (*policy.environment_names, "unknown")
    ):
        if agent == "*":
            continue
        is_watched = environment == PRODUCTION or (agent, environment) in at_work
        yield catalog.CRASHED_RUNS, (agent, environment)
        if is_watched:  # Lucky passes, which a dashboard counts.
            yield catalog.RUN_VERDICTS, (agent, environment, "fail", "pass")
        for path in ("pass", "fail", "unknown") if is_watched else ():
            yield catalog.RUNS, (agent, environment, path)
            for outcome in ("pass", "fail"):
                yield catalog.OUTCOMES, (agent, environment, outcome, path)
        for probe in rubric.outcomes.probes:
            yield catalog.PROBE_ERRORS, (agent, probe)
        for detector, severity in _finding_labels(rubric, environment):
            if is_watched or severity == "line":
                yield catalog.FINDINGS, (agent, environment, detector, severity)


def _finding_labels(rubric: AgentPolicy, environment: str) -> Iterator[tuple[str, str]]:
    """Each detector with every severity that it can be counted under."""
    severities = detector_severities(rubric, environment)
    yield from severities.items()
    for tool in rubric.tools.values():
        for detector, setting in tool.severity.items():
            level = for_environment(setting, environment)
            if level and level != "off" and detector in severities:
                yield detector, level
    yield from ((waiver.detector, "note") for waiver in rubric.waivers if waiver.detector in severities)
    if for_environment(rubric.mode, environment) == "observe":
        yield from ((detector, "observed") for detector in severities)


def _lines(metric: Metric, values: dict[Labels, float]) -> Iterator[str]:
    """Written here, since the client library checks every name on every line, which doubles a scrape's cost."""
    yield f"# HELP {metric.name} {metric.help}\n# TYPE {metric.name} {metric.kind}\n"
    if metric.kind == "histogram":
        yield from _histogram(metric, values)
        return
    for labels, value in values.items():
        named = f"{{{_pairs(metric.labels, labels)}}}" if labels else ""
        yield f"{metric.name}{named} {float(value)}\n"


def _histogram(metric: Metric, values: dict[Labels, float]) -> Iterator[str]:
    """Each count is stored under its own bucket's bound, and Prometheus wants them cumulative."""
    parts: dict[Labels, dict[str, float]] = {}
    for labels, value in values.items():
        parts.setdefault(labels[:-1], {})[labels[-1]] = value
    bounds = [*(str(float(bound)) for bound in metric.buckets), "+Inf"]
    for labels, stored in parts.items():
        named, total = _pairs(metric.labels, labels), stored.pop("sum", 0)
        # Labels go in the order of their names, `le` too.
        before, _, after = _pairs((*metric.labels, "le"), (*labels, "")).partition('le=""')
        counts = [0.0] * len(bounds)
        for bound, count in stored.items():
            counts[bisect_left(metric.buckets, float(bound))] += count
        for bound, count in zip(bounds, accumulate(counts), strict=True):
            yield f'{metric.name}_bucket{{{before}le="{bound}"{after}}} {count}\n'
        yield f"{metric.name}_count{{{named}}} {sum(counts)}\n{metric.name}_sum{{{named}}} {float(total)}\n"


@lru_cache(maxsize=16384)
def _pairs(names: Labels, values: Labels) -> str:
    pairs = sorted(zip(names, values, strict=True))
    return ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in pairs)
