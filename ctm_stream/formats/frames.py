"""A user's data frame as a polars one, which the readers take as they take a file."""

from typing import Any

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key

_NAMES_A_ROW = {
    heading_key(heading)
    for heading in (*headings.FIELDS["learner"], *headings.FIELDS["item"], *headings.NAME, "id")
}


def to_polars(frame: Any) -> pl.DataFrame:
    """A pandas frame's index is the learner, unless a column already says whose each row is."""
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        return frame.lazy().collect()
    if not frame.columns.is_unique:
        raise InputError("Each column of the frame needs a name of its own.")
    if frame.index.nlevels == 1 and _NAMES_A_ROW.isdisjoint(heading_key(str(c)) for c in frame):
        frame = frame.rename_axis("learner")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return pl.DataFrame([_series(str(name), column) for name, column in frame.items()])


def _series(name: str, column: Any) -> pl.Series:
    """Without pyarrow, which polars needs to convert most of pandas's types by itself."""
    if (values := column.to_numpy()).dtype.kind in "biuf":
        return pl.Series(name, values, nan_to_null=True)
    return pl.Series(name, column.astype(object).where(column.notna(), None).tolist(), strict=False)
