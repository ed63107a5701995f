"""What crosses Kafka: topics, Avro framing, partitioning, heartbeats and connection settings."""
