"""What a learner knew already, inferred over the graph of prerequisites."""
