"""Kafka as a source and as a sink."""

from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.group import report
from streamrank_consumers.kafka.read import read_topics
from streamrank_consumers.kafka.reread import reread
from streamrank_consumers.kafka.write import write_topic, writing

__all__ = ["Connection", "read_topics", "report", "reread", "write_topic", "writing"]
