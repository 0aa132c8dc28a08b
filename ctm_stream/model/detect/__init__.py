"""Which events an answer brings about."""
