"""Reads Excel and OpenDocument workbooks, and Parquet files."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection

import fastexcel
import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.skill_lists import SEPARATOR
from ctm_stream.formats.tables.header import SAMPLE_ROWS, build_table, check_size, find_header
from ctm_stream.formats.tables.problems import FileError, Fix
from ctm_stream.formats.tables.table import NESTED, Table, listed, quoted

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError)


def read_workbook(
    source: str, data: bytes, keys: Collection[str], sheet: str | None, max_bytes: int
) -> Table:
    """The named sheet, or else the only visible one that holds a table."""
    try:
        if data.startswith(b"PK"):
            _check_unpacked_size(source, data, max_bytes)
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            names = listed(book.sheet_names)
            raise FileError(source, f"there is no sheet {quoted(sheet)}, only {names}.")
        grids = {}
        for name in book.sheet_names if sheet is None else [sheet]:
            loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if loaded.height and (sheet or loaded.visible == "visible"):
                grids[name] = loaded.to_polars()
    except InputError:
        raise
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, *_BROKEN_ZIP):
        raise FileError(
            source,
            "this is not a workbook that can be opened. If it is a zip archive, "
            "unpack it; if it has a password or is damaged, save it again.",
        ) from None
    grids = {name: grid for name, grid in grids.items() if grid.width > 1} or grids
    if len(grids) > 1:
        raise FileError(
            source,
            f"several sheets hold a table: {listed(grids)}.",
            [Fix("To read one", "sheet", ask="NAME")],
        )
    return _sheet_table(source, next(iter(grids.values()), pl.DataFrame()), keys)


def _check_unpacked_size(source: str, data: bytes, max_bytes: int) -> None:
    """A sheet is held as a full grid, so one far-off cell could ask for all of the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > max_bytes:
            raise FileError(source, f"the workbook unpacks to more than {max_bytes:,} bytes.")
        for name in archive.namelist():
            with archive.open(name) as part:
                last = _LAST_CELL.search(part.read(4096))
            if last:
                columns = sum((code - 64) * 26**at for at, code in enumerate(last[1][::-1]))
                check_size(source, int(last[2]), columns)


def _sheet_table(source: str, grid: pl.DataFrame, keys: Collection[str]) -> Table:
    filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
    top = list(grid.select(filled).to_series().arg_true().head(SAMPLE_ROWS)) if grid.width else []
    if not top:
        raise FileError(source, "the workbook is empty.")
    sample = grid[top].fill_null("").rows()
    titles = find_header(sample, keys).row
    body = grid.slice(top[titles] + 1)
    lines = pl.int_range(top[titles] + 2, grid.height + 1, eager=True)
    return build_table(source, sample[titles], body, lines, unit="row", titles=titles)


def read_parquet(source: str, data: bytes) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        check_size(source, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        stored = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise FileError(source, f"this Parquet file cannot be read ({cause}).") from None
    return read_frame(source, stored)


def read_frame(source: str, stored: pl.DataFrame) -> Table:
    body = pl.DataFrame({str(at): _as_text(each.alias("")) for at, each in enumerate(stored)})
    lines = pl.int_range(1, body.height + 1, dtype=pl.UInt32, eager=True)
    return build_table(source, stored.columns, body, lines, unit="row")


def _as_text(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if isinstance(kind, pl.List) and not kind.inner.is_nested():
        return column.cast(pl.List(pl.String), strict=False).list.join(SEPARATOR)
    if kind.is_nested() or kind in (pl.Duration, pl.Binary, pl.Object):
        return column.is_not_null().replace_strict({True: NESTED}, default=None).cast(pl.String)
    if kind.is_float():  # pandas turns whole-number ids into floats when one is missing.
        return column.cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String, strict=False)
