"""What a partition keeps in the store, and how it is laid out. See docs/storage.md."""

STORE_FORMAT = 1
"""Covers these modules' keys and records, and the model's state within them."""
