# After base.yaml: write to the topics that `cleanstretch cluster worker` reads, in place of the gateway.
# A Collector cannot redact, so the topics then hold secrets as they were sent. Prefer direct.yaml and a gateway.
exporters:
  kafka/cleanstretch:
    brokers: ["${env:COLLECTOR_KAFKA_BROKER}"]
    traces:
      topic: otlp_spans
      encoding: otlp_proto
    logs:
      topic: otlp_logs
      encoding: otlp_proto
    # One worker must get the whole of a trace, whether it came through here or through the gateway.
    partition_traces_by_id: true
    partition_logs_by_trace_id: true
    record_partitioner:
      sticky_key:
        hasher: murmur2
    producer:
      required_acks: -1 # all in-sync replicas; the default is the leader alone
      compression: zstd
      # A request's spans of one trace make one message, and one past this size is dropped.
      # The topics' max.message.bytes must allow as much.
      max_message_bytes: 33554432
    retry_on_failure:
      initial_interval: 1s
      max_interval: 5s
      max_elapsed_time: 0 # never give up: the default drops a batch after five minutes
    sending_queue:
      storage: file_storage/cleanstretch
      queue_size: 100000

service:
  pipelines:
    traces:
      exporters: [kafka/cleanstretch]
    logs:
      exporters: [kafka/cleanstretch]
