"""Adaptive testing: speed beside catsim, accuracy, and the live route."""
