"""The way into the log: sending responses and files, and dead letters."""
