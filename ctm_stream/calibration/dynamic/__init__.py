"""Calibration with learning between answers: items, rates and the read-out together."""
