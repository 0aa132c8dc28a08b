"""Rebuilding, backing up, restoring and erasing."""
