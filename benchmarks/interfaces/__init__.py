"""What users call: the library, the command line and HTTP."""
