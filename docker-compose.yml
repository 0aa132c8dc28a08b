# A whole cluster on one machine. docs/deployment.md says how to use it.
name: ctm-stream

x-settings: &settings
  CTM_KAFKA_BROKERS: kafka:9092
  CTM_REDIS_URL: redis://redis:6379/0
  CTM_HOST: 0.0.0.0

x-container: &container
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-service: &service
  <<: *container
  build:
    context: .
    dockerfile: deploy/docker/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 30s
  networks: [inside]
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  environment:
    <<: *settings
    CTM_METRICS_PORT: "9100"
  healthcheck: &ready
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9100/readyz')"]
    interval: 10s
    timeout: 5s
    start_period: 2m

services:
  kafka:
    <<: *container
    image: apache/kafka:4.1.2
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,CONTROLLER://:9093,HOST://:9094
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:${KAFKA_PORT:-9094}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    networks: [inside, outside]
    ports: ["127.0.0.1:${KAFKA_PORT:-9094}:9094"]
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 15s
      timeout: 15s
      start_period: 1m

  redis:
    <<: *container
    image: redis:7.4-alpine
    command:
      [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction,
       --auto-aof-rewrite-min-size, 1gb, --rdbcompression, "no"]
    networks: [inside]
    volumes: ["redis:/data"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 3s
      start_period: 5m

  scorer:
    <<: *service
    command: [scorer]

  calibrator:
    <<: *service
    command: [calibrator]

  notifier:
    <<: *service
    command: [notifier]
    networks: [inside, outside]

  gateway:
    <<: *service
    command: [gateway]
    environment:
      <<: *settings
      CTM_PORT: "8000"
      # If this is empty, the first start makes a key and prints it once.
      CTM_API_KEY: ${CTM_API_KEY:-}
    networks: [inside, outside]
    ports: ["127.0.0.1:${GATEWAY_PORT:-8000}:8000"]
    healthcheck:
      <<: *ready
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]

  prometheus:
    <<: *container
    image: prom/prometheus:v3.5.0
    networks: [inside, outside]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      timeout: 5s
      start_period: 1m

  grafana:
    <<: *container
    image: grafana/grafana:12.1.1
    environment:
      # No account exists, so there is no password to leave unchanged. Visitors may only look.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/ctm-stream.json
    networks: [outside]
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 5s
      start_period: 1m

networks:
  inside:
    internal: true
  outside:

volumes:
  kafka:
  redis:
  prometheus:
  grafana:
