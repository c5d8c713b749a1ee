"""The ledger's metrics, read at each scrape from tallies and short index lookups, never from receipts."""

from collections.abc import Iterable, Iterator
from itertools import product

from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector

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


class LedgerCollector(Collector):
    """Blocks, and may raise StorageError."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Family]:
        declared = {metric.name: metric for metric in catalog.declared()}
        series: dict[Metric, dict[Labels, float]] = {}
        for metric, labels in _expected(self._ledger.policy):
            series.setdefault(metric, {})[labels] = 0
        for name, labels, total in counters.every_series(self._ledger.store):
            if name in declared:
                series.setdefault(declared[name], {})[labels] = total
        self._add_crossings(series)
        for metric, labels, value in evidence.samples(self._ledger):
            series.setdefault(metric, {})[labels] = value
        for metric, values in series.items():
            yield _family(metric, values)

    def _add_crossings(self, series: dict[Metric, dict[Labels, float]]) -> None:
        """Both gauges exist for every detector that can cross a line, or has."""
        unreviewed = series.get(catalog.UNREVIEWED_CROSSINGS, {})
        counted = {
            labels[:3]: total
            for labels, total in series.get(catalog.FINDINGS, {}).items()
            if labels[3] == "line"
        }
        known = {(*who, basis) for who in counted for basis in _BASES}
        known.update(labels for labels in unreviewed if labels[3] in _BASES)
        prevented = {
            (*labels[:3], "prevented")
            for labels in series.get(catalog.FINDINGS, {})
            if labels[3] == "prevented"
        }
        prevented.update(labels for labels in unreviewed if labels[3] == "prevented")
        known |= prevented
        series[catalog.UNREVIEWED_CROSSINGS] = {labels: unreviewed.get(labels, 0) for labels in sorted(known)}
        series[catalog.LAST_CROSSING] = {
            labels: findings.last_crossing(self._ledger.store, *labels) / 1e9
            if labels in prevented or counted.get(labels[:3]) or unreviewed.get(labels)
            else 0
            for labels in sorted(known)
        }


def _expected(policy: Policy) -> Iterator[tuple[Metric, Labels]]:
    """Series that exist before their first increment, since Prometheus sees no rise in one born at 1."""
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
    yield from evidence.counted_series(policy)
    for (agent, rubric), environment in product(
        policy.agents.items(), (*policy.environment_names, "unknown")
    ):
        if agent == "*":
            continue
        yield catalog.CRASHED_RUNS, (agent, environment)
        for path in ("pass", "fail", "unknown"):
            yield catalog.RUNS, (agent, environment, path)
            for outcome in ("pass", "fail"):
                yield catalog.OUTCOMES, (agent, environment, outcome, path)
        for probe in rubric.outcomes.probes:
            yield catalog.PROBE_ERRORS, (agent, probe)
        for detector, severity in _finding_labels(rubric, environment):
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


def _family(metric: Metric, values: dict[Labels, float]) -> Family:
    name = metric.name.removesuffix("_total") if metric.kind == "counter" else metric.name
    family = Family(name, metric.help, metric.kind)
    for suffix, labels, value in (
        _histogram(metric, values) if metric.kind == "histogram" else _plain(metric, values)
    ):
        family.add_sample(metric.name + suffix, labels, value)
    return family


_Sample = tuple[str, dict[str, str], float]


def _plain(metric: Metric, values: dict[Labels, float]) -> Iterable[_Sample]:
    return (("", dict(zip(metric.labels, labels, strict=True)), value) for labels, value in values.items())


def _histogram(metric: Metric, values: dict[Labels, float]) -> Iterator[_Sample]:
    """Each count is stored under its own bucket's bound, and Prometheus wants them cumulative."""
    parts: dict[Labels, dict[str, float]] = {}
    for labels, value in values.items():
        parts.setdefault(labels[:-1], {})[labels[-1]] = value
    for labels, stored in parts.items():
        named = dict(zip(metric.labels, labels, strict=True))
        total = stored.pop("sum", 0)
        for bound in (*metric.buckets, float("inf")):
            count = sum(value for under, value in stored.items() if float(under) <= bound)
            yield "_bucket", named | {"le": "+Inf" if bound == float("inf") else str(float(bound))}, count
        yield "_count", named, sum(stored.values())
        yield "_sum", named, total
