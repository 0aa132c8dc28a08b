"""The filter: each skill's posterior on a grid, moved on and conditioned on each answer."""
