"""Practice, placement and speed on the Common Core graph."""
