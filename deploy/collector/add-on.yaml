# For a Collector that you already run, with a receiver named otlp:
#   otelcol-contrib --config yours.yaml --config add-on.yaml
#
# The Collector merges maps but not lists, so make two edits in yours.yaml:
#   1. Add file_storage/cleanstretch to service.extensions.
#   2. Add transform/strip_agent_content to the processors of your own traces and logs pipelines.
extensions:
  file_storage/cleanstretch:
    directory: ${env:COLLECTOR_QUEUE_DIRECTORY:-/var/lib/otelcol/cleanstretch}
    create_directory: true
    fsync: true

processors:
  # Removes prompts, answers, tool arguments and tool results. Names, models, tokens and timings stay.
  transform/strip_agent_content:
    error_mode: propagate # rather lose a batch than pass on its content
    trace_statements:
      - context: span
        statements:
          # The GenAI conventions, current and old, and OpenLLMetry
          - delete_matching_keys(span.attributes, "^gen_ai[.]((input|output)[.]messages|system_instructions|tool[.]call[.](arguments|result)|retrieval[.](documents|query)|task[.](input|output)|(prompt|completion)([.][0-9]|\\z))")
          - delete_matching_keys(span.attributes, "^traceloop[.]entity[.](input|output)")
          # OpenInference
          - delete_matching_keys(span.attributes, "^((input|output)[.]value|llm[.](input_messages|output_messages|invocation_parameters|prompts|choices|function_call|prompt_template[.](template|variables))|retrieval[.]documents|reranker[.](query|input_documents|output_documents)|embedding[.]embeddings|tool[.]parameters)")
          # Vercel AI
          - delete_matching_keys(span.attributes, "^ai[.](prompt|value|toolCall[.](args|input|result|output)|(response|result)[.](text|reasoning|object|toolCalls))")
          # Google ADK, Pydantic AI and Haystack
          - delete_matching_keys(span.attributes, "^gcp[.]vertex[.]agent[.](llm_request|llm_response|tool_call_args|tool_response|data)")
          - delete_matching_keys(span.attributes, "^(pydantic_ai[.](all_messages|instructions)|(all_messages_events|events|final_result|model_request_parameters|tool_arguments|tool_response)\\z)")
          - delete_matching_keys(span.attributes, "^haystack[.].*[.](input|output|input_data|output_data)\\z")
      - context: spanevent
        statements:
          - delete_matching_keys(spanevent.attributes, "^gen_ai[.]((input|output)[.]messages|system_instructions)")
          - keep_keys(spanevent.attributes, ["gen_ai.system", "gen_ai.provider.name", "id", "role", "finish_reason"]) where IsMatch(spanevent.name, "^gen_ai[.](choice|content[.].+|.+[.]message)\\z")
      # An agent's errors quote its arguments. Your other services' errors are left as they are.
      - context: span
        conditions: &agent_span
          - span.attributes["gen_ai.operation.name"] != nil
          - span.attributes["openinference.span.kind"] != nil
          - span.attributes["traceloop.span.kind"] != nil
          - span.attributes["ai.operationId"] != nil
        statements:
          - set(span.status.message, "")
      - context: spanevent
        conditions: *agent_span
        statements:
          - delete_matching_keys(spanevent.attributes, "^exception[.](message|stacktrace)")
    log_statements:
      - context: log
        conditions:
          - IsMatch(log.event_name, "^gen_ai[.]")
          - IsMatch(log.attributes["event.name"], "^gen_ai[.]")
          - log.attributes["gen_ai.system"] != nil
          - log.attributes["gen_ai.provider.name"] != nil
        statements:
          - set(log.body, "")
          - delete_matching_keys(log.attributes, "^gen_ai[.]((input|output)[.]messages|system_instructions)")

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
  # These branch off at the receiver, so they get their own copy before your samplers and filters do.
  pipelines:
    traces/cleanstretch:
      receivers: [otlp]
      exporters: [otlp_http/cleanstretch]
    logs/cleanstretch:
      receivers: [otlp]
      exporters: [otlp_http/cleanstretch]
