"""Writes CSV files that are safe to open in a spreadsheet."""

import uuid
from pathlib import Path

import polars as pl

from ctm_stream.formats.private_file import open_private

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[=+\-@])$"


def neutralised(text: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would run. A signed number is left alone."""
    risky = text.str.contains(_FORMULA)
    if not risky.any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(_HARMLESS), text).alias(text.name)


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its headings and text neutralised."""
    texts = frame.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    safe = frame.with_columns(neutralised(column.cast(pl.String)) for column in texts)
    safe.columns = neutralised(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return safe


def write_csv(frame: pl.DataFrame, path: Path | str, *, decimals: int | None = None) -> None:
    """Write the whole file or, on failure, leave what was there. Only its owner can read it."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with open_private(draft) as file:
            spreadsheet_safe(frame).write_csv(file, float_precision=decimals)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
