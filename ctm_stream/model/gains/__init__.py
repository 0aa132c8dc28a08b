"""How much learners gained between two moments, alone and pooled."""
