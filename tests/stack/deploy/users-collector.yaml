# A Collector that a team already runs, after the edits that add-on.yaml asks for.
receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:COLLECTOR_HTTP_ADDRESS}
        max_request_body_size: 67108864
processors:
  probabilistic_sampler:
    sampling_percentage: ${env:SAMPLING_PERCENTAGE}
exporters:
  otlp_http/vendor:
    endpoint: ${env:VENDOR_URL}
service:
  extensions: [file_storage/cleanstretch]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [probabilistic_sampler, transform/strip_agent_content]
      exporters: [otlp_http/vendor]
    logs:
      receivers: [otlp]
      processors: [transform/strip_agent_content]
      exporters: [otlp_http/vendor]
  telemetry:
    metrics:
      level: none
