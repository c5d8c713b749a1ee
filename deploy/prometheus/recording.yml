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
