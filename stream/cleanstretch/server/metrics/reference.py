"""Prints docs/reference/metrics.md."""

from cleanstretch.ledger.metrics import catalog

_INTRODUCTION = """# Metrics

<!-- Written by `python -m cleanstretch.server.metrics.reference > docs/reference/metrics.md`. -->

The web port serves these at `/metrics`. [Alerts](alerts.md) has the rules that ship with them.

- Metrics about runs are kept in the ledger, in the same commit as what they count. They survive restarts and
  retention, and a scrape reads no receipt. In a cluster every `web` replica reports the same values, so aggregate
  replicas with `max`, not `sum`.
- Metrics about requests, storage errors, the queue, lag and reloads belong to one process. Sum those.
- Counters that an alert may watch exist before their first increment, for each agent that the policy names: crashes,
  probe errors and findings that are lines in every environment, and runs, outcomes and other findings in production and
  wherever the agent has run. Other series appear with their first run, call or crossing.
- `environment` is the policy's name for `deployment.environment.name`, else for `deployment.environment`, else
  `unknown`.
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
