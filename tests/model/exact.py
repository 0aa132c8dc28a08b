"""The model's moves as plain matrices, written from their definitions."""

import numpy as np

from ctm_stream.model.filter.tables import THETA

PRIOR = THETA * (1 - THETA) / (THETA @ (1 - THETA))


def beta(mean, shape):
    """A Beta distribution over the cells, with the model's few outliers."""
    cells = THETA ** (mean * shape - 1) * (1 - THETA) ** ((1 - mean) * shape - 1)
    return 0.995 * cells / cells.sum() + 0.005 / len(THETA)


def transition(rates, jump, days, answers=1, prior=PRIOR, ceiling=1):
    """[from, to] for the step that follows so many answers."""
    cells, stay = np.arange(len(THETA)), np.eye(len(THETA))
    up = np.triu(np.exp((THETA[:, None] - THETA) / jump))
    if ceiling < 1:
        up /= 1 + np.exp((THETA - ceiling) / 0.02)
    up /= up.sum(1, keepdims=True)
    learned = beta(rates.learned, rates.learned_shape)
    over = np.array([np.bincount(np.maximum(cell, cells), learned, len(cells)) for cell in cells])
    down = np.array([np.bincount(np.minimum(cell, cells), prior, len(cells)) for cell in cells])
    aside = (stay[np.maximum(cells - 1, 0)] + stay[np.minimum(cells + 1, cells[-1])]) / 2
    learn = 1 - (1 - rates.learn) * (1 + 1 / answers) ** -rates.early * (1 + days) ** -rates.study
    leap = 1 - (1 - rates.leap) * (1 + days) ** -rates.study
    fall = 1 - (1 - rates.lapse) * (1 + days) ** -rates.forget
    moves = (up, learn), (over, leap), (down, fall), (aside, rates.drift)
    return np.linalg.multi_dot([stay * (1 - chance) + move * chance for move, chance in moves])
