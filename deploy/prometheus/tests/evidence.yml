# promtool test rules evidence.yml
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m

tests:
  - name: a stretch breaks in production
    interval: 1m
    external_labels: &pages {cleanstretch_url: 'https://ledger.example.com'}
    input_series:
      - series: cleanstretch_last_stretch_break_timestamp_seconds{agent="support",environment="production",action="refund"}
        values: 0x4 295x60
      - series: cleanstretch_last_stretch_break_timestamp_seconds{agent="support",environment="staging",action="refund"}
        values: 0x4 295x60
    alert_rule_test:
      - {eval_time: 5m, alertname: CleanstretchStretchBroken, exp_alerts: []}
      - eval_time: 6m
        alertname: CleanstretchStretchBroken
        exp_alerts:
          - exp_labels: {agent: support, environment: production, action: refund, severity: ticket}
            exp_annotations:
              summary: 'The clean stretch of support for refund broke in production'
              link: https://ledger.example.com/runs?agent=support&environment=production
      - {eval_time: 36m, alertname: CleanstretchStretchBroken, exp_alerts: []}

  - name: the evidence is met, and later lost
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_promotion_ready{agent="support",action="refund",instance="a"}
        values: 0x4 1x10 0x20
      - series: cleanstretch_promotion_ready{agent="support",action="refund",instance="b"}
        values: 0x4 1x10 0x20
      - series: cleanstretch_demotion_recommended{agent="support",action="refund"}
        values: 0x19 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: CleanstretchPromotionEvidenceMet, exp_alerts: []}
      - eval_time: 10m
        alertname: CleanstretchPromotionEvidenceMet
        exp_alerts:
          - exp_labels: {agent: support, action: refund, severity: info}
            exp_annotations:
              summary: 'support has the evidence to move refund up a rung'
              link: https://ledger.example.com/
      - {eval_time: 10m, alertname: CleanstretchDemotionRecommended, exp_alerts: []}
      - eval_time: 25m
        alertname: CleanstretchDemotionRecommended
        exp_alerts:
          - exp_labels: {agent: support, action: refund, severity: ticket}
            exp_annotations:
              summary: 'The evidence no longer supports the rung of support for refund'
              link: https://ledger.example.com/

  - name: a quarter of the runs become unknown
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_runs_total{agent="support",environment="production",path="pass",instance="a"}
        values: 0+3x90
      - series: cleanstretch_runs_total{agent="support",environment="production",path="unknown",instance="a"}
        values: 0x29 0+1x60
    alert_rule_test:
      - {eval_time: 30m, alertname: CleanstretchUnknownRunsRising, exp_alerts: []}
      - eval_time: 80m
        alertname: CleanstretchUnknownRunsRising
        exp_alerts:
          - exp_labels: {agent: support, environment: production, severity: ticket}
            exp_annotations:
              summary: '25% of the runs of support in production cannot be judged'
              link: https://ledger.example.com/runs?agent=support&environment=production

  - name: a second replica does not make a few unknown runs look like many
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_runs_total{agent="support",environment="production",path="unknown",instance="a"}
        values: 0+0.5x90
      - series: cleanstretch_runs_total{agent="support",environment="production",path="unknown",instance="b"}
        values: 0+0.5x90
      - series: cleanstretch_runs_total{agent="support",environment="production",path="pass",instance="a"}
        values: 0x90
    alert_rule_test:
      - {eval_time: 80m, alertname: CleanstretchUnknownRunsRising, exp_alerts: []}
    promql_expr_test:
      - expr: round(agent_environment:cleanstretch_runs:increase30m)
        eval_time: 80m
        exp_samples:
          - labels: '{agent="support",environment="production"}'
            value: 15

  - name: one agent stops while another goes on and a third has never run
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_last_run_timestamp_seconds{agent="support",environment="production"}
        values: 60x90
      - series: cleanstretch_last_run_timestamp_seconds{agent="busy",environment="production"}
        values: 0+60x90
      - series: cleanstretch_last_run_timestamp_seconds{agent="new",environment="production"}
        values: 0x90
    alert_rule_test:
      - {eval_time: 60m, alertname: CleanstretchAgentSilent, exp_alerts: []}
      - eval_time: 70m
        alertname: CleanstretchAgentSilent
        exp_alerts:
          - exp_labels: {agent: support, environment: production, severity: ticket}
            exp_annotations:
              summary: 'support has sent no run from production for over an hour'
              link: https://ledger.example.com/runs?agent=support&environment=production

  - name: one probe keeps failing and another fails once
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_probe_errors_total{agent="support",probe="refunded"}
        values: 1+1x30
      - series: cleanstretch_probe_errors_total{agent="support",probe="emailed"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 10m, alertname: CleanstretchProbeFailing, exp_alerts: []}
      - eval_time: 20m
        alertname: CleanstretchProbeFailing
        exp_alerts:
          - exp_labels: {agent: support, probe: refunded, severity: ticket}
            exp_annotations:
              summary: 'The probe refunded cannot check the outcomes of support'
              link: https://ledger.example.com/runs?agent=support

  - name: runs crash
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_spans_total
        values: 0+10x120
      - series: cleanstretch_crashed_runs_total{agent="quiet",environment="production"}
        values: 4x39 5x80
      - series: cleanstretch_crashed_runs_total{agent="quiet",environment="eval"}
        values: 0+1x120
      - series: cleanstretch_crashed_runs_total{agent="unlisted",environment="production"}
        values: _x40 1x80
      - series: cleanstretch_crashed_runs_total{agent="busy",environment="production"}
        values: 0x39 1x40 2+5x40
      - series: cleanstretch_runs_total{agent="busy",environment="production",path="pass"}
        values: 0+100x120
    alert_rule_test:
      - {eval_time: 10m, alertname: CleanstretchRunsCrashing, exp_alerts: []}
      - eval_time: 45m
        alertname: CleanstretchRunsCrashing
        exp_alerts:
          - exp_labels: {agent: quiet, environment: production, severity: ticket}
            exp_annotations:
              summary: 'Runs of quiet are crashing in production'
              link: https://ledger.example.com/runs?agent=quiet&environment=production&crashed=true
          - exp_labels: {agent: unlisted, environment: production, severity: ticket}
            exp_annotations:
              summary: 'Runs of unlisted are crashing in production'
              link: https://ledger.example.com/runs?agent=unlisted&environment=production&crashed=true
      - {eval_time: 75m, alertname: CleanstretchRunsCrashing, exp_alerts: []}
      - eval_time: 100m
        alertname: CleanstretchRunsCrashing
        exp_alerts:
          - exp_labels: {agent: busy, environment: production, severity: ticket}
            exp_annotations:
              summary: 'Runs of busy are crashing in production'
              link: https://ledger.example.com/runs?agent=busy&environment=production&crashed=true
