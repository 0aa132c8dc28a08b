"""The cluster home: the log in Kafka, and the store in Redis."""
