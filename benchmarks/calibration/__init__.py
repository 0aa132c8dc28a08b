"""Static calibration and sampling, side by side with mirt, cogtraitmodel and JAGS."""
