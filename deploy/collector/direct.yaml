# After base.yaml: deliver over OTLP to `cleanstretch serve` or `cleanstretch cluster gateway`.
exporters:
  otlp_http/cleanstretch:
    endpoint: ${env:CLEANSTRETCH_OTLP_URL}
    headers:
      authorization: Bearer ${env:CLEANSTRETCH_TOKEN:-none}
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
      exporters: [otlp_http/cleanstretch]
    logs:
      exporters: [otlp_http/cleanstretch]
