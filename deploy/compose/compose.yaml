# A whole system on one machine. From the repository's root:
#   export STREAMNB_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose/compose.yaml up --build
# The learners' dashboards are on http://127.0.0.1:8000 and :8001, and Prometheus is on :9090.
# To upgrade the learners one at a time:
#   for name in learner-2 learner; do
#     docker compose -f deploy/compose/compose.yaml up --build --no-deps --wait $name
#   done
name: streamnb

x-streamnb: &streamnb
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *streamnb
  restart: unless-stopped
  stop_grace_period: 60s
  environment:
    STREAMNB_TOKEN: ${STREAMNB_TOKEN:?set it to a bearer token of your choice}
  depends_on:
    topics: {condition: service_completed_successfully}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/readyz", timeout=4)
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  broker:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://broker:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://broker:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: "24"
      KAFKA_NUM_PARTITIONS: "6"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: "1"
    volumes: ["broker:/var/lib/kafka/data"]

  # Waits for the broker, and creates the two input topics.
  topics:
    <<: *streamnb
    entrypoint: [python, /demo/produce.py]
    command: ["broker:9092", --topics-only]
    volumes: ["./produce.py:/demo/produce.py:ro"]
    depends_on: [broker]

  producer:
    <<: *streamnb
    restart: unless-stopped
    entrypoint: [python, /demo/produce.py]
    command: ["broker:9092", --orders-per-second=200]
    volumes: ["./produce.py:/demo/produce.py:ro"]
    depends_on:
      topics: {condition: service_completed_successfully}

  learner: &learner
    <<: *server
    command:
      - run
      - kafka://broker:9092/events
      - --labels=kafka://broker:9092/labels
      - --id=id
      - --label-wait=1h
      - --state=/data/state.db
      - --keep=24
      - --publish=kafka://broker:9092/models
      - --standby
      - --dead-letter=kafka://broker:9092/rejected
      - --listen=0.0.0.0:8000
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["state:/data"]

  learner-2:
    <<: *learner
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["state-2:/data"]

  scorer:
    <<: *server
    command:
      - predict
      - kafka://broker:9092/models
      - kafka://broker:9092/events
      - --group=streamnb-scorers
      - --output=kafka://broker:9092/predictions
      - --listen=0.0.0.0:8000
    deploy:
      replicas: 2

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [streamnb-token]
    volumes:
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro

secrets:
  streamnb-token:
    environment: STREAMNB_TOKEN

volumes:
  broker:
  state:
  state-2:
