# Every web replica reports the same ledger, so replicas are merged with max before anything is summed.
groups:
  - name: cleanstretch-recording
    rules:
      - record: agent_environment_path:cleanstretch_runs:rate5m
        expr: max by (agent, environment, path) (rate(cleanstretch_runs_total[5m]))

      - record: agent_environment_detector_severity:cleanstretch_findings:rate5m
        expr: max by (agent, environment, detector, severity) (rate(cleanstretch_findings_total[5m]))

      - record: agent_environment_path:cleanstretch_runs:increase30m
        expr: max by (agent, environment, path) (increase(cleanstretch_runs_total[30m]))

      - record: agent_environment:cleanstretch_runs:increase30m
        expr: sum by (agent, environment) (agent_environment_path:cleanstretch_runs:increase30m)

      - record: agent_environment:cleanstretch_unknown_runs:ratio30m
        expr: |
          sum by (agent, environment) (agent_environment_path:cleanstretch_runs:increase30m{path="unknown"})
          / (agent_environment:cleanstretch_runs:increase30m > 0)

      # What a Collector gave up: refused for good, or met by a full queue.
      - record: instance_exporter:otelcol_dropped_records:sum
        expr: |
          sum by (instance, exporter) (
            {__name__=~"otelcol_exporter_(send|enqueue)_failed_(spans|log_records)(_total)?", exporter=~".+/cleanstretch"}
          )

      - record: agent_environment:cleanstretch_unfinished_writes:standing
        expr: |
          sum by (agent, environment) (
            max by (agent, environment, severity) (
              cleanstretch_findings_total{detector="unfinished_write", severity=~"line|fault"}
            )
          )
          - (
            max by (agent, environment) (cleanstretch_withdrawn_findings_total{detector="unfinished_write"})
            or 0 * max by (agent, environment) (cleanstretch_findings_total{detector="unfinished_write"})
          )
