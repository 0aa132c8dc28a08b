"""Responses from what a notebook holds: arrays, masked arrays, and pandas or polars frames."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.errors import InputError
from ctm_stream.model.bank import MOST_LEVELS
from ctm_stream.model.responses import Form, Label, Responses
from ctm_stream.numerics.arrays import Floats


class Frame(Protocol):
    """A pandas or polars DataFrame."""

    @property
    def columns(self) -> Any: ...


@runtime_checkable
class ReadFile(Protocol):
    """What `read_responses` gives."""

    def counted_once(self) -> Responses: ...


ResponsesLike: TypeAlias = Responses | ReadFile | ArrayLike


def has_headings(given: object) -> bool:
    """Whether it is a data frame with named columns, which only the rules for files can read."""
    columns = () if isinstance(given, ReadFile) else getattr(given, "columns", ())
    return any(isinstance(name, str) for name in columns)


def as_responses(given: ResponsesLike) -> Responses:
    """An array is a matrix of learners by items."""
    if isinstance(given, Responses):
        return given
    if isinstance(given, ReadFile):
        return given.counted_once()
    if has_headings(given):
        raise InputError(
            "Pass the frame to `read_responses` first, or to `from_matrix` if every column is an "
            "item."
        )
    return from_matrix(given)


def from_matrix(
    scores: Frame | ArrayLike,
    items: Sequence[str] | None = None,
    learners: Sequence[str] | None = None,
    *,
    max_score: ArrayLike = 1,
) -> Responses:
    """One sitting, with a row for each learner and a column for each item.

    NaN, a null or a masked cell is no answer. Ids are a frame's own labels, or else numbers from 1.
    `max_score` is full marks, for all items or for each. An item with whole marks out of 2 to 6 is
    graded.
    """
    table: Any = scores
    if hasattr(table, "columns"):
        items = list(table.columns) if items is None else items
        learners = getattr(table, "index", None) if learners is None else learners
    marks = _numbers(table)
    if marks.ndim != 2:
        raise InputError("The scores must have a row for each learner and a column for each item.")
    full = np.asarray(max_score, np.float64)
    if full.shape not in ((), marks.shape[1:]) or not (np.isfinite(full) & (full > 0)).all():
        raise InputError("max_score is a number above 0, or one for each item.")
    if ((marks < 0) | (marks > full)).any():
        raise InputError(
            "Scores run from 0 to max_score, which is 1 unless it is given, with NaN for no answer."
        )
    rows, columns = (
        [str(name) for name in (range(1, size + 1) if names is None else names)]
        for names, size in zip((learners, items), marks.shape, strict=True)
    )
    if (
        any(len({*names}) != len(names) for names in (rows, columns))
        or (len(rows), len(columns)) != marks.shape
    ):
        raise InputError("Each row and each column of the scores needs one id of its own.")
    full = np.broadcast_to(full, len(columns))
    levels = {
        columns[n]: int(full[n]) + 1
        for n in np.flatnonzero(np.isin(full, np.arange(2, MOST_LEVELS))).tolist()
        if not (marks[:, n] % 1 > 0).any()
    }
    cells = np.flatnonzero(~np.isnan(marks))
    learner, label = np.divmod(cells, max(len(columns), 1))
    score = marks.ravel()[cells]
    return Responses(
        learners=rows,
        labels=[Label(item, ()) for item in columns],
        learner=learner,
        label=label,
        score=score if (full == 1).all() else score / full[label],
        time=np.full(len(cells), np.nan),
        sitting=np.zeros(len(cells), np.uint32),
        attempt=np.zeros(len(cells), np.uint8),
        form=Form(matrix=True, levels=levels),
    )


def _numbers(table: Any) -> Floats:
    try:
        if hasattr(table, "iloc"):  # pandas, whose own missing value is no number.
            return np.asarray(table.to_numpy(np.float64, na_value=np.nan))
        if isinstance(table, list | tuple) and not any(map(np.ma.isMaskedArray, table)):
            return np.asarray(table, np.float64)
        return np.asarray(np.ma.filled(np.ma.asarray(table).astype(np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The scores must be a table of numbers, with NaN for no answer: {error}. "
            "A file, or a frame with a column of learners, is for `read_responses`."
        ) from None
