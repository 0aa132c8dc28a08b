"""What a partition keeps in the store, and how it is laid out. See docs/storage.md."""

STORE_FORMAT = 2
"""The newest kinds of record that a store may hold. A release refuses a higher number.

A lower number is raised by whoever first writes. The records are upgraded as they are read.
"""
