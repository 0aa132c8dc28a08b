"""Responses from a matrix of learners by items, as other psychometric libraries take them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.errors import InputError
from ctm_stream.model.responses import Label, Responses


def from_matrix(
    scores: ArrayLike, items: Sequence[str] | None = None, learners: Sequence[str] | None = None
) -> Responses:
    """Scores run from 0 to 1, with NaN for no answer. By default ids are numbers from 1."""
    matrix = np.asarray(scores, np.float64)
    if matrix.ndim != 2:
        raise InputError("The scores must have a row for each learner and a column for each item.")
    if ((matrix < 0) | (matrix > 1)).any():
        raise InputError("Scores run from 0 to 1, with NaN for no answer.")
    rows, columns = (
        [str(name) for name in (range(1, size + 1) if names is None else names)]
        for names, size in zip((learners, items), matrix.shape, strict=True)
    )
    if (
        any(len({*names}) != len(names) for names in (rows, columns))
        or (len(rows), len(columns)) != matrix.shape
    ):
        raise InputError("Each row and each column of the scores needs one id of its own.")
    cells = np.flatnonzero(~np.isnan(matrix))
    learner, label = np.divmod(cells, max(len(columns), 1))
    return Responses(
        learners=rows,
        labels=[Label(item, ()) for item in columns],
        learner=learner,
        label=label,
        score=matrix.ravel()[cells],
        time=np.full(len(cells), np.nan),
        sitting=np.zeros(len(cells), np.uint32),
        attempt=np.zeros(len(cells), np.uint8),
    )
