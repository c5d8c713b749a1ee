"""The OTLP receivers, which `serve` and the cluster's gateway share."""
