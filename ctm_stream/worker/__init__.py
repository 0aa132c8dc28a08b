"""The scorer: reads the log, scores, commits and publishes."""
