# CONTEXTLOOP_TOKEN=$(openssl rand -hex 16) docker compose -f deploy/compose.yaml up --build
# Kafka is then on localhost:9092, and the gateway on http://localhost:8080.
name: contextloop

x-ours: &ours
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: &settings
    CONTEXTLOOP_BROKERS: kafka:19092
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    topics: {condition: service_completed_successfully}

services:
  kafka:
    image: apache/kafka:4.3.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 60s
      start_period: 60s
      start_interval: 2s

  topics:
    <<: *ours
    command: [topics, --partitions=4]
    restart: on-failure
    depends_on:
      kafka: {condition: service_healthy}

  fast:
    <<: *ours
    command: [worker, fast, --data=/var/lib/contextloop]
    volumes: ["fast:/var/lib/contextloop"]

  slow:
    <<: *ours
    command: [worker, slow, --data=/var/lib/contextloop]
    volumes: ["slow:/var/lib/contextloop"]

  gateway:
    <<: *ours
    command: [serve, --host=0.0.0.0]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *settings
      CONTEXTLOOP_TOKEN: ${CONTEXTLOOP_TOKEN:?set it to a secret for the gateway}

volumes: {kafka: {}, fast: {}, slow: {}}
