"""What learning platforms send, turned into responses. docs/guides/ says what counts."""
