"""Prints docs/reference/metrics.md."""

from cleanstretch.ledger.metrics import catalog

_INTRODUCTION = """# Metrics

<!-- Written by `python -m cleanstretch.server.metrics.reference > docs/reference/metrics.md`. -->

The web port serves these at `/metrics`.

- Metrics about runs are kept in the ledger, so they survive restarts and retention. Every `web` replica
  reports the same values: merge replicas with `max` before any `sum`. Those about requests, storage errors,
  the queue, lag and reloads belong to one process.
- Counters that an alert watches start at zero for each agent in the policy. Other series appear with their
  first run, call or crossing.
- A label takes the values that the policy names, and a [limited number](limits.md) of others. The rest are `other`.

| Name | Type | Labels | Meaning |
| --- | --- | --- | --- |
"""


def reference_page() -> str:
    return _INTRODUCTION + "".join(
        f"| `{metric.name}` | {metric.kind} | {', '.join(metric.labels)} | {metric.help} |\n"
        for metric in catalog.declared()
    )


if __name__ == "__main__":
    print(reference_page(), end="")
