# Apache Kafka, two workers and a paced replay of a generated log.
#
#   export STREAMJOB_HTTP_TOKEN=$(openssl rand -hex 16)
#   docker compose up --build
name: streamjob

x-worker: &worker
  build: .
  command: [worker, "--broker=kafka:19092", --shards=2, --state=/state, "--http=0.0.0.0:8080"]
  environment:
    STREAMJOB_HTTP_TOKEN: ${STREAMJOB_HTTP_TOKEN:?Set it to a secret of 16 characters or more}
  volumes: ["state:/state", "cache:/cache"]
  depends_on:
    kafka: { condition: service_healthy }
  restart: unless-stopped
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]
    interval: 10s
    start_period: 3m

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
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
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]
      interval: 10s
      start_period: 1m

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8080:8080"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]

  generate:
    build: .
    command: [generate, clicks.parquet, --force]
    volumes: ["data:/data"]

  replay:
    build: .
    command: [replay, clicks.parquet, "--broker=kafka:19092", --speed=2000]
    volumes: ["data:/data", "cache:/cache"]
    depends_on:
      generate: { condition: service_completed_successfully }
      worker-1: { condition: service_healthy }

volumes:
  kafka:
  state:
  cache:
  data:
