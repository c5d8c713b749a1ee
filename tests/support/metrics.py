"""A ledger's metrics, as Prometheus's own parser reads them."""

from prometheus_client.parser import text_string_to_metric_families

from cleanstretch.server.metrics.exposition import ledger_metrics


def scraped(ledger):
    return list(text_string_to_metric_families(ledger_metrics(ledger).decode()))
