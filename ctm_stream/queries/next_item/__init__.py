"""Chooses the next item for a learner of the live service."""
