"""The shapes of all that travels in the log or over HTTP."""
