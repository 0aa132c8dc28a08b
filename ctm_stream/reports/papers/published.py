"""Figures from Choi (2022), "Cognitive Trait Model", Mathematics 10(15), 2651."""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.bank import CTM_NAMES, Bank, Item
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Floats
from ctm_stream.psychometrics.matrix import from_matrix


class Check(NamedTuple):
    name: str
    ours: str
    published: str = ""
    target: str = ""
    passed: bool | None = None
    """None for a figure that is only shown."""


def _table(text: str) -> Floats:
    return np.array([line.split() for line in text.strip().splitlines()], np.float64)


def bank_of(*columns: Floats) -> Bank:
    """A one-sitting CTM bank from its α, β and perhaps γ, with the ids that `from_matrix` gives."""
    rows = np.column_stack(columns).tolist()
    items = (
        Item(id=str(n), **dict(zip(CTM_NAMES, row, strict=False))) for n, row in enumerate(rows, 1)
    )
    return Bank(items=tuple(items), model="3p", static=True)


# Table 2: the simulation's items, and the medians that the paper's one run estimated.
TRUE_ALPHA = np.repeat([5.0, 10.0], 10)
TRUE_BETA = np.tile(np.arange(1, 11) / 10, 2)
MEDIAN_ALPHA = _table("""
    5.083 4.717 4.289 4.137 3.873 3.438 3.376 4.662 4.690 5.413
    9.733 11.68 10.09 10.76 9.262 10.91 9.911 9.487 10.50 12.25
""").ravel()
MEDIAN_BETA = _table("""
    0.107 0.172 0.227 0.322 0.533 0.636 0.857 0.781 0.953 0.944
    0.062 0.190 0.305 0.391 0.480 0.600 0.720 0.825 0.895 0.961
""").ravel()

# Section 3.1: three learners' answers, and their estimated θ.
WORKED = {
    "11110111001111111110": 0.8064,
    "11111111001111111100": 0.7741,
    "10000000101000000000": 0.2037,
}

# Table 3: mean bias, mean relative bias, RMSE and Pearson's r, for α, β and θ.
TABLE_3 = _table("""
    -0.087 -0.040 0.962 0.968
    -0.002 -0.032 0.050 0.987
    -0.004  0.021 0.071 0.947
""")

# Tables 4 and 6: Pearson's r, then Spearman's ρ, for each pair of the estimates in turn.
ESTIMATES_4 = ("true θ", "share right", "2PL", "2P")
TABLE_4 = _table("""
    0.944 0.944 0.947 0.993 0.995 0.997
    0.945 0.947 0.947 0.996 0.995 1.000
""")
ESTIMATES_6 = ("2PL", "2P", "3PL", "3P")
TABLE_6 = _table("""
    0.953 0.985 0.940 0.987 0.986 0.980
    0.869 0.948 0.922 0.896 0.918 0.957
""")

# Table 5, as (mean or SD, parameter, item). The CTM's SDs are printed under "2.5% Perc.".
TABLE_5_CTM = _table("""
    8.86 1.25 2.61 1.98 5.21   0.08 0.43 0.67 0.35 0.13   0.33 0.38 0.20 0.45 0.44
    1.70 1.17 2.44 1.42 1.03   0.04 0.21 0.18 0.20 0.08   0.10 0.05 0.07 0.07 0.10
""").reshape(2, 3, 5)
TABLE_5_3PL = _table("""
    1.08 0.96 1.41 0.84 0.85   -2.50 -0.58 0.34 -1.10 -2.13   0.26 0.26 0.23 0.25 0.27
    0.31 0.42 0.65 0.29 0.22    0.52  0.43 0.24  0.42  0.51   0.10 0.10 0.08 0.09 0.10
""").reshape(2, 3, 5)
TABLE_5_MEDIAN_ALPHA = (8.60, 0.95, 2.18, 1.96, 5.19)
# Its learners 1 and 4, who answered 00000 and 00001: (model, mean or SD, learner).
TABLE_5_LEARNERS = {"3p": [[0.14, 0.19], [0.09, 0.11]], "3pl": [[-1.75, -1.36], [0.75, 0.77]]}

# LSAT section 6 (Bock and Lieberman 1970): how many gave each pattern, from 00000 to 11111.
LSAT_COUNTS = _table("""
    3 6 2 11 1 1 3 4 1 8 0 16 0 3 2 15
    10 29 14 81 3 28 15 80 16 56 21 173 11 61 28 298
""").ravel()
LSAT_PATTERNS = np.arange(32).repeat(LSAT_COUNTS.astype(int))
"""Each learner's answers, as the bits of a number."""


def lsat() -> Responses:
    return from_matrix(LSAT_PATTERNS[:, None] >> np.arange(4, -1, -1) & 1)
