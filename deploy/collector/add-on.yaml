# For a Collector that you already run, with a receiver named otlp:
#   otelcol-contrib --config yours.yaml --config add-on.yaml
#
# The Collector merges maps but not lists, so make these edits in yours.yaml:
#   1. Add file_storage/cleanstretch to service.extensions.
#   2. Add transform/strip_agent_content to the processors of your own traces and logs pipelines.
#   3. Let your otlp receiver take 64 MiB, as base.yaml does. Spans with content pass its defaults.
extensions:
  file_storage/cleanstretch:
    directory: ${env:COLLECTOR_QUEUE_DIRECTORY:-/var/lib/otelcol/cleanstretch}
    create_directory: true
    fsync: true

processors:
  # Keeps only what is known to hold no content: names, models, token counts, timings and ids.
  # It applies to every span and log record, since an agent's HTTP and database spans quote its content too.
  #   COLLECTOR_KEEP_ATTRIBUTES  a pattern for more attributes to keep, such as team|app[.]plan
  #   COLLECTOR_PLAIN_SERVICES   a pattern for the services that run no agent, whose data is left as it is
  transform/strip_agent_content:
    error_mode: propagate # rather lose a batch than pass on its content
    trace_statements:
      - &resource
        context: resource
        conditions: &may_hold_content
          - not IsMatch(resource.attributes["service.name"], "^(${env:COLLECTOR_PLAIN_SERVICES:-a^})\\z")
        statements:
          - "keep_matching_keys(resource.attributes, \"^(\
            service[.](name|namespace|version|instance[.]id)|deployment[.]environment([.]name)?\
            |telemetry[.](sdk|distro)[.](name|language|version)|openinference[.]project[.]name\
            |host[.](name|id|type|arch)|os[.](type|version)|process[.](pid|runtime[.](name|version))\
            |container[.](id|name|image[.](name|tags?))|k8s[.][a-z]+[.](name|uid)|faas[.](name|version|instance)\
            |cloud[.](provider|platform|region|availability_zone|account[.]id)|cleanstretch[.]release\
            |${env:COLLECTOR_KEEP_ATTRIBUTES:-a^})\\\\z\")"
      - &scope
        context: scope
        conditions: *may_hold_content
        statements:
          - keep_keys(scope.attributes, [])
      - context: span
        conditions: *may_hold_content
        statements:
          # With no context before `attributes`, these serve spans, events and log records alike.
          - &keep_safe_attributes "keep_matching_keys(attributes, \"^(\
            gen_ai[.](system|provider[.]name|operation[.]name|output[.]type|is_streaming|conversation[.]id\
            |(agent|workflow|prompt)[.](id|name|version)|tool[.](name|type|status|call[.]id)\
            |request[.](model|max_tokens|temperature|top_p|top_k|seed|stream|choice[.]count|(frequency|presence)_penalty)\
            |response[.](id|model|finish_reasons?)|(aggregated_)?usage[.][a-z_.]*(tokens|cost)\
            |[a-z_.]+[.](duration|time_to_first_(chunk|token))|evaluation[.](name|score[.](value|label)))\
            |openinference[.]span[.]kind|(agent|tool)[.]name|(input|output)[.]mime_type|graph[.]node[.](id|name|parent_id)\
            |llm[.](model_name|provider|system|finish_reason|request[.]type|(token_count|cost)[.][a-z_.]+)\
            |traceloop[.](span[.]kind|(entity|workflow)[.]name)|langfuse[.]observation[.](type|level|model[.]name)\
            |ai[.](operationId|model[.](id|provider)|telemetry[.]functionId|toolCall[.](id|name)|usage[.][A-Za-z.]+Tokens\
            |response[.](id|model|finishReason|msToFinish|msToFirstChunk))\
            |mcp[.](method[.]name|protocol[.]version)|session[.]id|event[.]name|finish_reason|role\
            |error[.]type|exception[.](type|escaped)|otel[.]status_code|SampleRate|sampler[.](type|param)\
            |http[.](route|method|status_code|request[.]method|response[.]status_code)|url[.](scheme|template)\
            |server[.](address|port)|peer[.]service|network[.](transport|protocol[.](name|version))\
            |db[.](system([.]name)?|namespace|name|operation([.]name)?|collection[.]name|response[.]status_code)\
            |rpc[.](system([.]name)?|service|method|grpc[.]status_code)|messaging[.](system|operation[.](name|type))\
            |code[.](function([.]name)?|file[.]path|line[.]number)|deployment[.]environment([.]name)?\
            |cleanstretch[.](release|draft|approval[.]decision)\
            |${env:COLLECTOR_KEEP_ATTRIBUTES:-a^})\\\\z\")"
          # People put addresses and other text in these.
          - &conversation delete_key(attributes, "gen_ai.conversation.id") where not IsMatch(attributes["gen_ai.conversation.id"], "^[\\w.:-]{1,128}\\z")
          - &session delete_key(attributes, "session.id") where not IsMatch(attributes["session.id"], "^[\\w.:-]{1,128}\\z")
          # A name stays if it is a few plain words, as `execute_tool get_order` and `GET /cart/{id}` are.
          - set(span.name, "span") where not IsMatch(span.name, "^[\\pL\\w./:{}()*-]{1,80}( [\\pL\\w./:{}()*→-]{1,80}){0,3}\\z") or IsMatch(span.name, "[0-9]{9}|([0-9]{4}[ -]){2}[0-9]{4}|[A-Za-z0-9]{40}")
          - set(span.status.message, "")
          # The transform processor cannot reach a link's attributes.
          - set(span.links, nil)
      - context: spanevent
        conditions: *may_hold_content
        statements:
          - *keep_safe_attributes
          - *conversation
          - *session
          # Some loggers make an event's name of the message.
          - set(spanevent.name, "event") where not IsMatch(spanevent.name, "^[A-Za-z_.]{1,80}\\z")
    log_statements:
      - *resource
      - *scope
      - context: log
        conditions: *may_hold_content
        statements:
          - *keep_safe_attributes
          - *conversation
          - *session
          - set(log.body, "")
          - set(log.event_name, "") where not IsMatch(log.event_name, "^[A-Za-z_.]{1,80}\\z")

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
