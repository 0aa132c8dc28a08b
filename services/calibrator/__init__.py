"""The calibrator: the ledger in, banks out."""
