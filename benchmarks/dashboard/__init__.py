"""How soon the dashboard and the demo show something."""
