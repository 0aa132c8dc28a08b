"""Multiple-choice options: who picks each, the likely key, and each class's usual mistake."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.psychometrics.forecasts import from_the_rest
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.tables import named

MOST_BANDS = 6
_BAND_SIZE = 25
_RISES = 2.58
"""A likely key goes with mastery, by a one-sided test at 0.5%..."""
_BEATS_THE_KEY = 1.645
"""...and more than the given key does, by one at 5%."""


@dataclass(frozen=True, repr=False)
class Options:
    answers: pl.DataFrame
    """A row for each first answer that names a choice.

    It has `item`, `option`, `right`, `cohort`, and the `mastery` that the other answers show.
    """

    @classmethod
    def of(cls, sitting: Sitting, file: ResponseFile) -> Self:
        if file.choice.null_count() == len(file.choice):
            raise InputError(
                "The file holds marks, not the options chosen. Give the answers as they were "
                "chosen, with a KEY row or --answer-key, or add a column called choice."
            )
        design, responses, run = sitting.design, file.responses, sitting.design.runs.run
        same = ["learner", "sitting", "item"]
        forecast = pl.DataFrame(
            {
                "learner": design.learner[run],
                "sitting": design.sitting[run],
                "item": named(design.items, design.runs.item),
                "mastery": from_the_rest(sitting).mastery,
            }
        )
        chosen = pl.DataFrame(
            {
                "learner": responses.learner,
                "sitting": responses.sitting,
                "item": named([label.item for label in responses.labels], responses.label),
                "option": file.choice,
                "right": responses.score >= 1,
                "cohort": file.cohort,
            }
        )
        first = chosen.unique(same, keep="first", maintain_order=True).drop_nulls("option")
        mastery = forecast.group_by(same).agg(pl.col("mastery").mean())
        return cls(first.join(mastery, on=same, maintain_order="left").drop("learner", "sitting"))

    def __repr__(self) -> str:
        return f"Options({self.table.height:,} options, likely keys {self.likely_keys})"

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each item and option. `correlation` is between choosing it and mastery."""
        mastery, share = pl.col("mastery"), pl.col("share")
        items = self.answers.group_by("item", maintain_order=True).agg(
            answers=pl.len(), centre=mastery.mean(), spread=mastery.std(ddof=0)
        )
        options = self.answers.group_by("item", "option").agg(
            mastery.mean(), key=pl.col("right").mean() > 0.5, chosen=pl.len()
        )
        lead = (mastery - pl.col("centre")) / pl.col("spread")
        correlation = pl.col("correlation")
        of_key = correlation.filter("key").max().over("item").fill_null(0)
        root = (pl.col("answers") - 1).sqrt()
        likely = (
            ~pl.col("key")
            & (correlation == correlation.max().over("item"))
            & (correlation * root > _RISES)
            & ((correlation - of_key) * root / 2**0.5 > _BEATS_THE_KEY)
        )
        return (
            items.join(options.sort("option"), on="item", maintain_order="left_right")
            .with_columns(share=pl.col("chosen") / pl.col("answers"))
            .with_columns(
                correlation=pl.when((pl.col("spread") > 1e-9) & (share < 1)).then(
                    lead * (share / (1 - share)).sqrt()
                )
            )
            .with_columns(likely_key=likely.fill_null(False))
            .select(
                "item", "option", "key", "chosen", "share", "mastery", correlation, "likely_key"
            )
        )

    @property
    def likely_keys(self) -> dict[str, str]:
        """By item, for those that seem miskeyed: the option that stronger learners choose."""
        return dict(self.table.filter("likely_key").select("item", "option").iter_rows())

    @cached_property
    def curves(self) -> pl.DataFrame:
        """Each option's `share` in up to six equal bands of learners, and their mean `mastery`."""
        count = pl.len().over("item")
        bands = (count // _BAND_SIZE).clip(2, MOST_BANDS)
        rank = pl.col("mastery").round(9).rank().over("item") - 0.5
        banded = self.answers.with_columns(band=(rank * bands / count).floor().cast(pl.Int64))
        sizes = banded.group_by("item", "band").agg(pl.col("mastery").mean(), size=pl.len())
        chosen = banded.group_by("item", "band", "option").len()
        return (
            sizes.join(self.table.select("item", "option"), on="item")
            .join(chosen, on=["item", "band", "option"], how="left")
            .sort("item", "option", "band")
            .select("item", "option", "mastery", share=pl.col("len").fill_null(0) / pl.col("size"))
        )

    @cached_property
    def mistakes(self) -> pl.DataFrame:
        """For each cohort and item, the commonest wrong option. Options that tie each get a row."""
        chosen = pl.col("chosen")
        places = {item: n for n, item in enumerate(self.table["item"].unique(maintain_order=True))}
        return (
            self.answers.with_columns(answers=pl.len().over("cohort", "item"))
            .filter(~pl.col("right"))
            .group_by("cohort", "item", "option")
            .agg(pl.col("answers").first(), chosen=pl.len())
            .filter(chosen == chosen.max().over("cohort", "item"))
            .sort("cohort", pl.col("item").replace_strict(places, return_dtype=pl.Int64), "option")
            .select("cohort", "item", "option", chosen, share=chosen / pl.col("answers"))
        )
