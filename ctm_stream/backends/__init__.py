"""The log and the store: Kafka and Redis for a cluster, or one SQLite file."""
