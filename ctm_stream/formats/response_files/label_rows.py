"""Takes out the rows of a matrix that are not learners: its key, full marks and summaries."""

import numpy as np
import polars as pl

from ctm_stream.formats.response_files.reading import Reading
from ctm_stream.formats.response_files.scores import Kind, parse_cells
from ctm_stream.formats.tables.table import to_numbers
from ctm_stream.formats.untidy import is_summary
from ctm_stream.messages import headings

_KEY = (
    r"(?i)^((answer|marking)[ _]?key|key|((correct|right)[ _])?answers?|solutions?"
    r"|lösung(en)?|corrigé|soluci(ón|ones)|clave|gabarito):?$"
)
_FULL_MARKS = (
    r"(?i)^(points possible|max(imum)? (score|points|marks?)|maximum|out of|full marks):?$"
    r"|^((marks|points) available|(available|possible) (marks|points)|possible):?$"
    r"|^(?-i:MAX|max)$"  # Max is a first name.
)
_FEWEST_SUMMED = 3
_MEAN_ROUNDING = 0.0051


def take_key(reading: Reading) -> dict[str, str]:
    """The cells of the row that holds the right options, by heading."""
    table, found = reading.table, _labelled(reading, _KEY)
    for row in found.arg_true():
        # Key is a surname too: beside a first name, or with marks and not above the others.
        cells = pl.Series(table.cells.row(row), dtype=pl.String)
        learner = table.cells[reading.fields.get("learner", table.cells.columns[0])][row]
        has_marks = to_numbers(cells).count() and (row > 0 or "0" in cells)
        if "Key" in cells and (learner not in ("Key", None) or has_marks):
            found[row] = False
    return _take(reading, found, "the key")


def take_full_marks(reading: Reading) -> dict[str, str]:
    return _take(reading, _labelled(reading, _FULL_MARKS), "full marks")


def _labelled(reading: Reading, label: str) -> pl.Series:
    """The rows that have `label` in place of a learner."""
    table = reading.table
    names = map(table.find, (*headings.NAME, *headings.LAST_NAME))
    columns = {reading.fields.get("learner"), table.cells.columns[0], *names}
    found = (table.cells[heading].str.contains(label) for heading in columns if heading)
    return pl.select(pl.any_horizontal(found)).to_series().fill_null(False)


def _take(reading: Reading, found: pl.Series, what: str) -> dict[str, str]:
    table, rows = reading.table, found.arg_true()
    if not len(rows):
        return {}
    if len(rows) > 1:
        cause = f"this is a second row of {what}. Give each version of a test a file of its own."
        raise table.error(cause, row=rows[1])
    if len(table) == 1:
        raise table.error(f"there are no responses, only {what}.")
    reading.notes.append(f"Took {what} from {table.unit} {table.lines[rows[0]]}.")
    reading.table = table.filter(~found)
    return {heading: cell for heading, cell in table.cells.row(rows[0], named=True).items() if cell}


def skip_summaries(reading: Reading) -> None:
    """Rows labelled Total or Average, and a last row that is one in another language."""
    reading.skip(is_summary(reading.table, reading.fields.get("learner")), "summary row")
    if _ends_in_summary(reading.spare().cells):
        reading.skip(reading.table.places == reading.table.places[-1], "summary row")


@np.errstate(all="ignore")
def _ends_in_summary(cells: pl.DataFrame) -> bool:
    """Whether the last row is the mean or the sum of those above, and unlike any learner's."""
    if cells.height <= _FEWEST_SUMMED:
        return False
    row = parse_cells(pl.Series(cells.row(-1), dtype=pl.String))
    last = np.where(np.isin(row.kind, (Kind.NUMBER, Kind.SHARE)), row.value, np.nan)
    columns = np.flatnonzero(~np.isnan(last)).tolist()
    is_mean = is_sum = len(columns) > 1
    odd_mean = odd_sum = False
    for column in columns:
        value = last[column]
        above = to_numbers(cells.to_series(column).head(-1)).drop_nulls().to_numpy()
        is_mean &= bool(len(above) and abs(above.mean() - value) < _MEAN_ROUNDING)
        is_sum &= bool(np.isclose(above.sum(), value))
        if not (is_mean or is_sum):
            return False
        odd_mean |= bool(value % 1 and value not in above)
        odd_sum |= bool(value > 2 * above.max(initial=1))
    return (is_mean and odd_mean) or (is_sum and odd_sum)
