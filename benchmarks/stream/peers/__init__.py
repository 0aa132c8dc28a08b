"""The same update on other runtimes. They run in an environment of their own."""
