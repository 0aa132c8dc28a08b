"""The store, in Redis."""
