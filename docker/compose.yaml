# Apache Kafka, a vote generator and streamrank. The profile `flink` adds a Flink cluster and a
# replica of its totals. See docs/deploying.md.
name: streamrank

x-kafka-image: &kafka-image apache/kafka:4.3.1

x-streamrank: &streamrank
  build:
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    topic:
      condition: service_completed_successfully

x-flink: &flink
  profiles: [flink]
  build:
    context: .
    dockerfile: flink.Dockerfile
  environment:
    FLINK_PROPERTIES: |
      jobmanager.rpc.address: jobmanager
      rest.address: jobmanager
      taskmanager.numberOfTaskSlots: 2
      parallelism.default: 2
      execution.checkpointing.dir: file:///var/lib/flink
  volumes: ["checkpoints:/var/lib/flink"]

services:
  kafka:
    image: *kafka-image
    environment:
      CLUSTER_ID: c3RyZWFtcmFuay1sb2NhbA  # Any id, but always the one that the volume was made with.
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:29093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server=kafka:19092, --list]
      interval: 15s
      timeout: 15s
      start_period: 1m
    stop_grace_period: 1m
    restart: unless-stopped

  topic:
    image: *kafka-image
    command:
      - /opt/kafka/bin/kafka-topics.sh
      - --bootstrap-server=kafka:19092
      - --create
      - --if-not-exists
      - --topic=votes
      - --partitions=4
      # The topic is the one full history, from which a lost state is counted again.
      - --config=retention.ms=-1
      - --config=retention.bytes=-1
    depends_on:
      kafka:
        condition: service_healthy

  generator:
    <<: *streamrank
    command: [simulate, --kafka, "kafka:19092", --topic, votes, --rate, "100"]

  streamrank:
    <<: *streamrank
    command: [serve, --config, /etc/streamrank.toml]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./streamrank.toml:/etc/streamrank.toml:ro
      - state:/var/lib/streamrank
    healthcheck: &ready
      test:
        - CMD
        - python
        - -c
        - |
          import http.client, sys
          server = http.client.HTTPConnection("127.0.0.1:8080")
          server.request("GET", "/v1/ready")
          sys.exit(server.getresponse().status != 200)
      interval: 10s
      timeout: 5s
      start_period: 5m
    stop_grace_period: 1m  # SIGTERM makes it write a last checkpoint.

  totals-topic:
    profiles: [flink]
    image: *kafka-image
    command:
      - /opt/kafka/bin/kafka-topics.sh
      - --bootstrap-server=kafka:19092
      - --create
      - --if-not-exists
      - --topic=totals
      - --partitions=2
      - --config=cleanup.policy=compact
    depends_on:
      kafka:
        condition: service_healthy

  job:
    <<: *streamrank
    profiles: [flink]
    entrypoint: [sh, -c, 'streamrank "$$@" > job.sql', sh]
    command: [flink, --config, /etc/streamrank.toml, --totals-topic, totals]
    volumes:
      - ./streamrank.toml:/etc/streamrank.toml:ro
      - job:/var/lib/streamrank
    restart: "no"

  # Its port is not published: whoever reaches it can run code on the cluster.
  jobmanager:
    <<: *flink
    command: [jobmanager]
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/8081"]
      interval: 5s
      start_period: 1m

  taskmanager:
    <<: *flink
    command: [taskmanager]
    depends_on: [jobmanager]
    restart: unless-stopped

  submit:
    <<: *flink
    command: [sh, /submit.sh]
    volumes: ["checkpoints:/var/lib/flink:ro", "job:/job:ro", "./submit.sh:/submit.sh:ro"]
    depends_on:
      jobmanager:
        condition: service_healthy
      job:
        condition: service_completed_successfully
      totals-topic:
        condition: service_completed_successfully

  replica:
    <<: *streamrank
    profiles: [flink]
    command: [serve, --kafka, "kafka:19092", --topic, totals, --scale, "1:5",
              --count, count, --sum, sum, --squares, squares, --positive, positive,
              --host, 0.0.0.0, --log-format, json]
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["replica:/var/lib/streamrank"]
    healthcheck: *ready
    stop_grace_period: 1m
    depends_on:
      totals-topic:
        condition: service_completed_successfully

volumes:
  kafka:
  state:
  checkpoints:
  job:
  replica:
