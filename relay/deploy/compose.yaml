# For developers: stock PostgreSQL with the SQL engine, Kafka and a relay. Nothing is kept.
#
#   docker compose -f relay/deploy/compose.yaml up
#
# Your application finds them at postgres://postgres:outbox@localhost/shop and localhost:9092.
name: outbox

x-relay: &relay
  build: { context: ../.., dockerfile: relay/deploy/Dockerfile }
  environment:
    OUTBOX_DATABASE_URL: postgres://postgres:outbox@postgres/shop

services:
  postgres:
    image: postgres:18
    environment: { POSTGRES_DB: shop, POSTGRES_PASSWORD: outbox }
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      # Over TCP, which is off while the image sets the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 1s
      retries: 60

  kafka:
    image: apache/kafka:4.1.2
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1

  install:
    <<: *relay
    command: [install]
    depends_on:
      postgres: { condition: service_healthy }

  relay:
    <<: *relay
    command: [run, --kafka-brokers, "kafka:19092"]
    depends_on:
      install: { condition: service_completed_successfully }
      kafka: { condition: service_started }
