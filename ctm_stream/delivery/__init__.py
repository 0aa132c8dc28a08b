"""The way out for events: the live feed and webhooks."""
