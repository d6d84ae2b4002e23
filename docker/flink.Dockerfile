# Apache Flink with its Kafka SQL connector.

FROM maven:3-eclipse-temurin-17 AS connector
RUN mvn -B -q dependency:copy -DoutputDirectory=/connector \
    -Dartifact=org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2

FROM flink:2.2.1-java17
COPY --from=connector /connector/ /opt/flink/lib/
# A new named volume takes its owner from the folder that it is mounted on.
USER root
RUN install -d -o flink -g flink /var/lib/flink
USER flink
