"""The model's moves as plain matrices, written from their definitions."""

import numpy as np

from ctm_stream.model.filter.tables import THETA

PRIOR = THETA * (1 - THETA) / (THETA @ (1 - THETA))


def transition(rates, jump, days):
    """[from, to] for one step between answers."""
    cells, stay = np.arange(len(THETA)), np.eye(len(THETA))
    up = np.triu(np.exp((THETA[:, None] - THETA) / jump))
    up /= up.sum(1, keepdims=True)
    down = np.array([np.bincount(np.minimum(cell, cells), PRIOR, len(cells)) for cell in cells])
    aside = (stay[np.maximum(cells - 1, 0)] + stay[np.minimum(cells + 1, cells[-1])]) / 2
    fall = 1 - (1 - rates.lapse) * (1 + days) ** -rates.forget
    moves = (up, rates.learn), (down, fall), (aside, rates.drift)
    return np.linalg.multi_dot([stay * (1 - chance) + move * chance for move, chance in moves])
