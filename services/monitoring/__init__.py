"""What a process tells its operators: logs, probes, and the figures behind its metrics."""
