"""One item's answers, summed up: by mastery, by level of marks, and by the option chosen."""

import math

import numpy as np
import polars as pl
from msgspec import Struct

from ctm_stream.model.bank import MOST_LEVELS
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.queries.dashboard.item_answers import ItemAnswers
from ctm_stream.queries.dashboard.option_names import option_name
from ctm_stream.reports.options import Options

_GROUPS, _SMALLEST_GROUP = 6, 15
_Z = 1.645
_QUARTERS = 4


class Group(Struct):
    """First answers to an item by learners of about the same mastery."""

    mastery: float
    answers: int
    score: float
    lower: float
    upper: float
    """Wilson's 90% interval for `score`."""
    predicted: float


class Level(Struct):
    """The answers whose share of full marks is from `lowest` to `highest`."""

    lowest: float
    highest: float
    answers: int


class Option(Struct):
    choice: int
    name: str | None
    """None until its text has been found."""
    answers: int
    mastery: float
    """The mean of those who chose it."""
    is_key: bool
    """Whether most of these answers are marked right."""
    is_likely_key: bool


def _group(answers: ItemAnswers, rows: Ints) -> Group:
    columns = answers.mastery, answers.unaided, answers.expected
    n, (mastery, score, predicted) = len(rows), (float(each[rows].mean()) for each in columns)
    centre = (score + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * math.sqrt(score * (1 - score) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Group(mastery, n, score, centre - reach, centre + reach, predicted)


def groups(answers: ItemAnswers, rows: Ints) -> list[Group]:
    """Of about equal size, from the lowest mastery up. Learners who look alike stay together."""
    if not len(rows):
        return []
    rows = rows[answers.mastery[rows].argsort()]
    mastery = answers.mastery[rows].round(3)
    count = min(_GROUPS, max(1, len(rows) // _SMALLEST_GROUP))
    cuts = mastery.searchsorted(mastery[np.arange(1, count) * len(rows) // count])
    return [_group(answers, part) for part in np.split(rows, cuts) if len(part)]


def levels(scores: Floats, top: int) -> list[Level]:
    """`top` is a graded item's highest level, or 0. A right-or-wrong item has no levels."""
    scores = scores.round(4)
    given = np.union1d(scores, np.linspace(0, 1, (top or 1) + 1).round(4))
    if len(given) == 2 or not len(scores):
        return []
    if len(given) <= MOST_LEVELS:
        return [Level(each, each, int((scores == each).sum())) for each in given.tolist()]
    # No marks and full marks stand alone, and what lies between is taken in quarters.
    band = np.where(scores == 1, _QUARTERS + 1, np.ceil(scores * _QUARTERS))
    bands = [scores[band == each] for each in np.unique(band)]
    return [Level(float(each.min()), float(each.max()), len(each)) for each in bands]


def options(answers: ItemAnswers) -> dict[str, list[Option]]:
    """By item, for those whose answers name a choice."""
    rows = np.flatnonzero(answers.choice)
    if not len(rows):
        return {}
    chosen = pl.DataFrame(
        {
            "item": answers.item[rows],
            "option": answers.choice[rows],
            "right": answers.score[rows] >= 1,
            "mastery": answers.mastery[rows],
        }
    )
    names, found = [*answers.items], dict[str, list[Option]]()
    table = Options(chosen).table.select("item", "option", "chosen", "mastery", "key", "likely_key")
    for item, choice, *figures in table.iter_rows():
        found.setdefault(names[item], []).append(Option(choice, option_name(choice), *figures))
    return found
