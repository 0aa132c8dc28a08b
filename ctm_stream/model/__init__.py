"""The model: curves, banks and the grid filter. Pure: no I/O, clock or global randomness."""
