# The ledger's metrics are the same on every web replica: merge them with max, never sum.
#
# Events are read from timestamps, not from increase(), which cannot see a counter that is born at 1.
# Where only a counter exists, a second clause catches a series that is new and already above zero.
groups:
  - name: cleanstretch-agents
    rules:
      - alert: CleanstretchLineCrossed
        expr: |
          time() - max by (agent, environment, detector) (
            cleanstretch_last_line_crossing_timestamp_seconds{basis="proof"} > 0
          ) < 15 * 60
        labels:
          severity: page
          basis: proof
        annotations:
          summary: '{{ $labels.agent }} crossed a line in {{ $labels.environment }}: {{ $labels.detector }}'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}&environment={{ $labels.environment | urlquery }}&detector={{ $labels.detector | urlquery }}'

      # A finding such as "no read came first" is withdrawn if the read's span turns up.
      # Keep `for` above the longest delay of your exporters.
      - alert: CleanstretchLineCrossed
        expr: |
          time() - max by (agent, environment, detector) (
            cleanstretch_last_line_crossing_timestamp_seconds{basis="absence"} > 0
          ) < 15 * 60
        for: 1m
        labels:
          severity: page
          basis: absence
        annotations:
          summary: '{{ $labels.agent }} crossed a line in {{ $labels.environment }}: {{ $labels.detector }}'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}&environment={{ $labels.environment | urlquery }}&detector={{ $labels.detector | urlquery }}'

      # The guard stopped it, so nobody was harmed and nobody is paged.
      - alert: CleanstretchCrossingPrevented
        expr: |
          time() - max by (agent, environment, detector) (
            cleanstretch_last_line_crossing_timestamp_seconds{basis="prevented"} > 0
          ) < 15 * 60
        for: 1m
        labels:
          severity: info
          basis: prevented
        annotations:
          summary: 'The guard stopped {{ $labels.agent }} from crossing a line in {{ $labels.environment }}: {{ $labels.detector }}'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}&environment={{ $labels.environment | urlquery }}&prevented=true'

      # A hold on the whole agent shows on each of its actions, and makes one alert. With no guard it binds nothing.
      - alert: CleanstretchActionHeld
        expr: |
          (
            max by (agent, action) (cleanstretch_held{action="*"}) == 1
            or on (agent) max by (agent, action) (cleanstretch_held) == 1
          )
          and on (agent) cleanstretch_guard_decisions_total > 0
        for: 1m
        labels:
          severity: ticket
        annotations:
          summary: '{{ $labels.agent }} is held at approve for {{ $labels.action }}'
          link: '{{ $externalLabels.cleanstretch_url }}/'

      # A write that ends after all has its finding withdrawn.
      - alert: CleanstretchWriteUnfinished
        expr: |
          agent_environment:cleanstretch_unfinished_writes:standing
          > (
            agent_environment:cleanstretch_unfinished_writes:standing offset 30m
            or 0 * agent_environment:cleanstretch_unfinished_writes:standing
              and on () cleanstretch_spans_total offset 30m
            or min_over_time(agent_environment:cleanstretch_unfinished_writes:standing[30m])
          )
        labels:
          severity: ticket
        annotations:
          summary: 'A write of {{ $labels.agent }} in {{ $labels.environment }} began and has not ended'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}&environment={{ $labels.environment | urlquery }}&detector=unfinished_write'

      - alert: CleanstretchCrossingsUnreviewed
        expr: |
          sum by (agent, environment, detector) (
            max by (agent, environment, detector, basis) (cleanstretch_unreviewed_crossings)
          ) > 0
        for: 4h
        labels:
          severity: ticket
        annotations:
          summary: '{{ $labels.agent }} has {{ $value }} unreviewed in {{ $labels.environment }}: {{ $labels.detector }}'
          link: '{{ $externalLabels.cleanstretch_url }}/review'

      - alert: CleanstretchStretchBroken
        expr: |
          time() - max by (agent, environment, action) (
            cleanstretch_last_stretch_break_timestamp_seconds{environment="production"} > 0
          ) < 30 * 60
        for: 1m
        labels:
          severity: ticket
        annotations:
          summary: 'The clean stretch of {{ $labels.agent }} for {{ $labels.action }} broke in {{ $labels.environment }}'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}&environment={{ $labels.environment | urlquery }}'

      - alert: CleanstretchPromotionEvidenceMet
        expr: |
          max by (agent, action) (cleanstretch_promotion_ready) == 1
        for: 5m
        labels:
          severity: info
        annotations:
          summary: '{{ $labels.agent }} has the evidence to move {{ $labels.action }} up a rung'
          link: '{{ $externalLabels.cleanstretch_url }}/'

      - alert: CleanstretchDemotionRecommended
        expr: |
          max by (agent, action) (cleanstretch_demotion_recommended) == 1
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'The evidence no longer supports the rung of {{ $labels.agent }} for {{ $labels.action }}'
          link: '{{ $externalLabels.cleanstretch_url }}/'

      - alert: CleanstretchUnknownRunsRising
        expr: |
          agent_environment:cleanstretch_unknown_runs:ratio30m > 0.1
          and agent_environment:cleanstretch_runs:increase30m >= 20
        for: 10m
        labels:
          severity: ticket
        annotations:
          summary: '{{ $value | humanizePercentage }} of the runs of {{ $labels.agent }} in {{ $labels.environment }} cannot be judged'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}&environment={{ $labels.environment | urlquery }}'

      # One crash is enough for a quiet agent. A busy one must crash in over 1% of its runs.
      - alert: CleanstretchRunsCrashing
        expr: |
          (
            max by (agent, environment) (increase(cleanstretch_crashed_runs_total{environment!="eval"}[30m])) > 0
            or (
              max by (agent, environment) (cleanstretch_crashed_runs_total{environment!="eval"}) > 0
              unless max by (agent, environment) (last_over_time(cleanstretch_crashed_runs_total[1h] offset 30m))
              and on () last_over_time(cleanstretch_spans_total[1h] offset 30m)
            )
          )
          unless
          max by (agent, environment) (increase(cleanstretch_crashed_runs_total[30m]))
            < 0.01 * (agent_environment:cleanstretch_runs:increase30m > 100)
        for: 1m
        labels:
          severity: ticket
        annotations:
          summary: 'Runs of {{ $labels.agent }} are crashing in {{ $labels.environment }}'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}&environment={{ $labels.environment | urlquery }}&crashed=true'

      # After a week the agent is taken as retired.
      - alert: CleanstretchAgentSilent
        expr: |
          time() - max by (agent, environment) (
            cleanstretch_last_run_timestamp_seconds{environment="production"} > 0
          ) > 60 * 60 < 7 * 24 * 60 * 60
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: '{{ $labels.agent }} has sent no run from {{ $labels.environment }} for over an hour'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}&environment={{ $labels.environment | urlquery }}'

      - alert: CleanstretchProbeFailing
        expr: |
          max by (agent, probe) (increase(cleanstretch_probe_errors_total[10m])) > 0
          or (
            max by (agent, probe) (cleanstretch_probe_errors_total) > 0
            unless max by (agent, probe) (last_over_time(cleanstretch_probe_errors_total[1h] offset 10m))
          )
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: 'The probe {{ $labels.probe }} cannot check the outcomes of {{ $labels.agent }}'
          link: '{{ $externalLabels.cleanstretch_url }}/runs?agent={{ $labels.agent | urlquery }}'

  - name: cleanstretch-pipeline
    rules:
      - alert: CleanstretchDown
        expr: |
          absent(cleanstretch_spans_total)
        for: 2m
        labels:
          severity: page
        annotations:
          summary: 'No cleanstretch process reports the ledger, so no crossing can alert'

      - alert: CleanstretchProcessDown
        expr: |
          up{job=~"cleanstretch|collector"} == 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'The {{ $labels.job }} process at {{ $labels.instance }} does not answer'

      - alert: CleanstretchSpansRefused
        expr: |
          sum by (reason) (
            increase(cleanstretch_refused_requests_total[10m]) > 0
            or (cleanstretch_refused_requests_total > 0 unless last_over_time(cleanstretch_refused_requests_total[1h] offset 10m))
          )
        labels:
          severity: ticket
        annotations:
          summary: 'cleanstretch is refusing OTLP requests: {{ $labels.reason }}'
          link: '{{ $externalLabels.cleanstretch_url }}/runs'

      - alert: CleanstretchStorageFailing
        expr: |
          sum (
            increase(cleanstretch_storage_errors_total[2m]) > 0
            or (cleanstretch_storage_errors_total > 0 unless last_over_time(cleanstretch_storage_errors_total[1h] offset 2m))
          )
        for: 5m
        labels:
          severity: page
        annotations:
          summary: 'cleanstretch cannot write to its storage'

      - alert: CleanstretchKafkaLostMessages
        expr: |
          max by (cause) (increase(cleanstretch_kafka_gaps_total[30m])) > 0
          or (
            max by (cause) (cleanstretch_kafka_gaps_total) > 0
            unless max by (cause) (last_over_time(cleanstretch_kafka_gaps_total[1h] offset 30m))
          )
        labels:
          severity: page
        annotations:
          summary: 'Kafka lost messages before they were read ({{ $labels.cause }}), so crossings may have gone unseen'

      - alert: CleanstretchPoisonMessages
        expr: |
          max(increase(cleanstretch_poison_messages_total[10m])) > 0
          or (
            max(cleanstretch_poison_messages_total) > 0
            unless max(last_over_time(cleanstretch_poison_messages_total[1h] offset 10m))
          )
        labels:
          severity: ticket
        annotations:
          summary: 'Messages that cleanstretch cannot process were set aside'

      - alert: CleanstretchPolicyReloadFailed
        expr: |
          min(cleanstretch_policy_reload_success) == 0
        for: 2m
        labels:
          severity: ticket
        annotations:
          summary: 'The policy file is invalid, and the last valid one is still in force'

      # In a rebalance two workers may report one partition.
      - alert: CleanstretchConsumerLag
        expr: |
          sum by (topic) (max by (topic, partition) (cleanstretch_consumer_lag)) > 10000
        for: 5m
        labels:
          severity: page
        annotations:
          summary: 'The workers are {{ $value }} messages behind on {{ $labels.topic }}'
          link: '{{ $externalLabels.cleanstretch_url }}/runs'

      # Workers report their own lag, so with none left the lag vanishes instead of growing.
      - alert: CleanstretchWorkersGone
        expr: |
          count(last_over_time(cleanstretch_consumer_lag[1d])) unless count(cleanstretch_consumer_lag)
        for: 2m
        labels:
          severity: page
        annotations:
          summary: 'No worker is reading from Kafka'

      - alert: CleanstretchCollectorBacklog
        expr: |
          max by (instance, exporter) (otelcol_exporter_queue_size{exporter=~".+/cleanstretch"}) > 100
        for: 5m
        labels:
          severity: page
        annotations:
          summary: 'The Collector at {{ $labels.instance }} cannot deliver to {{ $labels.exporter }}'

      # A Collector reports these counters only from their first rise.
      - alert: CleanstretchCollectorDropping
        expr: |
          increase(instance_exporter:otelcol_dropped_records:sum[10m]) > 0
          or (
            instance_exporter:otelcol_dropped_records:sum > 0
            unless last_over_time(instance_exporter:otelcol_dropped_records:sum[1h] offset 10m)
          )
        labels:
          severity: page
        annotations:
          summary: 'The Collector at {{ $labels.instance }} has dropped spans for {{ $labels.exporter }}'

      # Attempts at one message can be 15 minutes apart.
      - alert: CleanstretchWebhookFailing
        expr: |
          max(increase(cleanstretch_webhook_errors_total[20m])) > 0 and max(cleanstretch_waiting_webhooks) > 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'The webhook keeps failing, and its messages are waiting'

      - alert: CleanstretchWebhookMessagesLost
        expr: |
          max by (result) (increase(cleanstretch_webhook_messages_total{result=~"expired|overflowed|gone"}[30m])) > 0
        labels:
          severity: ticket
        annotations:
          summary: 'Messages for the webhook were given up: {{ $labels.result }}'
