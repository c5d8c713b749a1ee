# The whole cluster on one machine, with demo traffic: docker compose up --build
# It has no authentication, so every port is published on localhost only. See docs/reference/alerts.md.
# To keep the ledger in PostgreSQL, add deploy/compose.postgres.yml.

x-cleanstretch: &cleanstretch
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-cluster-role: &cluster-role
  <<: *cleanstretch
  environment:
    CLEANSTRETCH_KAFKA: kafka:9092
    CLEANSTRETCH_LEDGER: redis://redis:6379/0
    CLEANSTRETCH_ALLOW_UNAUTHENTICATED: "true"
    # The default is public. Set your own before you send real traces.
    CLEANSTRETCH_REDACTION_KEY: ${CLEANSTRETCH_REDACTION_KEY:-a-public-key-for-the-demo-traffic-only}
  volumes:
    - ${CLEANSTRETCH_POLICY:-./stream/cleanstretch/cli/demo/policy.yaml}:/etc/cleanstretch/policy.yaml:ro
  depends_on:
    topics: {condition: service_completed_successfully}

services:
  # It redacts, so that Kafka holds no secret.
  gateway:
    <<: *cluster-role
    command: [cluster, gateway]

  worker:
    <<: *cluster-role
    command: [cluster, worker]
    stop_grace_period: 30s
    deploy:
      replicas: 2

  web:
    <<: *cluster-role
    command: [cluster, web]
    ports: ["127.0.0.1:4319:4319"]

  demo:
    <<: *cleanstretch
    command: [demo, --endpoint, "http://collector:4318", --forever]
    healthcheck:
      disable: true # it listens on no port
    depends_on:
      collector: {condition: service_started}
      web: {condition: service_healthy}

  # Its image has no shell or HTTP client to run a health check with. Prometheus watches it instead.
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config=/etc/collector/base.yaml, --config=/etc/collector/direct.yaml]
    restart: unless-stopped
    environment:
      COLLECTOR_GRPC_ADDRESS: 0.0.0.0:4317
      COLLECTOR_HTTP_ADDRESS: 0.0.0.0:4318
      COLLECTOR_METRICS_HOST: 0.0.0.0
      CLEANSTRETCH_OTLP_URL: http://gateway:4318
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes:
      - ./deploy/collector:/etc/collector:ro
      - collector:/var/lib/otelcol
    depends_on:
      gateway: {condition: service_started}
      collector-volume: {condition: service_completed_successfully}

  # A new volume belongs to root, and the Collector does not run as root.
  collector-volume:
    image: busybox:1.37.0
    command: [chown, "10001:10001", /queue]
    volumes: ["collector:/queue"]

  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_MESSAGE_MAX_BYTES: 33554432
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 72
      KAFKA_LOG_ROLL_HOURS: 6 # retention only deletes whole segments
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  # Both topics need the same number of partitions, so that a trace's spans and logs meet in one worker.
  topics:
    image: apache/kafka:4.3.1
    entrypoint: [sh, -ec]
    command:
      - |
        for topic in otlp_spans otlp_logs; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 \
            --create --if-not-exists --topic "$$topic" --partitions 12
        done
    depends_on:
      kafka: {condition: service_healthy}

  redis:
    image: redis:8.8.3-alpine
    command: [redis-server, /etc/redis.conf, --protected-mode, "no"]
    restart: unless-stopped
    volumes:
      - ./deploy/redis.conf:/etc/redis.conf:ro
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.13.2
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  alertmanager:
    image: prom/alertmanager:v0.33.0
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    restart: unless-stopped
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]
      interval: 10s

  grafana:
    image: grafana/grafana:13.4.1
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
    depends_on:
      prometheus: {condition: service_healthy}

volumes:
  alertmanager:
  collector:
  grafana:
  kafka:
  prometheus:
  redis:
