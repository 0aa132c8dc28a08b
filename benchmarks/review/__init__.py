"""Benchmarks of due times."""
