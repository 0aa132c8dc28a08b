"""Reads any kind of table file into cells of text."""
