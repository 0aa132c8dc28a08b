"""Reads scores: numbers, marks out of a maximum, percentages, and words for right and wrong."""

import numpy as np
import polars as pl

from ctm_stream.formats.tables.table import Table, encode, to_numbers, unread
from ctm_stream.messages.headings import SCORE_WORDS

_NO_ANSWER = ("requires grading", "not yet graded", "absent")


def parse_scores(text: pl.Series, full_marks: pl.Series | float) -> tuple[pl.Series, pl.Series]:
    """Each cell's share of full marks, null for no answer; and the cells that make no sense."""
    distinct, codes = encode(text)
    distinct = distinct.str.normalize("NFKC")  # Full-width digits become plain ones.
    lower = distinct.str.to_lowercase()
    marks = to_numbers(distinct)
    percent = to_numbers(lower.str.extract(r"^(.*?)\s*%$")).to_numpy() / 100
    shares = lower.replace_strict(SCORE_WORDS, default=None, return_dtype=pl.Float64)
    shares = shares.fill_null(pl.Series(percent, nan_to_null=True))
    senseless = unread(distinct, marks.fill_null(shares)) & ~lower.is_in(_NO_ANSWER)
    # numpy divides exactly, where polars would multiply by the reciprocal. Adding 0 clears -0.
    with np.errstate(over="ignore"):
        divided = marks.gather(codes).to_numpy() / np.asarray(full_marks) + 0.0
    scores = pl.Series(divided, nan_to_null=True).fill_null(shares.gather(codes))
    return scores, senseless.gather(codes).fill_null(False)


def read_scores(
    table: Table, heading: str, full_marks: pl.Series | float, advice: str = ""
) -> pl.Series:
    """A column of scores from 0 to 1, null for no answer."""
    scores, senseless = parse_scores(table.cells[heading], full_marks)
    table.refuse(
        senseless,
        heading,
        f"is not a score. Write a number, true or false, or leave it blank for no answer.{advice}",
    )
    outside = ~scores.is_between(0, 1)
    if outside.any():
        top = full_marks[outside.arg_true()[0]] if isinstance(full_marks, pl.Series) else full_marks
        table.refuse(
            outside,
            heading,
            f"is outside 0 to {top:g}. For marks out of N add --max-score N, and make a code "
            f"for no answer blank.{advice}",
        )
    return scores
