"""Fitting banks to responses. Pure: no I/O, clock or global randomness."""
