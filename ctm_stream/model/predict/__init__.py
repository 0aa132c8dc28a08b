"""The chance of success on the next item. It never alters mastery."""
