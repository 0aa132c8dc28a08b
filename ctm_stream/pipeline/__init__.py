"""The steps from a response to its score, written once against a log and a store."""
