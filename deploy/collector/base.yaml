# What both ways of delivery share. Give it first, then one of them:
#   otelcol-contrib --config base.yaml --config direct.yaml
#   otelcol-contrib --config base.yaml --config kafka.yaml
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC_ADDRESS:-localhost:4317}
        max_recv_msg_size_mib: 64 # as cleanstretch takes: spans with content pass the default of 4
      http:
        endpoint: ${env:COLLECTOR_HTTP_ADDRESS:-localhost:4318}
        max_request_body_size: 67108864 # the default is 20 MiB

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024

extensions:
  file_storage/cleanstretch:
    directory: ${env:COLLECTOR_QUEUE_DIRECTORY:-/var/lib/otelcol/cleanstretch}
    create_directory: true
    fsync: true

service:
  extensions: [file_storage/cleanstretch]
  # No sampler, since a run with a span missing cannot pass. No batch processor, since it
  # acknowledges spans that are only in memory.
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:COLLECTOR_METRICS_HOST:-localhost}
                port: ${env:COLLECTOR_METRICS_PORT:-8888}
                without_type_suffix: true
                without_units: true
