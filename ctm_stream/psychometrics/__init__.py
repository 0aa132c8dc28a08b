"""What a bank and its responses say: abilities, information, fit, linking and DIF. Pure."""
