"""The stream on real Kafka and Redis."""
