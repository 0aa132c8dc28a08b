"""Reads responses from the files that people have. docs/files.md describes them."""

from pathlib import Path

import polars as pl

from ctm_stream.formats.response_files.options import ReadOptions
from ctm_stream.formats.response_files.result import ResponseFile, assemble
from ctm_stream.formats.table_file import read_table
from ctm_stream.formats.times import read_times

__all__ = ["ReadOptions", "ResponseFile", "read_responses"]

_DEFAULTS = ReadOptions()


def read_responses(path: Path | str, options: ReadOptions = _DEFAULTS) -> ResponseFile:
    """The responses in a file, or on standard input for "-". Raises InputError."""
    table = read_table(path)
    learner = table.find("learner", "user_id")
    if item := table.find("item", "item_id"):
        score = table.find("score", "correct")
        if not learner or not score:
            raise table.error("there is no learner or no score column.")
        rows = {"learner": table.texts(learner), "item": table.texts(item)}
        rows["score"] = table.numbers(score)
        for name in ("skills", "skill", "id", "cohort", "sitting"):
            if heading := table.find(name):
                rows["skills" if name == "skill" else name] = table.texts(heading)
        if heading := table.find("time", "timestamp"):
            rows["time"] = read_times(table, heading)
        if heading := table.find("attempt"):
            rows["attempt"] = table.numbers(heading).cast(pl.Int64)
        return assemble(pl.DataFrame(rows).drop_nulls("score"), [])
    everyone = table.texts(learner) if learner else pl.Series(range(1, len(table) + 1)).cast(str)
    scores = pl.DataFrame([table.numbers(name) for name in table.cells.columns if name != learner])
    cells = scores.with_columns(learner=everyone).with_row_index()
    long = cells.unpivot(index=["index", "learner"], variable_name="item", value_name="score")
    long = long.drop_nulls("score").sort("index", maintain_order=True)
    return assemble(long, [], wide=True, everyone=everyone)
