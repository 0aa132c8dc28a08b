"""Next-answer accuracy on real logs, beside Best-LR, Elo and pyBKT."""
