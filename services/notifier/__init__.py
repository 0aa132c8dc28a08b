"""The notifier: events out, as webhooks."""
