"""Mastery of skills from learners' responses."""
