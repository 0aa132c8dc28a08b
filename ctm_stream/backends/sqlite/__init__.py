"""The log and the store in one SQLite file, for one process."""
