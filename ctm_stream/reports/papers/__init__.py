"""The published results, worked out again beside what was published."""
