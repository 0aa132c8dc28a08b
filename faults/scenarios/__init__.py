"""Importing a module registers its scenarios."""

from faults.scenario import SCENARIOS
from faults.scenarios import banks, embedded, producers, recovery, scorers, servers

__all__ = ["SCENARIOS", "banks", "embedded", "producers", "recovery", "scorers", "servers"]
