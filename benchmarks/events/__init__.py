"""Events and live recalibration, measured on simulated learners whose mastery is known."""
