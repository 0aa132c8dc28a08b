"""The reads behind the dashboard's views."""
