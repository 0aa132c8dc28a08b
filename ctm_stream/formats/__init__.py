"""What travels and what is saved: messages, bank files and response files."""
