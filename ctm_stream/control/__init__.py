"""The installation's own records: snapshots, banks, the catalogue and API keys."""
