"""The gateway: the HTTP interface."""
