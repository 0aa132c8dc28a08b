"""The scorer: responses in; scores, events and dead letters out."""
