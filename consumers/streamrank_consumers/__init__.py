"""Sources of raw records: Kafka and log files. They know nothing of ranking."""
