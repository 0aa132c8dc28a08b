"""The routes that platforms and dashboards call."""
