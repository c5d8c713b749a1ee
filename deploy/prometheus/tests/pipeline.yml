# promtool test rules pipeline.yml
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m

tests:
  - name: the only web replica stops
    interval: 1m
    external_labels: &pages {cleanstretch_url: 'https://ledger.example.com'}
    input_series:
      - series: cleanstretch_spans_total
        values: 0+1x9 stale
      - series: up{job="cleanstretch",instance="web:4319"}
        values: 1x9 0x10
    alert_rule_test:
      - {eval_time: 9m, alertname: CleanstretchDown, exp_alerts: []}
      - eval_time: 12m
        alertname: CleanstretchDown
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: 'No cleanstretch process reports the ledger, so no crossing can alert'
      - {eval_time: 12m, alertname: CleanstretchProcessDown, exp_alerts: []}
      - eval_time: 15m
        alertname: CleanstretchProcessDown
        exp_alerts:
          - exp_labels: {job: cleanstretch, instance: "web:4319", severity: ticket}
            exp_annotations:
              summary: 'The cleanstretch process at web:4319 does not answer'

  - name: the very first refusal alerts, and so does a later one
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_refused_requests_total{reason="overloaded"}
        values: _x5 1x29 2x10
      - series: cleanstretch_refused_requests_total{reason="too_large"}
        values: 0x45
    alert_rule_test:
      - {eval_time: 4m, alertname: CleanstretchSpansRefused, exp_alerts: []}
      - eval_time: 5m
        alertname: CleanstretchSpansRefused
        exp_alerts:
          - exp_labels: {reason: overloaded, severity: ticket}
            exp_annotations:
              summary: 'cleanstretch is refusing OTLP requests: overloaded'
              link: https://ledger.example.com/runs
      - {eval_time: 20m, alertname: CleanstretchSpansRefused, exp_alerts: []}
      - eval_time: 35m
        alertname: CleanstretchSpansRefused
        exp_alerts:
          - exp_labels: {reason: overloaded, severity: ticket}
            exp_annotations:
              summary: 'cleanstretch is refusing OTLP requests: overloaded'
              link: https://ledger.example.com/runs

  - name: storage fails once, and later for good
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_storage_errors_total
        values: 0 1x18 2+5x10
    alert_rule_test:
      - {eval_time: 6m, alertname: CleanstretchStorageFailing, exp_alerts: []}
      - eval_time: 26m
        alertname: CleanstretchStorageFailing
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: 'cleanstretch cannot write to its storage'

  - name: a gap in Kafka pages, even if it is found before the first scrape, and a new replica does not page again
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_kafka_gaps_total{instance="a",cause="expired"}
        values: 4x80
      - series: cleanstretch_kafka_gaps_total{instance="b",cause="expired"}
        values: _x45 4x35
      - series: cleanstretch_kafka_gaps_total{instance="a",cause="replaced"}
        values: 0x59 1x20
    alert_rule_test:
      - eval_time: 1m
        alertname: CleanstretchKafkaLostMessages
        exp_alerts:
          - exp_labels: {severity: page, cause: expired}
            exp_annotations:
              summary: 'Kafka lost messages before they were read (expired), so crossings may have gone unseen'
      - {eval_time: 50m, alertname: CleanstretchKafkaLostMessages, exp_alerts: []}
      - eval_time: 61m
        alertname: CleanstretchKafkaLostMessages
        exp_alerts:
          - exp_labels: {severity: page, cause: replaced}
            exp_annotations:
              summary: 'Kafka lost messages before they were read (replaced), so crossings may have gone unseen'

  - name: a poison message alerts, and a new replica that reports it again does not
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_poison_messages_total{instance="a"}
        values: _x5 1x29 2x5
      - series: cleanstretch_poison_messages_total{instance="b"}
        values: _x25 1x9 2x5
    alert_rule_test:
      - eval_time: 5m
        alertname: CleanstretchPoisonMessages
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: 'Messages that cleanstretch cannot process were set aside'
      - {eval_time: 26m, alertname: CleanstretchPoisonMessages, exp_alerts: []}
      - eval_time: 35m
        alertname: CleanstretchPoisonMessages
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: 'Messages that cleanstretch cannot process were set aside'

  - name: one process cannot reload the policy
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_policy_reload_success{instance="a"}
        values: 1x10
      - series: cleanstretch_policy_reload_success{instance="b"}
        values: 1x4 0x5
    alert_rule_test:
      - {eval_time: 4m, alertname: CleanstretchPolicyReloadFailed, exp_alerts: []}
      - eval_time: 7m
        alertname: CleanstretchPolicyReloadFailed
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: 'The policy file is invalid, and the last valid one is still in force'

  - name: lag adds up over partitions but not over two owners of one
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_consumer_lag{topic="otlp_spans",partition="0",instance="a"}
        values: 6000x20
      - series: cleanstretch_consumer_lag{topic="otlp_spans",partition="0",instance="b"}
        values: 6000x20
      - series: cleanstretch_consumer_lag{topic="otlp_spans",partition="1",instance="b"}
        values: 0x9 5000x10
    alert_rule_test:
      - {eval_time: 9m, alertname: CleanstretchConsumerLag, exp_alerts: []}
      - eval_time: 15m
        alertname: CleanstretchConsumerLag
        exp_alerts:
          - exp_labels: {topic: otlp_spans, severity: page}
            exp_annotations:
              summary: 'The workers are 11000 messages behind on otlp_spans'
              link: https://ledger.example.com/runs

  - name: the last worker stops
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_consumer_lag{topic="otlp_spans",partition="0",instance="a"}
        values: 0x4 stale
      - series: cleanstretch_consumer_lag{topic="otlp_spans",partition="0",instance="b"}
        values: _x5 0x9 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: CleanstretchWorkersGone, exp_alerts: []}
      - eval_time: 17m
        alertname: CleanstretchWorkersGone
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: 'No worker is reading from Kafka'

  - name: a single process has no workers to miss
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_spans_total
        values: 0+1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: CleanstretchWorkersGone, exp_alerts: []}

  - name: the queue to cleanstretch grows
    interval: 1m
    external_labels: *pages
    input_series:
      - series: otelcol_exporter_queue_size{exporter="kafka/cleanstretch",instance="a"}
        values: 0x9 200+200x10
      - series: otelcol_exporter_queue_size{exporter="otlp_http/vendor",instance="a"}
        values: 500x20
    alert_rule_test:
      - {eval_time: 9m, alertname: CleanstretchCollectorBacklog, exp_alerts: []}
      - eval_time: 15m
        alertname: CleanstretchCollectorBacklog
        exp_alerts:
          - exp_labels: {exporter: kafka/cleanstretch, instance: a, severity: page}
            exp_annotations:
              summary: 'The Collector at a cannot deliver to kafka/cleanstretch'

  - name: a Collector drops spans, and later log records
    interval: 1m
    external_labels: *pages
    input_series:
      - series: otelcol_exporter_send_failed_spans{exporter="otlp_http/cleanstretch",instance="a"}
        values: _x5 512x40
      - series: otelcol_exporter_enqueue_failed_log_records_total{exporter="otlp_http/cleanstretch",instance="a"}
        values: _x30 7x15
      - series: otelcol_exporter_send_failed_spans{exporter="otlp_http/vendor",instance="a"}
        values: 0+9x45
    alert_rule_test:
      - {eval_time: 4m, alertname: CleanstretchCollectorDropping, exp_alerts: []}
      - eval_time: 6m
        alertname: CleanstretchCollectorDropping
        exp_alerts: &dropping
          - exp_labels: {exporter: otlp_http/cleanstretch, instance: a, severity: page}
            exp_annotations:
              summary: 'The Collector at a has dropped spans for otlp_http/cleanstretch'
      - {eval_time: 25m, alertname: CleanstretchCollectorDropping, exp_alerts: []}
      - {eval_time: 32m, alertname: CleanstretchCollectorDropping, exp_alerts: *dropping}

  - name: the webhook fails once, then for long, and is then gone
    interval: 1m
    external_labels: *pages
    input_series:
      - series: cleanstretch_webhook_errors_total
        values: 0 1x28 2+1x20
      - series: cleanstretch_waiting_webhooks
        values: 0 1 0x27 1x14 0x5
      - series: cleanstretch_webhook_messages_total{result="gone"}
        values: 0x44 1x5
      - series: cleanstretch_webhook_messages_total{result="delivered"}
        values: 0+1x50
    alert_rule_test:
      - {eval_time: 10m, alertname: CleanstretchWebhookFailing, exp_alerts: []}
      - eval_time: 40m
        alertname: CleanstretchWebhookFailing
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: 'The webhook keeps failing, and its messages are waiting'
      - {eval_time: 40m, alertname: CleanstretchWebhookMessagesLost, exp_alerts: []}
      - eval_time: 47m
        alertname: CleanstretchWebhookMessagesLost
        exp_alerts:
          - exp_labels: {result: gone, severity: ticket}
            exp_annotations:
              summary: 'Messages for the webhook were given up: gone'
