"""The log, in Kafka."""
