"""The calibrator: follows the ledger, and refits the bank."""
