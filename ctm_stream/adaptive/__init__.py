"""Adaptive testing and practice: which item comes next, and when to stop. See docs/adaptive.md."""
