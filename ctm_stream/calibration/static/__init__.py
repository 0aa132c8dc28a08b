"""Calibration of one sitting, in which nobody learns between answers."""
