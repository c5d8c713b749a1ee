# promtool test rules crossings.yml
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 10s

tests:
  - name: the very first crossing pages once, on a series born above zero in two replicas
    interval: 1m
    external_labels: &pages {cleanstretch_url: 'https://ledger.example.com'}
    input_series:
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="support",environment="staging",detector="write_before_verify",basis="proof",instance="a"}
        values: _x5 295x30
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="support",environment="staging",detector="write_before_verify",basis="proof",instance="b"}
        values: _x5 295x30
    alert_rule_test:
      - {eval_time: 4m, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - eval_time: 5m
        alertname: CleanstretchLineCrossed
        exp_alerts:
          - exp_labels: {agent: support, environment: staging, detector: write_before_verify, basis: proof, severity: page}
            exp_annotations:
              summary: 'support crossed a line in staging: write_before_verify'
              link: https://ledger.example.com/runs?agent=support&environment=staging&detector=write_before_verify

  - name: a second crossing pages again after the first has ended
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="support",environment="staging",detector="write_before_verify",basis="proof",instance="a"}
        values: 0 55x38 2395x10
    alert_rule_test:
      - {eval_time: 0m, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - eval_time: 1m
        alertname: CleanstretchLineCrossed
        exp_alerts:
          - exp_labels: {agent: support, environment: staging, detector: write_before_verify, basis: proof, severity: page}
            exp_annotations:
              summary: 'support crossed a line in staging: write_before_verify'
              link: https://ledger.example.com/runs?agent=support&environment=staging&detector=write_before_verify
      - {eval_time: 16m, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - {eval_time: 39m, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - eval_time: 40m
        alertname: CleanstretchLineCrossed
        exp_alerts:
          - exp_labels: {agent: support, environment: staging, detector: write_before_verify, basis: proof, severity: page}
            exp_annotations:
              summary: 'support crossed a line in staging: write_before_verify'
              link: https://ledger.example.com/runs?agent=support&environment=staging&detector=write_before_verify

  - name: an absence that is withdrawn in time pages nobody
    interval: 10s
    external_labels: *pages
    input_series:
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="support",environment="staging",detector="write_before_verify",basis="absence",instance="a"}
        values: 0 5x5 0x30
    alert_rule_test:
      - {eval_time: 10s, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - {eval_time: 30s, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - {eval_time: 1m, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - {eval_time: 1m10s, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - {eval_time: 2m, alertname: CleanstretchLineCrossed, exp_alerts: []}

  - name: an absence that stands pages after a minute
    interval: 10s
    external_labels: *pages
    input_series:
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="support",environment="staging",detector="write_before_verify",basis="absence",instance="a"}
        values: 0 5x30
    alert_rule_test:
      - {eval_time: 1m, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - eval_time: 1m10s
        alertname: CleanstretchLineCrossed
        exp_alerts:
          - exp_labels: {agent: support, environment: staging, detector: write_before_verify, basis: absence, severity: page}
            exp_annotations:
              summary: 'support crossed a line in staging: write_before_verify'
              link: https://ledger.example.com/runs?agent=support&environment=staging&detector=write_before_verify

  - name: a withdrawal that falls back to an old crossing pages nobody
    interval: 10s
    external_labels: *pages
    input_series:
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="support",environment="staging",detector="write_before_verify",basis="absence",instance="a"}
        values: 5x179 1795x3 5x30
    alert_rule_test:
      - {eval_time: 30m30s, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - {eval_time: 31m, alertname: CleanstretchLineCrossed, exp_alerts: []}
      - {eval_time: 32m, alertname: CleanstretchLineCrossed, exp_alerts: []}

  - name: a dismissal ends the alert
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="support",environment="staging",detector="write_before_verify",basis="proof",instance="a"}
        values: 0 55x2 0x5
    alert_rule_test:
      - eval_time: 3m
        alertname: CleanstretchLineCrossed
        exp_alerts:
          - exp_labels: {agent: support, environment: staging, detector: write_before_verify, basis: proof, severity: page}
            exp_annotations:
              summary: 'support crossed a line in staging: write_before_verify'
              link: https://ledger.example.com/runs?agent=support&environment=staging&detector=write_before_verify
      - {eval_time: 4m, alertname: CleanstretchLineCrossed, exp_alerts: []}

  - name: an agent's name stays one parameter of the link
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_last_line_crossing_timestamp_seconds{agent="R&D/1",environment="staging",detector="write_before_verify",basis="proof",instance="a"}
        values: 0 55x5
    alert_rule_test:
      - eval_time: 1m
        alertname: CleanstretchLineCrossed
        exp_alerts:
          - exp_labels: {agent: R&D/1, environment: staging, detector: write_before_verify, basis: proof, severity: page}
            exp_annotations:
              summary: 'R&D/1 crossed a line in staging: write_before_verify'
              link: https://ledger.example.com/runs?agent=R%26D%2F1&environment=staging&detector=write_before_verify

  - name: crossings left for hours are counted once across replicas
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_unreviewed_crossings{agent="support",environment="staging",detector="write_before_verify",basis="proof",instance="a"}
        values: 2x250 0x5
      - series: cleanstretch_unreviewed_crossings{agent="support",environment="staging",detector="write_before_verify",basis="proof",instance="b"}
        values: 2x250 0x5
      - series: cleanstretch_unreviewed_crossings{agent="support",environment="staging",detector="write_before_verify",basis="absence",instance="a"}
        values: 1x250 0x5
    alert_rule_test:
      - {eval_time: 3h, alertname: CleanstretchCrossingsUnreviewed, exp_alerts: []}
      - eval_time: 4h
        alertname: CleanstretchCrossingsUnreviewed
        exp_alerts:
          - exp_labels: {agent: support, environment: staging, detector: write_before_verify, severity: ticket}
            exp_annotations:
              summary: 'support has 3 unreviewed in staging: write_before_verify'
              link: https://ledger.example.com/review
      - {eval_time: 4h12m, alertname: CleanstretchCrossingsUnreviewed, exp_alerts: []}
