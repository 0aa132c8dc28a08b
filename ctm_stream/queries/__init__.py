"""Reads. Each returns one page, and touches only the records that the page needs."""
