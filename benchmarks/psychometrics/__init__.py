"""How honest the one-sitting analyses are."""
