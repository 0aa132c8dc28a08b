"""Injects faults into real servers and services, and checks that no result changes."""
