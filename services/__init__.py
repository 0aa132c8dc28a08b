"""Every process that a user starts. Wiring only: the logic is in ctm_stream."""
