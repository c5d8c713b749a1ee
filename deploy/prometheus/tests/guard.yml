# promtool test rules guard.yml
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m

tests:
  - name: a prevented crossing informs, and pages nobody
    interval: 1m
    external_labels: &pages {cleanstretch_url: 'https://ledger.example.com'}
    input_series:
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="support",environment="production",detector="write_before_verify",basis="prevented"}
        values: _x5 295x30
    alert_rule_test:
      - {eval_time: 7m, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - eval_time: 7m
        alertname: CleanstretchCrossingPrevented
        exp_alerts:
          - exp_labels: {agent: support, environment: production, detector: write_before_verify, basis: prevented, severity: info}
            exp_annotations:
              summary: 'The guard stopped support from crossing a line in production: write_before_verify'
              link: https://ledger.example.com/runs?agent=support&environment=production&prevented=true
      - {eval_time: 21m, alertname: CleanstretchCrossingPrevented, exp_alerts: []}

  - name: a hold makes one alert until it is lifted, also that of a whole agent
    interval: 1m
    external_labels: *pages
    input_series:
      - {series: 'cleanstretch_held{agent="support",action="refund_order"}', values: 1x9 0x5}
      - {series: 'cleanstretch_held{agent="support",action="*"}', values: 0x4 1x4 0x5}
      - {series: 'cleanstretch_guard_decisions_total{agent="support",decision="allow"}', values: 7x15}
      - {series: 'cleanstretch_held{agent="unguarded",action="refund_order"}', values: 1x15}
    alert_rule_test:
      - eval_time: 3m
        alertname: CleanstretchActionHeld
        exp_alerts:
          - exp_labels: {agent: support, action: refund_order, severity: ticket}
            exp_annotations: {summary: support is held at approve for refund_order, link: 'https://ledger.example.com/'}
      - eval_time: 8m
        alertname: CleanstretchActionHeld
        exp_alerts:
          - exp_labels: {agent: support, action: '*', severity: ticket}
            exp_annotations: {summary: 'support is held at approve for *', link: 'https://ledger.example.com/'}
      - {eval_time: 12m, alertname: CleanstretchActionHeld, exp_alerts: []}

  - name: an unfinished write alerts until it ends, or for half an hour
    interval: 1m
    external_labels: *pages
    input_series:
      - {series: cleanstretch_spans_total, values: 0+1x90}
      - series: cleanstretch_findings_total{agent="support",environment="production",detector="unfinished_write",severity="fault"}
        values: 3x4 4x34 5x50
      - series: cleanstretch_withdrawn_findings_total{agent="support",environment="production",detector="unfinished_write"}
        values: _x10 1x80
    alert_rule_test:
      - {eval_time: 3m, alertname: CleanstretchWriteUnfinished, exp_alerts: []}
      - eval_time: 6m
        alertname: CleanstretchWriteUnfinished
        exp_alerts: &unfinished
          - exp_labels: {agent: support, environment: production, severity: ticket}
            exp_annotations:
              summary: A write of support in production began and has not ended
              link: https://ledger.example.com/runs?agent=support&environment=production&detector=unfinished_write
      - {eval_time: 12m, alertname: CleanstretchWriteUnfinished, exp_alerts: []}
      - {eval_time: 42m, alertname: CleanstretchWriteUnfinished, exp_alerts: *unfinished}
      - {eval_time: 72m, alertname: CleanstretchWriteUnfinished, exp_alerts: []}
